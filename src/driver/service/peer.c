/* Asks the kernel who is at the other end of a connection. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "service/connection.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static int socket_option(int socket, int name, void *value, socklen_t size)
{
    return getsockopt(socket, SOL_SOCKET, name, value, &size) ? -errno : 0;
}

/* Before Linux 6.5 there is only the pid, which a later process may have taken. */
static int open_pidfd(int socket, pid_t pid)
{
    int pidfd;
    int error = socket_option(socket, SO_PEERPIDFD, &pidfd, sizeof(pidfd));

    if (error != -ENOPROTOOPT)
        return error ? error : pidfd;
    pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return pidfd < 0 ? -errno : pidfd;
}

static void read_command(struct client_identity *identity)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/comm", identity->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    ssize_t length = read(fd, identity->command, sizeof(identity->command));

    if (length > 0)
        identity->command[length - 1] = '\0'; /* in place of the newline */
    close(fd);
}

static int read_groups(struct client *client)
{
    socklen_t size = 0;

    if (getsockopt(client->socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) && errno != ERANGE)
        return -errno;
    if (!size)
        return 0;
    client->groups = malloc(size);
    if (!client->groups)
        return -ENOMEM;
    client->group_count = size / sizeof(gid_t);
    return socket_option(client->socket, SO_PEERGROUPS, client->groups, size);
}

int peer_identify(struct client *client)
{
    struct client_identity *identity = &client->identity;
    struct ucred peer;
    int error = socket_option(client->socket, SO_PEERCRED, &peer, sizeof(peer));

    if (error)
        return error;
    identity->pid = peer.pid;
    identity->uid = peer.uid;
    identity->gid = peer.gid;
    /* An accepted Unix socket is in the namespace of the one that connected. */
    socket_option(client->socket, SO_NETNS_COOKIE, &identity->netns, sizeof(identity->netns));
    if (peer.pid) {
        int pidfd = open_pidfd(client->socket, peer.pid);

        if (pidfd < 0)
            return pidfd;
        identity->pidfd = pidfd;
        read_command(identity);
    }
    return read_groups(client);
}
