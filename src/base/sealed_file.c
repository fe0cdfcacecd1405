/* Makes and maps sealed memfds. */
#include "base/sealed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void *sealed_file_map(int fd, size_t size, bool writable)
{
    void *mapping = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0),
                         MAP_SHARED | MAP_NORESERVE, fd, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, size, MADV_DONTFORK);
    madvise(mapping, size, MADV_DONTDUMP); /* a core file would fill in every sparse page */
    return mapping;
}

int sealed_file_create(const char *name, uint64_t size, void **only_mapping)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int seals =
        F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (only_mapping ? F_SEAL_FUTURE_WRITE : 0);
    void *mapping = NULL;

    if (fd < 0)
        return -errno;
    if (ftruncate(fd, (off_t)size) == 0 &&
        (!only_mapping || (mapping = sealed_file_map(fd, size, true))) &&
        fcntl(fd, F_ADD_SEALS, seals) == 0) {
        if (only_mapping)
            *only_mapping = mapping;
        return fd;
    }
    int error = -errno;

    if (mapping)
        munmap(mapping, size);
    close(fd);
    return error;
}
