/* Seals packets and sends them on: back to this adapter, to a socket, or out as frames. */
#include <stdlib.h>
#include <string.h>

#include "wire/state.h"
#include "wire/udp.h"

enum {
    DYNAMIC_PORTS = 0xc000
};

struct parcel *parcel_create(const struct path *path, const uint8_t *bytes, size_t size)
{
    struct parcel *parcel = malloc(sizeof(*parcel) + size);

    if (parcel) {
        *parcel = (struct parcel){.path = *path, .size = size};
        memcpy(parcel->bytes, bytes, size);
    }
    return parcel;
}

void parcels_free(struct list *parcels)
{
    list_for_each_safe (parcel, parcels, struct parcel, link)
        free(parcel);
    list_init(parcels);
}

void output_seal(struct wire *wire, struct headers *headers, const struct outgoing *packet)
{
    roce_icrc_seal(headers->ip, packet->bytes, packet->size);
    if (packet->bad_bit)
        packet->bytes[(packet->bad_bit - 1) / 8] ^= 1 << (packet->bad_bit - 1) % 8;
    wire->counters->mana[MANA_COUNTER_TX_PACKETS]++;
    capture_packet(&wire->capture, headers, packet->bytes, packet->size);
}

static void loop_back(struct wire *wire, const struct path *path, const struct headers *headers,
                      const struct outgoing *packet)
{
    struct parcel *parcel = parcel_create(path, packet->bytes, packet->size);

    if (!parcel) {
        wire->counters->extended[EXT_PORT_SEND_ERRORS]++;
        return;
    }
    parcel->headers = *headers;
    list_append(&wire->arrivals, &parcel->link);
    loop_schedule(wire->setup.loop, &wire->task);
}

void output_emit(struct wire *wire, const struct path *path, struct outgoing *packets,
                 unsigned count)
{
    bool looped = rdma_has_address(wire->setup.rdma, path->destination_gid);
    struct path marked = *path;
    struct headers headers;

    if (!looped && wire->udp) {
        udp_send(wire->udp, path, packets, count);
        return;
    }
    if (!looped && !wire->setup.send_frame) {
        wire->counters->extended[EXT_PORT_SEND_ERRORS] += count;
        return;
    }
    memcpy(marked.source_mac, wire->setup.mac, sizeof(marked.source_mac));
    if (!marked.source_port)
        marked.source_port = DYNAMIC_PORTS;
    headers_build(&headers, &marked);
    for (struct outgoing *packet = packets; packet < packets + count; packet++) {
        const struct iovec frame[] = {{&headers, headers_size(&headers)},
                                      {packet->bytes, packet->size}};

        headers_fit(&headers, packet->size, 0);
        headers_finish(&headers);
        output_seal(wire, &headers, packet);
        if (looped)
            loop_back(wire, &marked, &headers, packet);
        else
            wire->setup.send_frame(wire->setup.owner, frame, ARRAY_SIZE(frame));
    }
}

void output_send(struct wire *wire, const struct path *path, struct outgoing *packets,
                 unsigned count)
{
    wire->sent += count;
    if (wire->fault.active)
        fault_send(wire, path, packets, count);
    else
        output_emit(wire, path, packets, count);
}

void output_datagram(struct carrier *carrier, const struct datagram *datagram)
{
    uint8_t bytes[ROCE_MAX_PACKET];
    struct roce_packet packet = {
        .service = ROCE_UD,
        .operation = ROCE_SEND,
        .flags = ROCE_ONLY | (datagram->has_immediate ? ROCE_IMMEDIATE : 0) |
                 (datagram->solicited ? ROCE_SOLICITED : 0),
        .qpn = datagram->destination_qpn,
        .psn = datagram->psn,
        .immediate = datagram->immediate,
        .qkey = datagram->qkey,
        .source_qpn = datagram->source_qpn,
        .length = datagram->length,
    };
    struct outgoing outgoing = {.bytes = bytes, .size = roce_packet_build(&packet, bytes)};

    if (datagram->length)
        memcpy(packet.payload, datagram->payload, datagram->length);
    output_send(container_of(carrier, struct wire, carrier), &datagram->path, &outgoing, 1);
}
