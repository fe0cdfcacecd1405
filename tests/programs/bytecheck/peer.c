/* The socket over which the two sides of bytecheck agree and keep in step. */
#include "peer.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_MS 50

static const int on = 1;

void peer_set_deadline(int peer, uint64_t seconds)
{
    struct timeval limit = {.tv_sec = (time_t)seconds};

    if (setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
        setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)))
        err(1, "socket deadline");
}

static int open_socket(const struct addrinfo *address, uint64_t deadline)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)))
        err(1, "socket");
    peer_set_deadline(fd, deadline);
    return fd;
}

/* The server may be a guest that is still starting, so a refusal is tried again. */
static int connect_to(const struct addrinfo *address, uint64_t deadline)
{
    for (uint64_t waited = 0;; waited += RETRY_MS) {
        int fd = open_socket(address, deadline);

        if (!connect(fd, address->ai_addr, address->ai_addrlen))
            return fd;
        if ((errno != ECONNREFUSED && errno != EHOSTUNREACH) || waited > deadline * 1000)
            err(1, "connect");
        close(fd);
        poll(NULL, 0, RETRY_MS);
    }
}

static int accept_on(const struct addrinfo *address, uint64_t deadline)
{
    int listener = open_socket(address, deadline);

    if (bind(listener, address->ai_addr, address->ai_addrlen) || listen(listener, 1))
        err(1, "listen");

    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (fd < 0)
        err(1, "waiting for the client");
    close(listener);
    return fd;
}

int peer_open(const struct options *options)
{
    /* The IPv6 wildcard takes IPv4 clients too. */
    const char *host = options->server ? options->server : "::";
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    int error = getaddrinfo(host, options->port, &hints, &address);

    if (error)
        errx(1, "%s port %s: %s", host, options->port, gai_strerror(error));

    int fd = (options->server ? connect_to : accept_on)(address, options->deadline);

    freeaddrinfo(address);
    return fd;
}

void peer_exchange(int peer, const void *ours, void *theirs, size_t length)
{
    if (send(peer, ours, length, MSG_NOSIGNAL) != (ssize_t)length)
        err(1, "the peer has gone");

    ssize_t received = recv(peer, theirs, length, MSG_WAITALL);

    if (received < 0)
        err(1, "waiting for the peer");
    if (received != (ssize_t)length)
        errx(1, "the peer has gone");
}

void peer_barrier(int peer)
{
    char token = 0;

    peer_exchange(peer, &token, &token, 1);
}
