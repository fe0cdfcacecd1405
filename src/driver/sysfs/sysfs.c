/* Writes, for each running device, the files that frameworks read without asking libibverbs. */
#include "sysfs/sysfs.h"

#include "base/log.h"
#include "device/device.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_MODE 0755
#define FILE_MODE 0644
#define OPEN_FOLDERS 8
#define NAME_SIZE 64
#define ROOT_SIZE (PATH_MAX - 3 * NAME_SIZE)

static char root[ROOT_SIZE];

struct sysfs_path {
    char text[PATH_MAX];
};

static struct sysfs_path path_of(const char *device, const char *name)
{
    struct sysfs_path path;

    snprintf(path.text, sizeof(path.text), "%s/%.*s/%.*s", root, NAME_SIZE, device, NAME_SIZE,
             name);
    return path;
}

/* Every user reads these, whatever the daemon's umask. */
static void make_folder(const char *path)
{
    if (mkdir(path, FOLDER_MODE) == 0)
        chmod(path, FOLDER_MODE);
    else if (errno != EEXIST)
        log_warning("cannot make %s: %s", path, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* A NULL `line` removes the file. It is cut to length last, so that no reader finds it empty. */
static void set_file(const char *device, const char *name, const char *line)
{
    struct sysfs_path path = path_of(device, name);

    if (!line) {
        unlink(path.text);
        return;
    }
    int fd = open(path.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, FILE_MODE);
    int length = fd < 0 ? -1 : dprintf(fd, "%s\n", line);

    if (length < 0 || ftruncate(fd, length) < 0 || fchmod(fd, FILE_MODE) < 0)
        log_warning("cannot write %s: %s", path.text, strerror(errno));
    if (fd >= 0)
        close(fd);
}

void sysfs_write(const char *device, const char *name, const char *line)
{
    struct sysfs_path path = path_of(device, name);

    if (!root[0])
        return;
    for (char *end = path.text + strlen(root); (end = strchr(end + 1, '/')); *end = '/') {
        *end = '\0';
        make_folder(path.text);
    }
    set_file(device, name, line);
}

void sysfs_remove(const char *device)
{
    if (root[0])
        remove_tree(path_of(device, "").text);
}

/* Writes groups of four hex digits, as Linux shows a GID or a GUID. */
static const char *grouped(const void *bytes, size_t size, char text[NAME_SIZE])
{
    const uint8_t *in = bytes;

    for (size_t i = 0; i < size; i += 2)
        sprintf(text + i / 2 * 5, "%02x%02x%s", in[i], in[i + 1], i + 2 < size ? ":" : "");
    return text;
}

static void write_gid(const struct device *device, unsigned index)
{
    const struct net_gid *gid = net_port_gid(device->port, index);
    char name[NAME_SIZE], text[NAME_SIZE];

    snprintf(name, sizeof(name), "ports/1/gids/%u", index);
    set_file(device->name, name, gid ? grouped(&gid->address, sizeof(gid->address), text) : NULL);
    snprintf(name, sizeof(name), "ports/1/gid_attrs/types/%u", index);
    set_file(device->name, name, gid ? "RoCE v2" : NULL);
    snprintf(name, sizeof(name), "ports/1/gid_attrs/ndevs/%u", index);
    set_file(device->name, name, gid ? gid->netdev : NULL);
}

/* Programs bind to this interface's address, and rdma_cm gives a loopback address no device. */
static const char *interface_of(const struct device *device)
{
    const struct net_link *link = &net_port_state(device->port)->link;

    for (unsigned index = 0; index < NET_PORT_GIDS && !link->ifindex; index++) {
        const struct net_gid *gid = net_port_gid(device->port, index);

        if (gid && strcmp(gid->netdev, "lo") != 0)
            return gid->netdev;
    }
    return link->ifindex ? link->name : NULL;
}

static void write_port(const struct device *device, bool active)
{
    const char *interface = interface_of(device);
    char name[NAME_SIZE];

    set_file(device->name, "ports/1/state", active ? "4: ACTIVE" : "1: DOWN");
    for (unsigned index = 0; index < NET_PORT_GIDS; index++)
        write_gid(device, index);

    snprintf(name, sizeof(name), "device/net/%s", interface ? interface : "");
    if (interface && access(path_of(device->name, name).text, F_OK) == 0)
        return;
    remove_tree(path_of(device->name, "device/net").text);
    if (!interface)
        return;
    make_folder(path_of(device->name, "device/net").text);
    make_folder(path_of(device->name, name).text);
}

static int on_started(void *arg UNUSED, struct device *device, struct refusal *why UNUSED)
{
    static const char *const folders[] = {
        "",
        "device",
        "ports",
        "ports/1",
        "ports/1/gids",
        "ports/1/pkeys",
        "ports/1/gid_attrs",
        "ports/1/gid_attrs/types",
        "ports/1/gid_attrs/ndevs",
    };
    uint64_t guid = htobe64(device->node_guid);
    char text[NAME_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        make_folder(path_of(device->name, folders[i]).text);
    set_file(device->name, "node_guid", grouped(&guid, sizeof(guid), text));
    set_file(device->name, "ports/1/pkeys/0", "0xffff");
    set_file(device->name, "ports/1/link_layer", "Ethernet");
    write_port(device, net_port_state(device->port)->active);
    return 0;
}

static void on_port_event(void *arg UNUSED, struct device *device, int type UNUSED)
{
    write_port(device, device_port_is_active(device));
}

static void on_stopping(void *arg UNUSED, struct device *device)
{
    remove_tree(path_of(device->name, "").text);
}

void sysfs_start(const char *socket_path)
{
    static struct device_observer observer = {
        .started = on_started,
        .stopping = on_stopping,
        .port_event = on_port_event,
    };

    snprintf(root, sizeof(root), "%s.sysfs", socket_path);
    remove_tree(root); /* a killed daemon leaves its own */
    make_folder(root);
    devices_observe(&observer);
}

void sysfs_stop(void)
{
    remove_tree(root);
}
