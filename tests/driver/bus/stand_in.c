/* A bus whose vfio-user server is played, message by message, in the same thread. */
#include "stand_in.h"

#include <err.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "extension/vfio_user.h"
#include "mana/registers.h"

enum {
    MSIX_CAPABILITY = 0x40
};

void note_done(void *arg, int error)
{
    struct outcome *outcome = arg;

    outcome->count++;
    outcome->error = error;
    snprintf(outcome->reason, sizeof(outcome->reason), "%s", error ? bus_reason() : "");
}

void note_read(void *arg, int error, uint64_t value)
{
    note_done(arg, error);
    ((struct outcome *)arg)->value = value;
}

void note_control(void *arg, int error, json_t *reply)
{
    note_read(arg, error, json_object_size(reply));
}

static void on_opened(void *arg, int error)
{
    note_done(&((struct stand_in *)arg)->opened, error);
}

static void on_lost(void *arg, const char *reason)
{
    struct outcome *lost = &((struct stand_in *)arg)->lost;

    lost->count++;
    snprintf(lost->reason, sizeof(lost->reason), "%s", reason);
}

void stand_in_start(struct stand_in *stand_in, unsigned timeout_ms)
{
    static const struct bus_events events = {.opened = on_opened, .lost = on_lost};
    char folder[] = "/tmp/rnic-bus.XXXXXX";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct bus_config config = {
        .type = BUS_VFIO_USER, .socket_path = address.sun_path, .timeout_ms = timeout_ms};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);

    *stand_in = (struct stand_in){0};
    if (!mkdtemp(folder))
        err(1, "mkdtemp");
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener, 1) || sd_event_new(&stand_in->loop) < 0 ||
        bus_open(stand_in->loop, &config, &events, stand_in, &stand_in->bus))
        err(1, "starting the stand-in: %s", bus_reason());
    stand_in->socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    close(listener);
    unlink(address.sun_path);
    rmdir(folder);
}

void stand_in_hang_up(struct stand_in *stand_in)
{
    if (stand_in->socket >= 0)
        close(stand_in->socket);
    stand_in->socket = -1;
}

void stand_in_settle(struct stand_in *stand_in)
{
    while (sd_event_run(stand_in->loop, 0) > 0)
        continue;
}

void stand_in_stop(struct stand_in *stand_in)
{
    struct outcome closed = {0};

    bus_close(stand_in->bus, note_done, &closed);
    stand_in_settle(stand_in);
    if (closed.count != 1)
        abort();
    stand_in_hang_up(stand_in);
    sd_event_unref(stand_in->loop);
}

static size_t fill_region(struct message *reply)
{
    const struct vfio_user_region_access *access = (const void *)reply->payload;
    uint8_t *data = reply->payload + sizeof(*access);
    const uint16_t ids[] = {MANA_PCI_VENDOR, MANA_PCI_DEVICE_VF};
    bool is_config = access->region == VFIO_PCI_CONFIG_REGION_INDEX;

    memset(data, is_config ? 0 : STAND_IN_REGISTER_BYTE, access->count);
    if (is_config) {
        memcpy(data, ids, sizeof(ids));
        data[PCI_CAPABILITY_LIST] = MSIX_CAPABILITY;
        data[MSIX_CAPABILITY] = PCI_CAP_ID_MSIX;
    }
    return sizeof(*access) + access->count;
}

/* Most replies may echo their request. So may the version's, which then agrees to everything. */
static void make_sound(struct message *reply)
{
    reply->header.flags = VFIO_USER_TYPE_REPLY;
    if (reply->header.command == VFIO_USER_DEVICE_GET_REGION_INFO)
        ((struct vfio_user_region_info *)reply->payload)->size = STAND_IN_BAR_SIZE;
    else if (reply->header.command == VFIO_USER_DEVICE_GET_IRQ_INFO)
        ((struct vfio_user_irq_info *)reply->payload)->count = STAND_IN_VECTORS;
    else if (reply->header.command == VFIO_USER_REGION_READ)
        reply->header.size = (uint32_t)(sizeof(reply->header) + fill_region(reply));
}

/* The client's requests are small, so each arrives whole. */
bool stand_in_prepare_reply(struct stand_in *stand_in, struct message *reply)
{
    do {
        stand_in_settle(stand_in);
        *reply = (struct message){0};
        if (stand_in->socket < 0 ||
            read(stand_in->socket, &reply->header, sizeof(reply->header)) <= 0)
            return false;
        size_t size = reply->header.size - sizeof(reply->header);

        if (size > sizeof(reply->payload) ||
            (size && read(stand_in->socket, reply->payload, size) != (ssize_t)size))
            abort();
    } while (reply->header.flags & VFIO_USER_FLAG_NO_REPLY);
    make_sound(reply);
    return true;
}

void stand_in_send(struct stand_in *stand_in, const void *bytes, size_t size)
{
    if (stand_in->socket >= 0)
        send(stand_in->socket, bytes, size, MSG_NOSIGNAL);
    stand_in_settle(stand_in);
}

void stand_in_serve(struct stand_in *stand_in)
{
    struct message reply;

    while (stand_in_prepare_reply(stand_in, &reply))
        stand_in_send(stand_in, &reply, reply.header.size);
}
