/* The sysfs files by which DPDK ties a verbs device to a PCI function, and a port to its MAC. */
#include "rdma/private.h"
#include "sysfs/sysfs.h"

#include <stdio.h>

enum {
    TEXT_SIZE = 64
};

struct verbs_name {
    char text[DEVICE_NAME_SIZE + sizeof(DEVICE_ETHERNET_SUFFIX)];
};

static struct verbs_name name_of(const struct device *device)
{
    struct verbs_name name;

    snprintf(name.text, sizeof(name.text), "%s" DEVICE_ETHERNET_SUFFIX, device->name);
    return name;
}

/* DPDK sets a port's MTU on the interface of this name. No interface can have one with a space. */
static void write_port(const struct device *device, uint32_t index)
{
    const struct net_link *link = &net_port_state(device->port)->link;
    const uint8_t *mac = device->vports[index].mac;
    char interface[IF_NAMESIZE], file[TEXT_SIZE], line[TEXT_SIZE];

    if (index == 0 && link->ifindex)
        snprintf(interface, sizeof(interface), "%s", link->name);
    else
        snprintf(interface, sizeof(interface), "port %hhu", (uint8_t)(index + 1));
    snprintf(file, sizeof(file), "device/net/%s/dev_port", interface);
    snprintf(line, sizeof(line), "%u", index);
    sysfs_write(name_of(device).text, file, line);
    snprintf(file, sizeof(file), "device/net/%s/address", interface);
    snprintf(line, sizeof(line), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3],
             mac[4], mac[5]);
    sysfs_write(name_of(device).text, file, line);
}

void raw_files_write(const struct device *device)
{
    char line[TEXT_SIZE];

    snprintf(line, sizeof(line), "PCI_SLOT_NAME=%s", bus_info(device->gdma.bus)->address);
    sysfs_write(name_of(device).text, "device/uevent", line);
    for (uint32_t i = 0; i < device->vport_count; i++)
        write_port(device, i);
}

void raw_files_remove(const struct device *device)
{
    sysfs_remove(name_of(device).text);
}
