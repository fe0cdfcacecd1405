/* Reads a program's mode and ELF headers, as the kernel is about to. */
#include "base/reach.h"

#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/runtime.h"

enum {
    REPORTED_BYTES = 255,
    REPORT_TIMEOUT_MS = 2000,
};

extern const ElfW(Ehdr) __ehdr_start; /* our own */

static bool is_program(const char *path)
{
    struct stat status;

    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

bool reach_find(const char *program, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");

    if (strchr(program, '/'))
        return snprintf(path, PATH_MAX, "%s", program) < PATH_MAX && is_program(path);
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");

        snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", program);
        if (is_program(path))
            return true;
        if (!*(folders += length))
            return false;
    }
}

static const char *privilege_of(const char *path)
{
    const mode_t setgid = S_ISGID | S_IXGRP;
    const char *found = NULL;
    struct statvfs mount;
    struct stat status;

    if (stat(path, &status))
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        found = "it is setuid, so the dynamic loader ignores LD_PRELOAD";
    else if ((status.st_mode & setgid) == setgid && status.st_gid != getgid())
        found = "it is setgid, so the dynamic loader ignores LD_PRELOAD";
    else if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        found = "it has file capabilities, so the dynamic loader ignores LD_PRELOAD";
    if (!found || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (!statvfs(path, &mount) && (mount.f_flag & ST_NOSUID)))
        return NULL;
    return found;
}

static const char *format_of(int fd)
{
    ElfW(Phdr) segments[16]; /* an interpreter is named before anything is loaded */
    ElfW(Ehdr) header;

    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return "it is built for another architecture";
    ssize_t bytes = pread(fd, segments, sizeof(segments), (off_t)header.e_phoff);

    for (ssize_t i = 0; i < MIN(header.e_phnum, bytes / (ssize_t)sizeof(*segments)); i++)
        if (segments[i].p_type == PT_INTERP)
            return NULL;
    return "it is linked statically, so no library can be loaded into it";
}

const char *reach_obstacle(const char *path)
{
    const char *obstacle = privilege_of(path);

    /* The dynamic loader has no interpreter either. */
    if (obstacle || !strncmp(basename(path), "ld-linux", strlen("ld-linux")) ||
        !strcmp(basename(path), "ld.so"))
        return obstacle;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return NULL;
    obstacle = format_of(fd);
    close(fd);
    return obstacle;
}

/* It waits for the answer, or the run might end before the daemon has heard. */
void reach_report(const char *path, const char *reason)
{
    char socket_path[PATH_MAX], digits[2 * REPORTED_BYTES + 1] = "", line[1024];
    size_t length = strlen(path);
    struct pollfd daemon = {.fd = runtime_connect(socket_path), .events = POLLIN};

    if (daemon.fd < 0)
        return;
    path += length - MIN(length, (size_t)REPORTED_BYTES);
    for (size_t i = 0; path[i]; i++)
        snprintf(digits + 2 * i, 3, "%02x", (unsigned char)path[i]);
    snprintf(line, sizeof(line),
             "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"run.unreached\","
             "\"params\":{\"program\":\"%s\",\"reason\":\"%s\"}}\n",
             digits, reason);
    if (send(daemon.fd, line, strlen(line), MSG_NOSIGNAL) > 0)
        poll(&daemon, 1, REPORT_TIMEOUT_MS);
    close(daemon.fd);
}
