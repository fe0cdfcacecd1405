/* Memory to share with a process that is not trusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Returns a file of `size` zeros, or a negative errno. Nobody can resize it, and so make another's
 * accesses raise SIGBUS. If `only_mapping` is given, it becomes the one way to write the file.
 */
int sealed_file_create(const char *name, uint64_t size, void **only_mapping);

/* Maps its first `size` bytes, for neither a forked child nor a core file. NULL sets errno. */
void *sealed_file_map(int fd, size_t size, bool writable);
