/* The commands that librdmacm writes to the kernel's rdma_cm device. */
#pragma once

#include <stddef.h>

/* Carries out one command on the channel `fd`. Returns 0 or the kernel's errno, negative. */
int cm_command_run(int fd, const void *bytes, size_t length);
