/* Writes, for each running device, the files that frameworks read without asking libibverbs. */
#include "sysfs/sysfs.h"

#include "base/log.h"
#include "base/runtime.h"
#include "base/tree.h"
#include "device/device.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_MODE 0755
#define FILE_MODE 0644
#define NAME_SIZE 96
#define ROOT_SIZE (PATH_MAX / 2)

#define DEVICES "infiniband"
#define NODES "infiniband_verbs"

static char root[ROOT_SIZE];

struct sysfs_path {
    char text[PATH_MAX];
};

static struct sysfs_path path_in(const char *class, const char *entry, const char *name)
{
    struct sysfs_path path;

    snprintf(path.text, sizeof(path.text), "%s/%s/%.*s%s%.*s", root, class, NAME_MAX, entry,
             *name ? "/" : "", NAME_MAX, name);
    return path;
}

static struct sysfs_path path_of(const char *device, const char *name)
{
    return path_in(DEVICES, device, name);
}

/* Makes each folder that `path` is in. Every user reads these, whatever the daemon's umask. */
static void make_folders_above(struct sysfs_path path)
{
    for (char *end = path.text + strlen(root); end; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (mkdir(path.text, FOLDER_MODE) == 0)
            chmod(path.text, FOLDER_MODE);
        *end = '/';
    }
}

/* A NULL `line` removes the file. It is cut to length last, so that no reader finds it empty. */
static void set_file(struct sysfs_path path, const char *line)
{
    const int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC;

    if (!root[0])
        return;
    if (!line) {
        unlink(path.text);
        return;
    }
    int fd = open(path.text, flags, FILE_MODE);

    if (fd < 0 && errno == ENOENT) {
        make_folders_above(path);
        fd = open(path.text, flags, FILE_MODE);
    }
    int length = fd < 0 ? -1 : dprintf(fd, "%s\n", line);

    if (length < 0 || ftruncate(fd, length) < 0 || fchmod(fd, FILE_MODE) < 0)
        log_warning("cannot write %s: %s", path.text, strerror(errno));
    if (fd >= 0)
        close(fd);
}

/* Returns the name that the provider gives the device's node. */
static const char *node_of(const char *device, bool extended, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s%.64s", extended ? RUNTIME_NODE_PREFIX : RUNTIME_NO_NODE_PREFIX,
             device);
    return name;
}

void sysfs_write(const char *device, const char *name, const char *line)
{
    /* If that is a link, to a kernel's device of the same name, ours takes its place. */
    if (root[0])
        unlink(path_of(device, "").text);
    set_file(path_of(device, name), line);
}

void sysfs_remove(const char *device)
{
    char node[NAME_SIZE];

    if (!root[0])
        return;
    tree_remove(path_of(device, "").text);
    tree_remove(path_in(NODES, node_of(device, true, node), "").text);
    tree_remove(path_in(NODES, node_of(device, false, node), "").text);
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
    sysfs_write(device->name, name,
                gid ? grouped(&gid->address, sizeof(gid->address), text) : NULL);
    snprintf(name, sizeof(name), "ports/1/gid_attrs/types/%u", index);
    sysfs_write(device->name, name, gid ? "RoCE v2" : NULL);
    snprintf(name, sizeof(name), "ports/1/gid_attrs/ndevs/%u", index);
    sysfs_write(device->name, name, gid ? gid->netdev : NULL);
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

    sysfs_write(device->name, "ports/1/state", active ? "4: ACTIVE" : "1: DOWN");
    sysfs_write(device->name, "ports/1/phys_state",
                active                                                   ? "5: LinkUp"
                : device_physical_state(device) == NET_PHYSICAL_DISABLED ? "3: Disabled"
                                                                         : "2: Polling");
    for (unsigned index = 0; index < NET_PORT_GIDS; index++)
        write_gid(device, index);

    snprintf(name, sizeof(name), "device/net/%s/", interface ? interface : "");
    if (interface && access(path_of(device->name, name).text, F_OK) == 0)
        return;
    tree_remove(path_of(device->name, "device/net").text);
    if (interface)
        make_folders_above(path_of(device->name, name));
}

static void write_identity(const struct device *device)
{
    const struct bus_info *bus = bus_info(device->gdma.bus);
    uint64_t guid = htobe64(device->node_guid);
    char text[NAME_SIZE];

    sysfs_write(device->name, "node_guid", grouped(&guid, sizeof(guid), text));
    sysfs_write(device->name, "sys_image_guid", text);
    sysfs_write(device->name, "node_desc", device->name);
    sysfs_write(device->name, "fw_ver", device->firmware);
    snprintf(text, sizeof(text), "0x%04x", bus->vendor_id);
    sysfs_write(device->name, "device/vendor", text);
    snprintf(text, sizeof(text), "0x%04x", bus->device_id);
    sysfs_write(device->name, "device/device", text);
}

