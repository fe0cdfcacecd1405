/* Lists the daemon's devices, and keeps one structure for each. */
#include "verbs/device.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/runtime.h"
#include "contract/version.h"
#include "control/connection.h"
#include "control/fields.h"

/* Only grows, and needs no lock, so a fork at any moment leaves it usable. */
static struct device *_Atomic known;

static uint32_t renewals;

void devices_renew(void)
{
    renewals++;
}

/* Netlink names a device by its index, so ours keep clear of any that the kernel may have. */
static uint32_t first_index(void)
{
    static atomic_uint first = UINT_MAX;
    int saved = errno;

    if (first == UINT_MAX)
        first = syscall(SYS_faccessat, AT_FDCWD, "/sys/class/infiniband", F_OK) ? 0 : 1000000;
    errno = saved;
    return first;
}

int device_shown_index(uint32_t index)
{
    return (int)((first_index() + index + (renewals << 24)) & INT32_MAX);
}

void device_mark(struct ibv_context *context UNUSED)
{
}

static void describe(struct device *device, const json_t *entry)
{
    struct ibv_device *base = &device->base;
    const char *name = field_text(entry, "name");
    char view[PATH_MAX];

    base->_ops._dummy2 = device_mark;
    base->node_type = IBV_NODE_CA;
    base->transport_type = IBV_TRANSPORT_IB;
    snprintf(base->name, sizeof(base->name), "%s", name);
    /* UCX aborts on a device with no UD, SRQ or inline data, but passes over one with no node. */
    snprintf(base->dev_name, sizeof(base->dev_name), "%s%s",
             field_number(entry, "extended") ? RUNTIME_NODE_PREFIX : RUNTIME_NO_NODE_PREFIX, name);
    runtime_sysfs(view);
    snprintf(base->ibdev_path, sizeof(base->ibdev_path), "%.160s/infiniband/%s", view, base->name);
    snprintf(base->dev_path, sizeof(base->dev_path), "%.160s/infiniband_verbs/%s", view,
             base->dev_name);
    device->guid = htobe64(field_number(entry, "node_guid"));
    device->index = device_shown_index(field_number(entry, "index"));
}

static bool is_same(const struct device *one, const struct device *other)
{
    return one->guid == other->guid && one->index == other->index &&
           strcmp(one->base.name, other->base.name) == 0 &&
           strcmp(one->base.dev_name, other->base.dev_name) == 0;
}

static struct device *find_or_add(const json_t *entry)
{
    struct device *added = calloc(1, sizeof(*added));

    if (!added)
        return NULL;
    describe(added, entry);
    added->next = known;
    do {
        for (struct device *device = added->next; device; device = device->next) {
            if (is_same(device, added)) {
                free(added);
                return device;
            }
        }
    } while (!atomic_compare_exchange_strong(&known, &added->next, added));
    return added;
}

int device_list(struct ibv_device *devices[DEVICES_MAX])
{
    struct connection connection;
    SCOPED_REPLY(reply);
    int count = 0;
    int error = connection_open(&connection);

    if (error)
        return is_shortage(error) ? error : 0;
    error = connection_call(&connection, "context.devices",
                            json_pack("{s:i}", "version", CONTRACT_VERSION), &reply);
    const json_t *entries = json_object_get(reply.result, "devices");

    for (size_t i = 0; i < MIN(json_array_size(entries), DEVICES_MAX); i++) {
        struct device *device = find_or_add(json_array_get(entries, i));

        if (device)
            devices[count++] = &device->base;
        else
            error = -ENOMEM;
    }
    connection_close(&connection);
    return is_shortage(error) ? error : count;
}
