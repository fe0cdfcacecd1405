/* Plays /dev/infiniband/rdma_cm for librdmacm, which only opens, examines, writes and closes it. */
#include "cm/hook.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "cm/commands.h"
#include "context/context.h"

#define NODE "/dev/infiniband/rdma_cm"
#define KERNEL_NODE_NUMBER "/sys/class/misc/rdma_cm/dev"

/* librdmacm creates no file, so there is never a mode. */
static int on_open(const char *path, int flags)
{
    if (strcmp(path, NODE) != 0)
        return open(path, flags, 0);
    int fd = cm_channel_open();

    return fd < 0 ? as_minus_one(fd) : fd;
}

/* Where the kernel has an rdma_cm too, librdmacm insists on that device's number. */
static dev_t node_number(void)
{
    FILE *file = fopen(KERNEL_NODE_NUMBER, "re");
    char text[32] = "", *rest;

    if (!file)
        return 0;
    if (!fgets(text, sizeof(text), file))
        text[0] = '\0';
    fclose(file);
    unsigned long major_number = strtoul(text, &rest, 10);

    return *rest == ':' ? makedev(major_number, strtoul(rest + 1, NULL, 10)) : 0;
}

static int on_fstat(int fd, struct stat *status)
{
    int result = fstat(fd, status);

    if (result == 0 && cm_channel_exists(fd)) {
        status->st_mode = S_IFCHR | DEFFILEMODE;
        status->st_rdev = node_number();
    }
    return result;
}

/* What a librdmacm built for glibc before 2.33 calls. */
static int on_old_fstat(int version UNUSED, int fd, struct stat *status)
{
    return on_fstat(fd, status);
}

static ssize_t on_write(int fd, const void *bytes, size_t length)
{
    if (!cm_channel_exists(fd))
        return write(fd, bytes, length);
    int error = cm_command_run(fd, bytes, length);

    return error ? as_minus_one(error) : (ssize_t)length;
}

static int on_close(int fd)
{
    return cm_channel_close(fd) ? 0 : close(fd);
}

void cm_hook_install(void)
{
    /* `open` comes last, so that no channel exists before the other calls know of channels. */
    static const struct import imports[] = {
        {"write", on_write},   {"close", on_close},        {"fstat", on_fstat},
        {"fstat64", on_fstat}, {"__fxstat", on_old_fstat}, {"__fxstat64", on_old_fstat},
        {"open", on_open},     {"open64", on_open},
    };
    int error = imports_replace("librdmacm.so.1", imports, ARRAY_SIZE(imports));

    if (error)
        log_error("cannot attach to librdmacm: %s", strerror(-error));
}
