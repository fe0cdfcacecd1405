/* Names the daemons' sockets, connects to them and listens on them. */
#include "base/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/macros.h"

enum {
    CONNECT_TIMEOUT_S = 10
};

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? value : NULL;
}

enum run_variable {
    RUN_KEY,
    RUN_SOCKET,
    RUN_GUEST_SOCKET,
};

static struct {
    const char *name;
    char remembered[sizeof(((struct sockaddr_un *)NULL)->sun_path)];
} run_variables[] = {
    [RUN_KEY] = {.name = "RNIC_RUN"},
    [RUN_SOCKET] = {.name = "RNIC_SOCKET"},
    [RUN_GUEST_SOCKET] = {.name = "RNIC_GUEST_SOCKET"},
};

void runtime_remember_run(void)
{
    for (size_t i = 0; variable(run_variables[RUN_KEY].name) && i < ARRAY_SIZE(run_variables);
         i++) {
        const char *value = variable(run_variables[i].name);

        snprintf(run_variables[i].remembered, sizeof(run_variables[i].remembered), "%s",
                 value ? value : "");
    }
}

static const char *run_variable(enum run_variable which)
{
    const char *remembered = run_variables[which].remembered;

    if (variable(run_variables[RUN_SOCKET].name))
        return variable(run_variables[which].name);
    return *remembered ? remembered : NULL;
}

const char *runtime_run_key(void)
{
    const char *key = run_variable(RUN_KEY);

    return key && strspn(key, "0123456789abcdef") == RUNTIME_KEY_DIGITS && !key[RUNTIME_KEY_DIGITS]
               ? key
               : NULL;
}

/* Everyone is root in a user namespace of their own, so files are named for the user outside. */
static unsigned long outer_uid(void)
{
    unsigned long uid = geteuid();
    FILE *map = fopen("/proc/self/uid_map", "re");
    char row[128];

    if (!map)
        return uid;
    while (fgets(row, sizeof(row), map)) {
        char *at = row;
        unsigned long inside = strtoul(at, &at, 10);
        unsigned long outside = strtoul(at, &at, 10);

        if (uid - inside < strtoul(at, &at, 10)) {
            uid += outside - inside;
            break;
        }
    }
    fclose(map);
    return uid;
}

const char *runtime_system_dir(void)
{
    const char *chosen = variable("RNIC_RUNTIME_DIR");

    return chosen ? chosen : "/run/rnic";
}

void runtime_user_dir(char path[PATH_MAX])
{
    const char *chosen = variable("RNIC_RUNTIME_DIR");
    const char *session = variable("XDG_RUNTIME_DIR");
    struct stat status;

    if (chosen)
        snprintf(path, PATH_MAX, "%s", chosen);
    else if (session && !stat(session, &status) && status.st_uid == geteuid()) /* su keeps it */
        snprintf(path, PATH_MAX, "%s/rnic", session);
    else
        snprintf(path, PATH_MAX, "/tmp/rnic-%lu", outer_uid());
}

/* A job is left by choosing another runtime folder. */
void runtime_private_dir(char path[PATH_MAX])
{
    const char *job = variable("RNIC_JOB");
    struct stat user, above;
    char parent[PATH_MAX];

    runtime_user_dir(path);
    if (job && snprintf(parent, sizeof(parent), "%s/..", job) < PATH_MAX && !stat(parent, &above) &&
        !stat(path, &user) && user.st_dev == above.st_dev && user.st_ino == above.st_ino)
        snprintf(path, PATH_MAX, "%s", job);
}

void runtime_system_socket(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/rnicd.sock", runtime_system_dir());
}

void runtime_private_file(char path[PATH_MAX], const char *extension)
{
    struct stat netns = {0};

    stat("/proc/thread-self/ns/net", &netns); /* absent from a kernel with only one namespace */
    runtime_private_dir(path);
    size_t used = strlen(path);

    snprintf(path + used, PATH_MAX - used, "/u%lu-n%lu-v%d.%s", outer_uid(),
             (unsigned long)netns.st_ino, RUNTIME_PROTOCOL, extension);
}

const char *runtime_chosen_socket(void)
{
    return run_variable(RUN_SOCKET);
}

