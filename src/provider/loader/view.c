/* Maps paths into the daemon's sysfs view. A device's node is /dev/null. */
#include "loader/view.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/runtime.h"
#include "control/connection.h"
#include "loader/system.h"

#define CLASSES "/sys/class"
#define NODE_PREFIX "/dev/infiniband/" RUNTIME_NODE_PREFIX

/* The process may have a folder of the view open, or as its own. Others pay nothing for that. */
static atomic_bool has_entered;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Returns what follows the class's name, or NULL. */
static const char *within_class(const char *path)
{
    if (!starts_with(path, CLASSES "/infiniband"))
        return NULL;
    path += strlen(CLASSES "/infiniband");
    path += starts_with(path, "_verbs") ? strlen("_verbs") : 0;
    return !*path || *path == '/' ? path : NULL;
}

bool view_covers(const char *path)
{
    return path && within_class(path);
}

__attribute__((constructor)) static void note_working_folder(void)
{
    const char *folder = getenv("PWD");

    has_entered = folder && (within_class(folder) || strstr(folder, RUNTIME_SYSFS "/"));
}

static bool exists(const char *path)
{
    return syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
}

static bool is_folder(char path[PATH_MAX])
{
    size_t length = strlen(path);

    snprintf(path + length, PATH_MAX - length, "/");
    bool found = exists(path);

    path[length] = '\0';
    return found;
}

static void refresh(void)
{
    struct connection connection;

    if (connection_open(&connection) == 0) {
        connection_call(&connection, "sysfs.refresh", json_object(), NULL);
        connection_close(&connection);
    }
}

static bool is_relative_counter(int at, const char *path, char room[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", at);
    long length = at == AT_FDCWD ? syscall(SYS_getcwd, room, PATH_MAX)
                                 : syscall(SYS_readlinkat, AT_FDCWD, link, room, PATH_MAX - 1);

    room[MIN(MAX(length, 0), PATH_MAX - 1)] = '\0';
    const char *inside = strstr(room, RUNTIME_SYSFS "/");

    return inside && (strstr(inside, "counters") || strstr(path, "counters"));
}

static const char *redirect(const char *path, const char *rest, bool reads, char room[PATH_MAX])
{
    /* The class itself is ours even where the kernel has it, and lists the kernel's devices too. */
    if (rest[strspn(rest, "/.")] && exists(path))
        return path;
    runtime_sysfs(room);
    size_t used = strlen(room);

    if (!exists(room) || (size_t)snprintf(room + used, PATH_MAX - used, "%s",
                                          path + strlen(CLASSES)) >= PATH_MAX - used - 1)
        return path;
    has_entered = true;
    if (strstr(rest, "counters") ? reads || !exists(room) : reads && is_folder(room))
        refresh();
    return room;
}

const char *view_redirect(int at, const char *path, bool reads, char room[PATH_MAX])
{
    if (!path || (*path != '/' && !(reads && has_entered)))
        return path;
    if (starts_with(path, NODE_PREFIX))
        return "/dev/null";
    const char *rest = within_class(path);
    int saved = errno;

    if (rest && !system_is_searching)
        path = redirect(path, rest, reads, room);
    else if (*path != '/' && is_relative_counter(at, path, room))
        refresh();
    errno = saved;
    return path;
}

bool view_exists(void)
{
    char path[PATH_MAX];

    runtime_sysfs(path);
    return !system_is_searching && exists(path);
}
