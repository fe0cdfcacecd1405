/* Seals packets and sends them on: back to this adapter, to a socket, or out as frames. */
#include <stdlib.h>
#include <string.h>

#include "wire/state.h"
#include "wire/udp.h"

enum {
    DYNAMIC_PORTS = 0xc000
};

struct packet_copy *packet_copy_create(const struct route *path, const uint8_t *bytes, size_t size)
{
    struct packet_copy *copy = malloc(sizeof(*copy) + size);

    if (copy) {
        *copy = (struct packet_copy){.path = *path, .size = size};
        memcpy(copy->bytes, bytes, size);
    }
    return copy;
}

void packet_copies_free(struct list *copies)
{
    list_for_each_safe (copy, copies, struct packet_copy, link)
        free(copy);
    list_init(copies);
}

void output_seal(struct wire *wire, struct headers *headers, const struct outgoing *packet)
{
    roce_icrc_seal(headers->ip, packet->bytes, packet->size);
    if (packet->bad_bit)
        packet->bytes[(packet->bad_bit - 1) / 8] ^= 1 << (packet->bad_bit - 1) % 8;
    wire->setup.counters->mana[MANA_COUNTER_TX_PACKETS]++;
    capture_packet(&wire->capture, headers, packet->bytes, packet->size);
}

void output_emit(struct wire *wire, const struct route *path, struct outgoing *packets,
                 unsigned count)
{
    bool looped = directory_has_address(wire->setup.directory, path->destination_gid);
    struct route marked = *path;
    struct headers headers;

    if (!looped && wire->udp) {
        udp_send(wire->udp, path, packets, count);
        return;
    }
    if (!looped && !wire->setup.send_frame) {
        wire->setup.counters->extended[EXT_PORT_SEND_ERRORS] += count;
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
        if (!looped)
            wire->setup.send_frame(wire->setup.owner, frame, ARRAY_SIZE(frame));
        else if (!input_queue(wire, &marked, &headers, packet->bytes, packet->size))
            wire->setup.counters->extended[EXT_PORT_SEND_ERRORS]++;
    }
}

void wire_flush(struct wire *wire)
{
    unsigned count = wire->burst.count;

    wire->burst.count = 0;
    wire->burst.size = 0;
    if (count)
        (wire->fault.active ? fault_send : output_emit)(wire, &wire->burst.route,
                                                        wire->burst.packets, count);
}

static void add_packet(struct wire *wire, const struct roce_packet *packet)
{
    if (wire->burst.count == ROCE_BURST_PACKETS)
        wire_flush(wire);
    uint8_t *bytes = wire->burst.bytes + wire->burst.size;
    size_t size = roce_packet_build(packet, bytes);

    wire->burst.packets[wire->burst.count++] = (struct outgoing){.bytes = bytes, .size = size};
    wire->burst.size += size;
}

unsigned wire_send(struct wire *wire, const struct route *route, struct roce_packet *segment)
{
    unsigned count = roce_segment_packets(segment);

    // NOLINTNEXTLINE(*-suspicious-memory-comparison,cert-*): a false difference only ends a burst
    if (memcmp(route, &wire->burst.route, sizeof(*route)) != 0) {
        wire_flush(wire);
        memcpy(&wire->burst.route, route, sizeof(*route));
    }
    for (unsigned i = 1; i < count; i++) {
        struct roce_packet packet = roce_segment_cut(segment, 1);

        add_packet(wire, &packet);
    }
    add_packet(wire, segment);
    return count;
}
