/* Makes and removes the folder of the guests' socket, which holds the sysfs view too. */
#include "daemon/guests.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/runtime.h"
#include "base/tree.h"
#include "service/service.h"

#define FOLDER_PREFIX "/tmp/rnic-guests."
#define SOCKET_NAME "/sock"

/* Root of a user namespace may be its only user. */
static bool are_there_other_users(void)
{
    FILE *map = fopen("/proc/self/uid_map", "re");
    unsigned long users = 0;
    char row[128];

    if (!map)
        return true;
    while (fgets(row, sizeof(row), map) && strrchr(row, ' '))
        users += strtoul(strrchr(row, ' '), NULL, 10);
    fclose(map);
    return users > 1;
}

/* The view's usual name is a link into the folder, so even a killed daemon's can be found. */
void guests_close(const char *socket)
{
    char view[PATH_MAX], target[sizeof(FOLDER_PREFIX "XXXXXX" SOCKET_NAME RUNTIME_SYSFS) + 1] = "";
    struct stat status;

    snprintf(view, sizeof(view), "%s" RUNTIME_SYSFS, socket);
    if (readlink(view, target, sizeof(target) - 1) != sizeof(target) - 2)
        return;
    unlink(view);
    const char *folder = dirname(target);

    if (!strncmp(folder, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) &&
        !strchr(folder + strlen(FOLDER_PREFIX), '/') && !lstat(folder, &status) &&
        status.st_uid == geteuid())
        tree_remove(folder);
}

const char *guests_open(const char *socket)
{
    static char path[sizeof(FOLDER_PREFIX "XXXXXX" SOCKET_NAME)];
    char folder[] = FOLDER_PREFIX "XXXXXX", view[PATH_MAX], target[PATH_MAX];

    guests_close(socket);
    if (geteuid() != 0 || !are_there_other_users())
        return NULL;
    if (!mkdtemp(folder)) {
        log_warning("a program that leaves root will find no device: /tmp: %s", strerror(errno));
        return NULL;
    }
    snprintf(path, sizeof(path), "%s" SOCKET_NAME, folder);
    snprintf(view, sizeof(view), "%s" RUNTIME_SYSFS, socket);
    snprintf(target, sizeof(target), "%s" RUNTIME_SYSFS, path);
    tree_remove(view);
    int fd = chmod(folder, 0711) || symlink(target, view) ? -errno : runtime_listen(path, 0666);
    int error = fd < 0 ? fd : service_open_to_guests(fd, path);

    if (!error)
        return path;
    log_warning("a program that leaves root will find no device: %s: %s", path, strerror(-error));
    unlink(view);
    tree_remove(folder);
    return NULL;
}
