/* Opens a vfio-user function: version, identity, BAR0 and vectors, then reset and enabling. */
#include <errno.h>
#include <linux/pci_regs.h>
#include <string.h>

#include "base/json.h"
#include "bus/vfio_user/client.h"
#include "extension/vfio_user.h"

static void on_enabled(void *arg, const struct user_reply *reply)
{
    user_part_succeeded(arg, reply, "write its configuration space");
    user_part_done(arg);
}

static void write_config(struct bus_call *call, uint64_t offset, uint64_t value)
{
    struct vfio_user_short_write access;
    struct user_request request =
        user_access(&access, VFIO_PCI_CONFIG_REGION_INDEX, offset, 2, &value);

    request.on_reply = on_enabled;
    user_send_next_part(call, &request);
}

static void on_reset(void *arg, const struct user_reply *reply)
{
    user_part_succeeded(arg, reply, "reset itself");
    user_part_done(arg);
}

int user_reset(struct bus_call *call)
{
    int error = user_send_part(
        call, &(struct user_request){.command = VFIO_USER_DEVICE_RESET, .on_reply = on_reset});

    if (error)
        return error;
    /* What the kernel restores after a reset of real hardware. */
    write_config(call, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    write_config(call, user_bus_of(call->bus)->msix_capability + PCI_MSIX_FLAGS,
                 PCI_MSIX_FLAGS_ENABLE);
    return 0;
}

static uint8_t find_msix(const uint8_t config[PCI_CFG_SPACE_SIZE])
{
    uint8_t at = config[PCI_CAPABILITY_LIST] & ~3;

    /* The count ends a list that loops. */
    for (int i = 0; i < PCI_CFG_SPACE_SIZE / 4 && at >= PCI_STD_HEADER_SIZEOF; i++) {
        if (config[at + PCI_CAP_LIST_ID] == PCI_CAP_ID_MSIX)
            return at;
        at = config[at + PCI_CAP_LIST_NEXT] & ~3;
    }
    return 0;
}

static int take_config(struct bus_call *call, const uint8_t config[PCI_CFG_SPACE_SIZE])
{
    struct user_bus *user = user_bus_of(call->bus);
    struct bus_info *info = &user->bus.info;

    memcpy(&info->vendor_id, config + PCI_VENDOR_ID, sizeof(info->vendor_id));
    memcpy(&info->device_id, config + PCI_DEVICE_ID, sizeof(info->device_id));
    info->revision = config[PCI_REVISION_ID];
    user->msix_capability = find_msix(config);

    int error = bus_check_identity(info);

    if (!error && !user->msix_capability)
        error = bus_fail(-EPROTO, "the adapter has no MSI-X capability");
    return error ? error : user_reset(call);
}

static void on_config(void *arg, const struct user_reply *reply)
{
    if (user_part_succeeded(arg, reply, "read its configuration space"))
        bus_call_record(arg, take_config(arg, (const uint8_t *)reply->payload +
                                                  sizeof(struct vfio_user_region_access)));
    user_part_done(arg);
}

static void on_bar(void *arg, const struct user_reply *reply)
{
    struct bus_call *call = arg;
    const struct vfio_user_region_info *region = reply->payload;

    if (user_part_succeeded(call, reply, "describe BAR0"))
        call->bus->info.bar_size = region->size;
    user_part_done(call);
}

static void on_vectors(void *arg, const struct user_reply *reply)
{
    struct bus_call *call = arg;
    const struct vfio_user_irq_info *irq = reply->payload;

    if (user_part_succeeded(call, reply, "describe MSI-X"))
        call->bus->info.vectors = MIN(irq->count, PCI_MSIX_FLAGS_QSIZE + 1U);
    user_part_done(call);
}

static void describe(struct bus_call *call)
{
    struct vfio_user_region_info bar = {.argsz = sizeof(bar), .index = VFIO_PCI_BAR0_REGION_INDEX};
    struct vfio_user_irq_info irq = {.argsz = sizeof(irq), .index = VFIO_PCI_MSIX_IRQ_INDEX};
    struct vfio_user_short_write access;
    struct user_request config =
        user_access(&access, VFIO_PCI_CONFIG_REGION_INDEX, 0, PCI_CFG_SPACE_SIZE, NULL);

    user_send_next_part(call,
                        &(struct user_request){VFIO_USER_DEVICE_GET_REGION_INFO, &bar, sizeof(bar),
                                               .on_reply = on_bar, .reply_size = sizeof(bar)});
    user_send_next_part(call,
                        &(struct user_request){VFIO_USER_DEVICE_GET_IRQ_INFO, &irq, sizeof(irq),
                                               .on_reply = on_vectors, .reply_size = sizeof(irq)});
    config.on_reply = on_config;
    user_send_next_part(call, &config);
}

static int check_version(const struct user_reply *reply)
{
    const struct vfio_user_version *version = reply->payload;
    const char *text = (const char *)(version + 1);

    if (version->major != VFIO_USER_MAJOR)
        return bus_fail(-EPROTONOSUPPORT, "the adapter speaks vfio-user %u.%u, and rnicd %d.%d",
                        version->major, version->minor, VFIO_USER_MAJOR, VFIO_USER_MINOR);
    json_t *offer = json_parse(text, strnlen(text, reply->size - sizeof(*version)), 0, NULL);
    json_int_t ours =
        json_integer_value(json_object_get(json_object_get(offer, "rnic"), "version"));

    json_decref(offer);
    if (ours != EXT_VFIO_USER_VERSION)
        return bus_fail(-EPROTONOSUPPORT,
                        "the server lacks version %d of rnic's vfio-user commands, through which "
                        "programs reach it; run the rnic-adapter that came with this rnicd",
                        EXT_VFIO_USER_VERSION);
    return 0;
}

static void on_version(void *arg, const struct user_reply *reply)
{
    struct bus_call *call = arg;

    if (user_part_succeeded(call, reply, "agree a version"))
        bus_call_record(call, check_version(reply));
    if (!call->error)
        describe(call);
    user_part_done(call);
}

int user_handshake(struct bus_call *call)
{
    struct {
        struct vfio_user_version version;
        char text[128];
    } hello = {{VFIO_USER_MAJOR, VFIO_USER_MINOR}, ""};
    int length = snprintf(hello.text, sizeof(hello.text),
                          "{\"capabilities\":{\"max_msg_fds\":1},\"rnic\":{\"version\":%d}}",
                          EXT_VFIO_USER_VERSION);

    return user_send_part(call, &(struct user_request){
                                    .command = VFIO_USER_VERSION,
                                    .payload = &hello,
                                    .size = sizeof(hello.version) + (size_t)length + 1,
                                    .on_reply = on_version,
                                    .reply_size = sizeof(hello.version),
                                });
}
