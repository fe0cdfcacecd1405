/* Checks arriving packets, and hands on those that are intact. */
#include <errno.h>
#include <string.h>

#include "wire/state.h"

static void count(struct wire *wire, enum ext_port_counter counter)
{
    wire->counters->extended[counter]++;
}

static bool is_intact(const struct route *path, struct headers *headers, enum origin origin,
                      const uint8_t *bytes, size_t size)
{
    if (origin == ORIGIN_SOCKET && !path->ipv6)
        return roce_icrc_recover_id(headers->ip, bytes, size);
    return roce_icrc_check(headers->ip, bytes, size);
}

void input_take(struct wire *wire, const struct route *path, struct headers *headers,
                enum origin origin, uint8_t *bytes, size_t size)
{
    struct roce_packet packet;

    if (wire->fault.settings.link_down) {
        count(wire, EXT_PORT_FAULTS_INJECTED);
        return;
    }
    int error = roce_packet_parse(&packet, bytes, size);
    bool intact = error != -EBADMSG && is_intact(path, headers, origin, bytes, size);

    wire->counters->mana[MANA_COUNTER_RX_PACKETS]++;
    if (origin == ORIGIN_SOCKET)
        capture_packet(&wire->capture, headers, bytes, size);

    if (!intact)
        count(wire, error == -EBADMSG ? EXT_PORT_MALFORMED : EXT_PORT_ICRC_ERRORS);
    else if (error)
        count(wire, EXT_PORT_PKEY_VIOLATIONS);
    else if (packet.service == ROCE_RC || packet.service == ROCE_UC ||
             (packet.service == ROCE_UD && packet.operation == ROCE_SEND))
        wire->setup.deliver(wire->setup.fabric, path, &packet);
    else if (packet.opcode == ROCE_OPCODE_CNP)
        wire->counters->mana[MANA_COUNTER_CNPS_RECEIVED]++;
    else
        count(wire, EXT_PORT_UNEXPECTED);
}

void input_take_arrivals(struct wire *wire)
{
    struct list taken;

    list_init(&taken);
    list_splice(&taken, &wire->arrivals);
    list_for_each (parcel, &taken, struct parcel, link)
        input_take(wire, &parcel->path, &parcel->headers, ORIGIN_WHOLE, parcel->bytes,
                   parcel->size);
    wire->setup.delivered(wire->setup.fabric);
    parcels_free(&taken);
}

bool wire_take_frame(struct wire *wire, const uint8_t *frame, size_t size)
{
    struct headers headers;
    struct route path;
    const uint8_t *packet = NULL;
    int length = headers_parse(&headers, &path, frame, size, &packet);

    if (length == -ENOMSG || !directory_has_address(wire->setup.directory, path.destination_gid) ||
        memcmp(path.destination_mac, wire->setup.mac, sizeof(path.destination_mac)) != 0)
        return false;
    if (length < 0) {
        count(wire, EXT_PORT_MALFORMED);
        return true;
    }

    struct parcel *parcel = parcel_create(&path, packet, length);
    if (!parcel) {
        count(wire, EXT_PORT_RECEIVE_OVERFLOWS);
        return true;
    }
    capture_packet(&wire->capture, &headers, packet, length);
    parcel->headers = headers;
    list_append(&wire->arrivals, &parcel->link);
    loop_schedule(wire->setup.loop, &wire->task);
    return true;
}
