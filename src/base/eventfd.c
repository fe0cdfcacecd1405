/*
 * Signals an eventfd that a client also holds, and so could use to block a writer.
 *
 * write() waits while the counter is full, and O_NONBLOCK is the client's to clear. The kernel's
 * own signal saturates instead, and the end of an asynchronous read of nothing sends that one.
 */
#include "base/eventfd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

enum {
    RESULTS = 64 /* that may wait to be thrown away */
};

static aio_context_t context;
static int null_fd;

void eventfd_signal_start(void)
{
    null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null_fd < 0 || syscall(SYS_io_setup, RESULTS, &context) < 0)
        log_warning("no asynchronous I/O (%m), so a client that fills its eventfd can block us");
}

int eventfd_signal(int fd)
{
    if (!context)
        return eventfd_write(fd, 1) < 0 && errno != EAGAIN ? -errno : 0;

    struct iocb request = {
        .aio_lio_opcode = IOCB_CMD_PREAD,
        .aio_fildes = (uint32_t)null_fd,
        .aio_flags = IOCB_FLAG_RESFD,
        .aio_resfd = (uint32_t)fd,
    };
    struct iocb *requests[] = {&request};
    struct io_event results[RESULTS];

    while (syscall(SYS_io_submit, context, 1L, requests) < 0)
        if (errno != EAGAIN ||
            syscall(SYS_io_getevents, context, 0L, (long)RESULTS, results, NULL) <= 0)
            return -errno;
    return 0;
}
