/* SCM_RIGHTS, in both directions. */
#include "base/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
};

ssize_t descriptors_send(int socket, const struct iovec *parts, size_t part_count,
                         const struct descriptors *fds)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = part_count};
    union control control = {.space = {0}};

    if (fds && fds->count) {
        size_t size = fds->count * sizeof(int);

        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(size);
        memcpy(control.space + CMSG_LEN(0), fds->fd, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

    return sent < 0 ? -errno : sent;
}

/* Returns whether all of them fitted. */
static bool keep(struct descriptors *fds, const struct cmsghdr *rights)
{
    bool fitted = true;

    for (size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
        int fd;

        memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
        if (fds->count < DESCRIPTORS_MAX) {
            fds->fd[fds->count++] = fd;
        } else {
            close(fd);
            fitted = false;
        }
    }
    return fitted;
}

static ssize_t receive(int socket, void *buffer, size_t size, struct descriptors *fds, int flags)
{
    struct iovec part = {buffer, size};
    union control control;
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | flags);

    if (received < 0)
        return -errno;
    bool fitted = true;

    for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item; item = CMSG_NXTHDR(&message, item)) {
        if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_RIGHTS && !keep(fds, item))
            fitted = false;
    }
    /* The message had room for DESCRIPTORS_MAX, so with fewer it is the process that had none. */
    if (message.msg_flags & MSG_CTRUNC) {
        if (fds->count == DESCRIPTORS_MAX)
            return -ETOOMANYREFS;
        fds->fd[fds->count++] = -EMFILE;
    }
    return fitted ? received : -ETOOMANYREFS;
}

bool descriptors_lost(const struct descriptors *fds)
{
    for (size_t i = 0; i < fds->count; i++) {
        if (fds->fd[i] == -EMFILE)
            return true;
    }
    return false;
}

ssize_t descriptors_receive(int socket, void *buffer, size_t size, struct descriptors *fds)
{
    return receive(socket, buffer, size, fds, 0);
}

ssize_t descriptors_peek(int socket, void *buffer, size_t size, struct descriptors *fds)
{
    return receive(socket, buffer, size, fds, MSG_PEEK);
}

int descriptors_take(struct descriptors *fds, size_t index)
{
    if (index >= fds->count || fds->fd[index] < 0)
        return -EBADF;
    int fd = fds->fd[index];

    fds->fd[index] = -1;
    return fd;
}

void descriptors_close(struct descriptors *fds)
{
    for (size_t i = 0; i < fds->count; i++) {
        if (fds->fd[i] >= 0)
            close(fds->fd[i]);
    }
    fds->count = 0;
}
