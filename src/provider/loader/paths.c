/* Shows our devices where programs look for the kernel's, in the C library's calls on a path. */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "loader/next.h"
#include "loader/view.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* Calls the next library's `target`, which has the type of our own, with `path` redirected. */
#define REDIRECT(type, name, parameters, at, reads, target, arguments)                             \
    DEFINE(type, name, parameters)                                                                 \
    {                                                                                              \
        char room[PATH_MAX];                                                                       \
                                                                                                   \
        path = view_redirect(at, path, reads, room);                                               \
        return NEXT(own_##target, #target, NULL) arguments;                                        \
    }

#define LOOKS(type, name, parameters, arguments)                                                   \
    REDIRECT(type, name, parameters, AT_FDCWD, false, name, arguments)
#define LOOKS_AS(type, name, parameters, target, arguments)                                        \
    REDIRECT(type, name, parameters, AT_FDCWD, false, target, arguments)
#define READS(type, name, parameters, at, arguments)                                               \
    REDIRECT(type, name, parameters, at, true, name, arguments)

/* The open family has a mode only when the flags create a file. */
#define OPENS(name, parameters, at, arguments)                                                     \
    DEFINE(int, name, parameters)                                                                  \
    {                                                                                              \
        char room[PATH_MAX];                                                                       \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, flags);                                                                     \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                          \
        va_end(rest);                                                                              \
        path = view_redirect(at, path, true, room);                                                \
        return NEXT(own_##name, #name, NULL) arguments;                                            \
    }

/* glob() makes its calls within the C library, unless it is given others. */
#define GLOBS(name)                                                                                \
    DEFINE(int, name, (const char *pattern, int flags, void *on_error, glob_t *found))             \
    {                                                                                              \
        if (view_covers(pattern) && !(flags & GLOB_ALTDIRFUNC)) {                                  \
            flags |= GLOB_ALTDIRFUNC;                                                              \
            found->gl_opendir = own_opendir;                                                       \
            found->gl_readdir = read_folder;                                                       \
            found->gl_closedir = close_folder;                                                     \
            found->gl_stat = stat;                                                                 \
            found->gl_lstat = lstat;                                                               \
        }                                                                                          \
        return NEXT(own_##name, #name, NULL)(pattern, flags, on_error, found);                     \
    }

// NOLINTEND(bugprone-macro-parentheses)

static struct dirent *read_folder(void *folder)
{
    return readdir(folder);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

// clang-format off
OPENS(open, (const char *path, int flags, ...), AT_FDCWD, (path, flags, mode))
OPENS(open64, (const char *path, int flags, ...), AT_FDCWD, (path, flags, mode))
OPENS(openat, (int at, const char *path, int flags, ...), at, (at, path, flags, mode))
OPENS(openat64, (int at, const char *path, int flags, ...), at, (at, path, flags, mode))
READS(int, __open_2, (const char *path, int flags), AT_FDCWD, (path, flags))
READS(int, __open64_2, (const char *path, int flags), AT_FDCWD, (path, flags))
READS(int, __openat_2, (int at, const char *path, int flags), at, (at, path, flags))
READS(int, __openat64_2, (int at, const char *path, int flags), at, (at, path, flags))
READS(FILE *, fopen, (const char *path, const char *mode), AT_FDCWD, (path, mode))
READS(FILE *, fopen64, (const char *path, const char *mode), AT_FDCWD, (path, mode))
READS(void *, opendir, (const char *path), AT_FDCWD, (path))
READS(int, scandir, (const char *path, void *out, void *keep, void *order), AT_FDCWD,
      (path, out, keep, order))
READS(int, scandir64, (const char *path, void *out, void *keep, void *order), AT_FDCWD,
      (path, out, keep, order))
READS(int, chdir, (const char *path), AT_FDCWD, (path))
GLOBS(glob)
GLOBS(glob64)

LOOKS(int, access, (const char *path, int mode), (path, mode))
LOOKS(int, eaccess, (const char *path, int mode), (path, mode))
LOOKS(int, euidaccess, (const char *path, int mode), (path, mode))
LOOKS(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
LOOKS(int, stat, (const char *path, void *out), (path, out))
LOOKS(int, stat64, (const char *path, void *out), (path, out))
LOOKS(int, lstat, (const char *path, void *out), (path, out))
LOOKS(int, lstat64, (const char *path, void *out), (path, out))
LOOKS(int, fstatat, (int at, const char *path, void *out, int flags), (at, path, out, flags))
LOOKS(int, fstatat64, (int at, const char *path, void *out, int flags), (at, path, out, flags))
LOOKS(int, statx, (int at, const char *path, int flags, unsigned mask, void *out),
      (at, path, flags, mask, out))
LOOKS(ssize_t, readlink, (const char *path, char *out, size_t size), (path, out, size))
LOOKS(ssize_t, readlinkat, (int at, const char *path, char *out, size_t size),
      (at, path, out, size))
LOOKS(ssize_t, getxattr, (const char *path, const char *name, void *out, size_t size),
      (path, name, out, size))
LOOKS(ssize_t, lgetxattr, (const char *path, const char *name, void *out, size_t size),
      (path, name, out, size))
LOOKS(ssize_t, listxattr, (const char *path, char *out, size_t size), (path, out, size))
LOOKS(ssize_t, llistxattr, (const char *path, char *out, size_t size), (path, out, size))
LOOKS(char *, canonicalize_file_name, (const char *path), (path))
LOOKS(char *, __realpath_chk, (const char *path, char *out, size_t size), (path, out, size))
/* realpath has two versions, and dlsym may give the one that refuses a null `out`. */
LOOKS_AS(char *, realpath, (const char *path, char *out), __realpath_chk, (path, out, PATH_MAX))
/* Programs built for glibc before 2.33, such as conda-forge's, call these for stat. */
LOOKS_AS(int, __xstat, (int version UNUSED, const char *path, void *out), stat, (path, out))
LOOKS_AS(int, __xstat64, (int version UNUSED, const char *path, void *out), stat64, (path, out))
LOOKS_AS(int, __lxstat, (int version UNUSED, const char *path, void *out), lstat, (path, out))
LOOKS_AS(int, __lxstat64, (int version UNUSED, const char *path, void *out), lstat64, (path, out))
LOOKS_AS(int, __fxstatat, (int version UNUSED, int at, const char *path, void *out, int flags),
         fstatat, (at, path, out, flags))
LOOKS_AS(int, __fxstatat64, (int version UNUSED, int at, const char *path, void *out, int flags),
         fstatat64, (at, path, out, flags))
// clang-format on
