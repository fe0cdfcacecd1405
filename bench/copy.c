/*
 * The limits that the kernel and the memory set: prints the bytes a second of one way to copy.
 *
 *   copy memcpy|one|two SIZE SECONDS
 *
 * "one" reads from another process. "two" reads from one process and writes to a second, through a
 * buffer of the whole size, as a relay with no help from either has to.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* Starts a child that holds its own copy of `buffer`, at the same address, until it is killed. */
static pid_t start_holder(char *buffer, size_t size)
{
    int ready[2];
    char byte = 0;

    if (pipe(ready) < 0)
        err(1, "pipe");
    pid_t pid = fork();

    if (pid < 0)
        err(1, "fork");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        memset(buffer, 2, size);
        if (write(ready[1], &byte, 1) == 1)
            pause();
        _exit(1);
    }
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 1)
        errx(1, "a child died");
    close(ready[0]);
    return pid;
}

static char *allocate(size_t size)
{
    char *buffer = aligned_alloc(4096, (size + 4095) / 4096 * 4096);

    if (!buffer)
        err(1, "aligned_alloc");
    return memset(buffer, 1, size);
}

int main(int argc, char **argv)
{
    if (argc != 4 || !strstr("memcpy one two", argv[1]))
        errx(2, "usage: copy memcpy|one|two SIZE SECONDS");
    size_t size = strtoull(argv[2], NULL, 0);
    struct iovec theirs = {allocate(size), size};
    pid_t holders[] = {start_holder(theirs.iov_base, size), start_holder(theirs.iov_base, size)};
    struct iovec ours = {allocate(size), size};
    int crossings = !strcmp(argv[1], "two") ? 2 : !strcmp(argv[1], "one");
    uint64_t start = clock_now_ns(), end = start + (uint64_t)(strtod(argv[3], NULL) * NS_PER_S);
    uint64_t bytes = 0, now;

    do {
        if (!crossings)
            memcpy(ours.iov_base, theirs.iov_base, size);
        if (crossings >= 1 &&
            process_vm_readv(holders[0], &ours, 1, &theirs, 1, 0) != (ssize_t)size)
            err(1, "process_vm_readv");
        if (crossings == 2 &&
            process_vm_writev(holders[1], &ours, 1, &theirs, 1, 0) != (ssize_t)size)
            err(1, "process_vm_writev");
        bytes += size;
    } while ((now = clock_now_ns()) < end);
    printf("%.0f\n", (double)bytes * NS_PER_S / (double)(now - start));
    for (int i = 0; i < 2; i++) {
        kill(holders[i], SIGKILL);
        waitpid(holders[i], NULL, 0);
    }
    free(ours.iov_base);
    free(theirs.iov_base);
    return 0;
}