static void write_node(const struct device *device)
{
    char node[NAME_SIZE];

    node_of(device->name, device->capabilities.extended, node);
    set_file(path_in(NODES, node, "ibdev"), device->name);
    set_file(path_in(NODES, node, "abi_version"), "1");
    if (device->capabilities.extended)
        set_file(path_in(NODES, node, "dev"), "1:3"); /* the node is /dev/null */
}

static int on_started(void *arg UNUSED, struct device *device, struct refusal *why UNUSED)
{
    /* What ibv_query_port() says of every device, in Linux's words. */
    static const char *const constants[][2] = {
        {"node_type", "1: CA"},
        {"ports/1/cap_mask", "0x04010000"},
        {"ports/1/lid", "0x0"},
        {"ports/1/lid_mask_count", "0"},
        {"ports/1/link_layer", "Ethernet"},
        {"ports/1/pkeys/0", "0xffff"},
        {"ports/1/rate", "100 Gb/sec (4X EDR)"},
        {"ports/1/sm_lid", "0x0"},
        {"ports/1/sm_sl", "0"},
    };
    static const char *const folders[] = {"ports/1/gids/", "ports/1/gid_attrs/types/",
                                          "ports/1/gid_attrs/ndevs/"};

    for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
        sysfs_write(device->name, constants[i][0], constants[i][1]);
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        make_folders_above(path_of(device->name, folders[i]));
    write_identity(device);
    write_node(device);
    write_port(device, net_port_state(device->port)->active);
    return 0;
}

static void on_port_event(void *arg UNUSED, struct device *device, int type UNUSED)
{
    write_port(device, device_port_is_active(device));
}

static void on_stopping(void *arg UNUSED, struct device *device)
{
    sysfs_remove(device->name);
}

static void write_counter(const char *device, const char *folder, const char *name,
                          json_int_t value)
{
    char file[NAME_SIZE], text[NAME_SIZE];

    snprintf(file, sizeof(file), "ports/1/%s/%s", folder, name);
    snprintf(text, sizeof(text), "%lld", value);
    set_file(path_of(device, file), text);
}

void sysfs_write_counters(const char *device, json_t *counters)
{
    /* InfiniBand's own, of which those for data count in fours. */
    static const struct {
        const char *name, *source;
        int unit;
    } standard[] = {
        {"port_xmit_data", "tx_bytes", 4},     {"port_rcv_data", "rx_bytes", 4},
        {"port_xmit_packets", "sent_pkts", 1}, {"port_rcv_packets", "rcvd_pkts", 1},
        {"link_downed", "link_downed", 1},
    };
    const char *name;
    json_t *value;

    json_object_foreach (counters, name, value)
        write_counter(device, "hw_counters", name, json_integer_value(value));
    for (size_t i = 0; i < ARRAY_SIZE(standard); i++)
        write_counter(device, "counters", standard[i].name,
                      json_integer_value(json_object_get(counters, standard[i].source)) /
                          standard[i].unit);
}

static void link_class(const char *class)
{
    char path[PATH_MAX];
    DIR *folder = opendir(path_in(class, "", "").text);
    const struct dirent *entry;

    while (folder && (entry = readdir(folder)))
        if (faccessat(dirfd(folder), entry->d_name, F_OK, 0) && errno == ENOENT)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    snprintf(path, sizeof(path), "/sys/class/%s", class);
    if (!(folder = opendir(path)))
        return;
    while ((entry = readdir(folder))) {
        snprintf(path, sizeof(path), "/sys/class/%s/%s", class, entry->d_name);
        if (symlink(path, path_in(class, entry->d_name, "").text) && errno != EEXIST)
            log_debug("cannot show %s: %s", path, strerror(errno));
    }
    closedir(folder);
}

void sysfs_link_kernel_devices(void)
{
    if (!root[0])
        return;
    link_class(DEVICES);
    link_class(NODES);
}

void sysfs_start(const char *socket_path)
{
    static struct device_observer observer = {
        .started = on_started,
        .stopping = on_stopping,
        .port_event = on_port_event,
    };

    snprintf(root, sizeof(root), "%s" RUNTIME_SYSFS, socket_path);
    tree_remove(root); /* a killed daemon leaves its own */
    make_folders_above(path_of("", ""));
    set_file(path_in(NODES, "abi_version", ""), "6");
    devices_observe(&observer);
}

void sysfs_stop(void)
{
    tree_remove(root);
}
