/* Gives programs an RDMA netlink socket that knows our devices. Other sockets cost them nothing. */
#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/macros.h"
#include "loader/next.h"
#include "loader/view.h"
#include "netlink/socket.h"

DEFINE(int, socket, (int domain, int type, int protocol))
{
    bool ours = domain == AF_NETLINK && protocol == NETLINK_RDMA && view_exists();
    int fd = ours ? netlink_open(type) : -1;

    return fd >= 0 ? fd : NEXT(own_socket, "socket", NULL)(domain, type, protocol);
}

static ssize_t finish(int fd, ssize_t sent, const struct iovec *parts, size_t count)
{
    return likely(sent >= 0) || errno != ECONNREFUSED ? sent : netlink_serve(fd, parts, count);
}

DEFINE(ssize_t, send, (int fd, const void *bytes, size_t size, int flags))
{
    return finish(fd, NEXT(own_send, "send", NULL)(fd, bytes, size, flags),
                  &(struct iovec){(void *)bytes, size}, 1);
}

DEFINE(ssize_t, sendto,
       (int fd, const void *bytes, size_t size, int flags, const void *to, socklen_t to_size))
{
    return finish(fd, NEXT(own_sendto, "sendto", NULL)(fd, bytes, size, flags, to, to_size),
                  &(struct iovec){(void *)bytes, size}, 1);
}

DEFINE(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags))
{
    ssize_t sent = NEXT(own_sendmsg, "sendmsg", NULL)(fd, message, flags);

    return sent >= 0 || errno != ECONNREFUSED
               ? sent
               : netlink_serve(fd, message->msg_iov, message->msg_iovlen);
}

/* Programs send from signal handlers, where looking a symbol up is not safe. */
__attribute__((constructor)) static void look_up_early(void)
{
    int saved = errno;

    own_send(-1, "", 0, 0);
    own_sendto(-1, "", 0, 0, NULL, 0);
    own_sendmsg(-1, &(struct msghdr){0}, 0);
    errno = saved;
}
