/* The simulated network: real packets with real ICRCs, a queue before each host, and faults. */
#include <stdlib.h>
#include <string.h>

#include "engine/wire/codec.h"
#include "engine/wire/icrc.h"
#include "world.h"

enum {
    VARIANT_BYTE = 4, /* of the base header: the ICRC leaves it out */
};

struct flight {
    struct list link;
    uint64_t due;
    struct end *to;
    uint8_t ecn;
    size_t size;
    uint8_t bytes[];
};

static const uint8_t headers[ROCE_IPV6_HEADERS] = {0x60};

static struct flight *launch(struct end *to, const uint8_t *bytes, size_t size, uint64_t due)
{
    struct flight *flight = malloc(sizeof(*flight) + size);
    struct list *flights = &world.network.flights;
    struct list *before = flights;

    if (!flight)
        abort();
    *flight = (struct flight){.due = due, .to = to, .size = size};
    memcpy(flight->bytes, bytes, size);
    while (before->prev != flights && container_of(before->prev, struct flight, link)->due > due)
        before = before->prev;
    list_append(before, &flight->link);
    return flight;
}

/* A connection's mishaps are counted at its first end. */
static bool befalls(struct end *from, unsigned percent)
{
    struct end *first = MIN(from, from->peer);

    if (!percent || first->mishaps >= world.network.most_mishaps ||
        !rng_chance(&world.rng, percent))
        return false;
    first->mishaps++;
    return true;
}

static void corrupt(struct flight *flight)
{
    size_t byte = rng_below(&world.rng, flight->size - 1);

    flight->bytes[byte + (byte >= VARIANT_BYTE)] ^= 1 << rng_below(&world.rng, 8);
}

static void send_packet(struct end *from, const struct roce_packet *packet)
{
    uint8_t bytes[ROCE_MAX_PACKET];
    size_t size = roce_packet_build(packet, bytes);
    const struct network *network = &world.network;
    struct host *host = from->peer->host;
    uint64_t start = MAX(world.now, host->link_free_at);

    if (world.sent++ < LOGGED_PACKETS)
        require(roce_packet_parse(&world.log[world.sent - 1], bytes, size) == 0);
    if (network->cut || befalls(from, network->drop) ||
        (network->queue_length && start - world.now > network->queue_length * network->packet_time))
        return;

    host->link_free_at = start + network->packet_time;
    uint64_t due = host->link_free_at + network->latency;
    roce_icrc_seal(headers, bytes, size);
    if (rng_chance(&world.rng, network->duplicate))
        launch(from->peer, bytes, size, due + rng_size(&world.rng, network->longest_delay));
    if (befalls(from, network->reorder))
        due += rng_between(&world.rng, 1, 8) * network->packet_time;
    else if (befalls(from, network->delay))
        due += rng_size(&world.rng, network->longest_delay);

    struct flight *flight = launch(from->peer, bytes, size, due);
    flight->ecn = packet->ecn && network->mark_length &&
                          start - world.now > network->mark_length * network->packet_time
                      ? ROCE_ECN_CONGESTED
                      : packet->ecn;
    if (befalls(from, network->corrupt))
        corrupt(flight);
}

void network_send(struct end *from, struct roce_packet segment)
{
    segment.ecn = roce_path_ecn(&from->qp);
    while (segment.length > segment.mtu) {
        const struct roce_packet first = roce_segment_cut(&segment, 1);

        send_packet(from, &first);
    }
    send_packet(from, &segment);
}

void network_inject(struct end *to, struct roce_packet packet, uint64_t offset)
{
    uint8_t bytes[ROCE_MAX_PACKET];
    bool unknown = packet.operation == ROCE_UNKNOWN;

    packet.qpn = to - world.ends;
    packet.service = to->qp.service;
    packet.mtu = ROCE_MAX_MTU;
    packet.payload = contents + offset;
    if (unknown)
        packet.operation = ROCE_SEND;
    size_t size = roce_packet_build(&packet, bytes);
    if (unknown)
        bytes[0] = packet.opcode;
    roce_icrc_seal(headers, bytes, size);
    launch(to, bytes, size, world.now);
}

uint64_t network_next(void)
{
    const struct flight *first = list_first(&world.network.flights, struct flight, link);

    return first ? first->due : UINT64_MAX;
}

void network_deliver(void)
{
    list_for_each_safe (flight, &world.network.flights, struct flight, link) {
        struct roce_packet packet;

        if (flight->due > world.now)
            break;
        list_remove(&flight->link);
        if (roce_packet_parse(&packet, flight->bytes, flight->size) == 0 &&
            roce_icrc_check(headers, flight->bytes, flight->size)) {
            require(&world.ends[packet.qpn] == flight->to);
            packet.ecn = world.network.ignores_marks ? ROCE_ECN_NONE : flight->ecn;
            roce_qp_receive_packets(&flight->to->qp, &packet);
        }
        free(flight);
    }
}

void network_clear(void)
{
    list_for_each_safe (flight, &world.network.flights, struct flight, link)
        free(flight);
    list_init(&world.network.flights);
}
