/* Takes a stand-in socket's requests, and sends it their answers from a second one. */
#include "netlink/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"
#include "netlink/answer.h"

enum {
    MARK = NETLINK_RDMA, /* in SO_RCVLOWAT, which netlink ignores */
    REQUEST_BYTES = 4096,
    DATAGRAM_BYTES = 4096, /* what libmnl's users have room for */
    READER_TIMEOUT_S = 60,
};

struct delivery {
    int sender;
    struct sockaddr_nl to;
    struct netlink_output output;
    size_t sent;
};

int netlink_open(int type)
{
    int fd = socket(AF_NETLINK, type, NETLINK_USERSOCK);

    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){MARK}, sizeof(int));
    return fd;
}

static bool has_option(int fd, int name, int value)
{
    int actual;

    return !getsockopt(fd, SOL_SOCKET, name, &actual, &(socklen_t){sizeof(actual)}) &&
           actual == value;
}

/* Returns false if the reader has no room for the rest. */
static bool deliver(struct delivery *delivery, int flags)
{
    const struct netlink_output *output = &delivery->output;

    while (delivery->sent < output->length) {
        const char *start = output->bytes + delivery->sent;
        size_t size = 0, next;

        while (delivery->sent + size < output->length &&
               (next = size + NLMSG_ALIGN(((const struct nlmsghdr *)(start + size))->nlmsg_len),
                !size || next <= DATAGRAM_BYTES))
            size = next;
        if (sendto(delivery->sender, start, size, flags, (struct sockaddr *)&delivery->to,
                   sizeof(delivery->to)) < 0)
            return errno != EAGAIN;
        delivery->sent += size;
    }
    return true;
}

static void release(struct delivery *delivery)
{
    if (delivery->sender >= 0)
        close(delivery->sender);
    free(delivery->output.bytes);
    free(delivery);
}

static void *deliver_rest(void *delivery)
{
    pthread_detach(pthread_self());
    deliver(delivery, 0);
    release(delivery);
    return NULL;
}

/* Any process may send to such a socket, until it is connected: what came before is dropped. */
static int open_sender(int fd, struct delivery *delivery)
{
    struct sockaddr_nl from = {.nl_family = AF_NETLINK}, earlier = {0};
    const struct timeval timeout = {.tv_sec = READER_TIMEOUT_S};
    int sender = delivery->sender = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_USERSOCK);
    socklen_t size = sizeof(from);

    if (sender < 0 || bind(sender, (struct sockaddr *)&from, size) ||
        setsockopt(sender, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
        getsockname(sender, (struct sockaddr *)&from, &size) ||
        getpeername(fd, (struct sockaddr *)&earlier, &size) ||
        connect(fd, (struct sockaddr *)&from, size) ||
        getsockname(fd, (struct sockaddr *)&delivery->to, &size))
        return -errno;
    delivery->to.nl_groups = 0;
    while (!earlier.nl_pid && recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
        continue;
    return 0;
}

static int serve(int fd, const struct nlmsghdr *request, int size)
{
    struct delivery *delivery = calloc(1, sizeof(*delivery));
    int error = delivery ? open_sender(fd, delivery) : -ENOMEM;
    pthread_t thread;

    for (; !error && NLMSG_OK(request, size); request = NLMSG_NEXT(request, size)) {
        delivery->output.port = delivery->to.nl_pid;
        netlink_answer(request, &delivery->output);
        error = delivery->output.failed ? -ENOMEM : 0;
    }
    /* The reader is most likely this thread. */
    if (!error && !deliver(delivery, MSG_DONTWAIT) &&
        !(error = thread_start(&thread, "rnic-netlink", deliver_rest, delivery)))
        return 0;
    if (delivery)
        release(delivery);
    return error;
}

ssize_t netlink_serve(int fd, const struct iovec *parts, size_t count)
{
    struct nlmsghdr request[REQUEST_BYTES / sizeof(struct nlmsghdr)];
    bool ours = has_option(fd, SO_DOMAIN, AF_NETLINK) && has_option(fd, SO_RCVLOWAT, MARK);
    int error = ours ? 0 : -ECONNREFUSED;
    size_t size = 0;

    for (size_t i = 0; !error && i < count; size += parts[i++].iov_len) {
        if (parts[i].iov_len > sizeof(request) - size)
            error = -EMSGSIZE;
        else if (parts[i].iov_len)
            memcpy((char *)request + size, parts[i].iov_base, parts[i].iov_len);
    }
    if (!error && !(error = serve(fd, request, (int)size)))
        return (ssize_t)size;
    errno = -error;
    return -1;
}
