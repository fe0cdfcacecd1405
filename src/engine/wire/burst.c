/* Lays packets one after another. */
#include "engine/wire/burst.h"

static void add_packet(struct burst *burst, const struct roce_packet *packet)
{
    struct outgoing *added = &burst->packets[burst->count];
    uint8_t *bytes = burst->count++ ? added[-1].bytes + added[-1].size : burst->bytes;

    *added = (struct outgoing){.bytes = bytes, .size = roce_packet_build(packet, bytes)};
}

void burst_add(struct burst *burst, struct roce_packet segment)
{
    while (segment.length > segment.mtu) {
        const struct roce_packet packet = roce_segment_cut(&segment, 1);

        add_packet(burst, &packet);
    }
    add_packet(burst, &segment);
}
