/*
 * Shows our devices where programs look for the kernel's, by standing in front of the C library's
 * calls that take a path. The daemon keeps the sysfs files; a device node is /dev/null.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/connection.h"
#include "loader/next.h"
#include "verbs/device.h"

#define SYSFS_CLASS "/sys/class/infiniband"
#define NODE_PREFIX "/dev/infiniband/" DEVICE_NODE_PREFIX

static bool exists(const char *path)
{
    int saved = errno;
    bool found = syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;

    errno = saved;
    return found;
}

/* The path to use in place of `path`: itself, a constant, or `room`. */
static const char *redirect(const char *path, char room[PATH_MAX])
{
    if (!path)
        return path;
    if (strncmp(path, NODE_PREFIX, strlen(NODE_PREFIX)) == 0)
        return "/dev/null";
    if (strncmp(path, SYSFS_CLASS, strlen(SYSFS_CLASS)) != 0)
        return path;
    const char *rest = path + strlen(SYSFS_CLASS);

    if ((*rest && *rest != '/') || exists(path))
        return path;
    return connection_sysfs_path(room, PATH_MAX, rest) == 0 ? room : path;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* Calls the next library's `target`, which has the type of our own, with `path` redirected. */
#define REDIRECT(type, name, parameters, target, arguments)                                        \
    DEFINE(type, name, parameters)                                                                 \
    {                                                                                              \
        char room[PATH_MAX];                                                                       \
                                                                                                   \
        path = redirect(path, room);                                                               \
        return NEXT(own_##target, #target, NULL) arguments;                                        \
    }

/* The same for the open family, whose mode is there only when the flags create a file. */
#define REDIRECT_OPEN(name, parameters, arguments)                                                 \
    DEFINE(int, name, parameters)                                                                  \
    {                                                                                              \
        char room[PATH_MAX];                                                                       \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, flags);                                                                     \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                          \
        va_end(rest);                                                                              \
        path = redirect(path, room);                                                               \
        return NEXT(own_##name, #name, NULL) arguments;                                            \
    }

// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
REDIRECT_OPEN(open, (const char *path, int flags, ...), (path, flags, mode))
REDIRECT_OPEN(open64, (const char *path, int flags, ...), (path, flags, mode))
REDIRECT_OPEN(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode))
REDIRECT_OPEN(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode))
REDIRECT(int, __open_2, (const char *path, int flags), __open_2, (path, flags))
REDIRECT(int, __open64_2, (const char *path, int flags), __open64_2, (path, flags))
REDIRECT(FILE *, fopen, (const char *path, const char *mode), fopen, (path, mode))
REDIRECT(FILE *, fopen64, (const char *path, const char *mode), fopen64, (path, mode))
REDIRECT(void *, opendir, (const char *path), opendir, (path))
REDIRECT(int, access, (const char *path, int mode), access, (path, mode))
REDIRECT(int, stat, (const char *path, void *out), stat, (path, out))
REDIRECT(int, stat64, (const char *path, void *out), stat64, (path, out))
REDIRECT(int, lstat, (const char *path, void *out), lstat, (path, out))
REDIRECT(int, lstat64, (const char *path, void *out), lstat64, (path, out))
REDIRECT(int, statx, (int at, const char *path, int flags, unsigned mask, void *out), statx,
         (at, path, flags, mask, out))
REDIRECT(char *, __realpath_chk, (const char *path, char *out, size_t size), __realpath_chk,
         (path, out, size))
/* realpath has two versions, and dlsym may give the one that refuses a null `out`. */
REDIRECT(char *, realpath, (const char *path, char *out), __realpath_chk, (path, out, PATH_MAX))
/* Programs built for glibc before 2.33, such as conda-forge's, call these for stat. */
REDIRECT(int, __xstat, (int version UNUSED, const char *path, void *out), stat, (path, out))
REDIRECT(int, __xstat64, (int version UNUSED, const char *path, void *out), stat64, (path, out))
// clang-format on
