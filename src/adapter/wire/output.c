/* Seals packets and sends them on: back to this adapter, to a socket, or out as frames. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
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

void output_emit(struct wire *wire, const struct route *path, struct outgoing *packets,
                 unsigned count)
{
    bool to_group =
        !wire->udp && gid_is_group(path->destination_gid); /* else the kernel loops it */
    bool looped = to_group || directory_has_address(wire->setup.directory, path->destination_gid);
    struct route marked = *path;
    struct headers headers;

    if (!looped && wire->udp) {
        if (directory_has_address(wire->setup.directory, path->source_gid))
            udp_send(&wire->udp->sender, path, packets, count, clock_now_ns());
        else
            wire->setup.counters->extended[EXT_PORT_SEND_ERRORS] += count;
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
        outgoing_seal(packet, &headers);
        wire->setup.counters->mana[MANA_COUNTER_TX_PACKETS]++;
        capture_packet(&wire->capture, &headers, packet->bytes, packet->size);
        if (!looped || (to_group && wire->setup.send_frame))
            wire->setup.send_frame(wire->setup.owner, frame, ARRAY_SIZE(frame));
        if (looped && !input_queue(wire, &marked, &headers, packet->bytes, packet->size))
            wire->setup.counters->extended[EXT_PORT_SEND_ERRORS]++;
    }
}

void wire_flush(struct wire *wire)
{
    unsigned count = wire->burst.count;

    wire->burst.count = 0;

    if (count)
        (wire->fault.active ? fault_send : output_emit)(wire, &wire->route, wire->burst.packets,
                                                        count);
}

unsigned wire_send(struct wire *wire, const struct route *route, const struct roce_packet *segment)
{
    struct route marked;

    memcpy(&marked, route, sizeof(marked));
    marked.traffic_class = (route->traffic_class & ~ROCE_ECN_MASK) | segment->ecn;
    // NOLINTNEXTLINE(*-suspicious-memory-comparison,cert-*): a false difference only ends a burst
    if (memcmp(&marked, &wire->route, sizeof(marked)) != 0 ||
        !burst_has_room(&wire->burst, segment)) {
        wire_flush(wire);
        memcpy(&wire->route, &marked, sizeof(marked));
    }
    burst_add(&wire->burst, *segment);
    return roce_segment_packets(segment);
}
