/* The socket at which vfio-user clients find the adapter. */
#include "pci/listener.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct listener *listener = container_of(watch, struct listener, watch);
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0)
        listener->arrived(listener, fd);
}

static bool is_stale(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;

    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (probe < 0)
        return false;

    bool refused = connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
                   errno == ECONNREFUSED;

    close(probe);
    return refused;
}

/* A client sends packets as the adapter's user, and captures them, so it must be that user. */
static int bind_privately(int fd, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (is_stale(&address))
        unlink(path);
    if (fchmod(fd, S_IRUSR | S_IWUSR) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 1) < 0)
        return -errno;
    return 0;
}

int listener_open(struct listener *listener, struct loop *loop, const char *path)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int error = fd < 0 ? -errno : bind_privately(fd, path);

    if (!error) {
        listener->path = path;
        listener->loop = loop;
        listener->watch = (struct loop_watch){fd, readable};
        error = loop_watch(loop, &listener->watch, EPOLLIN);
    } else if (fd >= 0) {
        close(fd);
    }
    if (error) {
        log_error("cannot listen at '%s': %s", path,
                  error == -EADDRINUSE ? "another adapter serves it, or it is not a socket"
                                       : strerror(-error));
        listener_close(listener);
    }
    return error;
}

void listener_close(struct listener *listener)
{
    if (!listener->path)
        return;
    loop_unwatch(listener->loop, &listener->watch);
    close(listener->watch.fd);
    unlink(listener->path);
    listener->path = NULL;
}