static int open_socket(const char *path, struct sockaddr_un *address)
{
    size_t length = strlen(path);

    if (length >= sizeof(address->sun_path))
        return -ENAMETOOLONG;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd < 0 ? -errno : fd;
}

static int close_with(int fd, int error)
{
    close(fd);
    return error;
}

int runtime_connect_to(const char *path)
{
    /* connect() waits this long for room in the daemon's backlog. */
    const struct timeval timeout = {.tv_sec = CONNECT_TIMEOUT_S};
    struct sockaddr_un address;
    int fd = open_socket(path, &address);

    if (fd < 0)
        return fd;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
        TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) ||
        fcntl(fd, F_SETFL, O_NONBLOCK))
        return close_with(fd, errno == EAGAIN ? -ETIMEDOUT : -errno);
    return fd;
}

bool runtime_follow_link(char path[PATH_MAX])
{
    char target[NAME_MAX + 1] = "";
    char *name = strrchr(path, '/');

    if (!name || readlink(path, target, sizeof(target) - 1) < 0)
        return false;
    snprintf(name, PATH_MAX - (name - path), "/%s", target);
    return true;
}

/* Closes a connection that any other user serves. */
static int served_by(int fd, uid_t user)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (fd >= 0 && (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid != user))
        return close_with(fd, -EPERM);
    return fd;
}

int runtime_connect_private(char path[PATH_MAX])
{
    runtime_private_file(path, "sock");
    runtime_follow_link(path);
    return served_by(runtime_connect_to(path), geteuid());
}

static int find_daemon(char path[PATH_MAX])
{
    const char *chosen = runtime_chosen_socket(), *for_guests = run_variable(RUN_GUEST_SOCKET);

    if (chosen) {
        int fd = runtime_connect_to(chosen);

        if (fd == -EACCES && for_guests)
            fd = served_by(runtime_connect_to(chosen = for_guests), 0);
        snprintf(path, PATH_MAX, "%s", chosen);
        return fd;
    }
    /* Whatever is wrong with the private socket, such as a squatter, must not hide the system's. */
    int fd = runtime_connect_private(path);

    if (fd >= 0)
        return fd;
    runtime_system_socket(path);
    return runtime_connect_to(path);
}

/* A notification, so that it costs no round trip. */
void runtime_join(int socket)
{
    const char *key = runtime_run_key();
    char line[128];

    if (!key)
        return;
    int length = snprintf(
        line, sizeof(line),
        "{\"jsonrpc\":\"2.0\",\"method\":\"run.join\",\"params\":{\"key\":\"%s\"}}\n", key);

    send(socket, line, length, MSG_NOSIGNAL);
}

int runtime_connect(char path[PATH_MAX])
{
    int fd = find_daemon(path);

    if (fd >= 0)
        runtime_join(fd);
    return fd;
}

void runtime_sysfs(char path[PATH_MAX])
{
    const char *chosen = runtime_chosen_socket(), *for_guests = run_variable(RUN_GUEST_SOCKET);
    char usual[PATH_MAX];

    runtime_system_socket(usual);
    snprintf(path, PATH_MAX, "%.*s" RUNTIME_SYSFS, PATH_MAX / 2, chosen ? chosen : usual);
    /* With guests it is a link, to a place that is still in reach after a change of user. */
    ssize_t length = for_guests ? readlink(path, usual, sizeof(usual) - 1) : 0;

    if (length > 0)
        snprintf(path, PATH_MAX, "%.*s", (int)length, usual);
    else if (length < 0 && errno == EACCES)
        snprintf(path, PATH_MAX, "%s" RUNTIME_SYSFS, for_guests);
}

bool runtime_is_absent(int error)
{
    return error == -ENOENT || error == -ECONNREFUSED;
}

int runtime_listen(const char *path, unsigned int mode)
{
    struct sockaddr_un address;
    struct stat status;
    int fd = runtime_connect_to(path);

    if (fd >= 0)
        return close_with(fd, -EADDRINUSE);
    if (fd == -ECONNREFUSED && !lstat(path, &status) && S_ISSOCK(status.st_mode))
        unlink(path);
    fd = open_socket(path, &address);
    if (fd < 0)
        return fd;
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || chmod(path, mode) ||
        listen(fd, SOMAXCONN) || fcntl(fd, F_SETFL, O_NONBLOCK))
        return close_with(fd, -errno);
    return fd;
}
