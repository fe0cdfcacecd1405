/* `rnicctl dev set`: restricts a device to a network namespace, known to the daemon by its cookie.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/commands.h"
#include "invocation/rpc.h"

/* As `ip link set netns` does: a name from `ip netns`, else a pid; and a path. */
static int open_namespace(const char *name)
{
    char path[PATH_MAX];

    if (strchr(name, '/'))
        return open(name, O_RDONLY | O_CLOEXEC);
    snprintf(path, sizeof(path), "/run/netns/%s", name);
    if (access(path, F_OK) && (!name[strspn(name, "0123456789")] || !strcmp(name, "self")))
        snprintf(path, sizeof(path), "/proc/%s/ns/net", name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int enter(int namespace)
{
    struct stat ours, theirs;

    if (stat("/proc/self/ns/net", &ours) || fstat(namespace, &theirs))
        return -errno;
    if ((ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino) ||
        !setns(namespace, CLONE_NEWNET))
        return 0;
    int error = -errno;
    /* Whoever made the user namespace that owns it may enter through that. */
    int owner = error == -EPERM ? ioctl(namespace, NS_GET_USERNS) : -1;

    if (owner < 0)
        return error;
    if (!setns(owner, CLONE_NEWUSER) && !setns(namespace, CLONE_NEWNET))
        error = 0;
    close(owner);
    return error;
}

/* Leaves this process in the namespace. */
static int read_cookie(const char *name, uint64_t *cookie)
{
    int namespace = open_namespace(name);
    socklen_t size = sizeof(*cookie);

    if (namespace < 0)
        return -errno;
    int error = enter(namespace);

    close(namespace);
    if (error)
        return error;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (probe < 0)
        return -errno;
    error = getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &size) ? -errno : 0;
    close(probe);
    return error;
}

static int set(struct invocation *invocation)
{
    const char *name = argument_text(invocation, "name");
    uint64_t cookie = 0;
    int status = rpc_connect();

    if (status)
        return status;
    int error = strcasecmp(name, "all") ? read_cookie(name, &cookie) : 0;

    if (error == -ENOENT || error == -EINVAL)
        return fail(
            EXIT_FAILED,
            "there is no network namespace '%s'; 'ip netns' lists their names, and a pid will do",
            name);
    if (error)
        return fail(status_for_error(error), "cannot enter network namespace '%s': %s", name,
                    strerror(-error));
    json_object_set_new(invocation->params, "cookie", json_sprintf("0x%" PRIx64, cookie));
    return handle_change(invocation);
}

const struct command dev_set_command = {
    .name = "dev set",
    .summary = "Restrict a device to one network namespace",
    .arguments =
        (const struct argument[]){
            THE_DEVICE,
            {"netns", "name", VALUE_TEXT, "NS",
             "a name from 'ip netns', a pid, a path or 'self'; 'all' lifts the restriction",
             .required = true},
            {0},
        },
    .run = set,
    .description = "From then on, programs in other namespaces neither see nor open it.",
    .example = "dev set rnic0 netns blue",
    .method = "dev.set_netns",
};
