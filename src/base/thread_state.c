/* Reads a thread's state from /proc. */
#include "base/thread_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char thread_state(pid_t pid, pid_t thread)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", pid, thread);
    int fd = open(text, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT || errno == ESRCH ? 'X' : '?';
    ssize_t length = read(fd, text, sizeof(text));
    /* The state follows the thread's name, which may itself hold brackets. */
    const char *name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;

    close(fd);
    return name_end ? name_end[2] : 'X';
}
