/* The link that loses nothing: real rings, but small ones, whose readers are late or stopped. */
#include "world.h"

enum {
    RING_SIZE = 64 << 10, /* room for two segments */
    MOST_TAKEN = 32,
};

static struct {
    struct ring_control control;
    _Alignas(FRAME_UNIT) uint8_t bytes[RING_SIZE];
} rings[MOST_ENDS];

void rings_open(struct end *end)
{
    /* A new secret voids the stamps of the last schedule. */
    static struct rng secrets;
    uint64_t secret = rng_next(&secrets) | 1;

    for (int side = 0; side < 2; side++, end = end->peer) {
        size_t out = end - world.ends, in = end->peer - world.ends;

        rings[out].control.consumed = 0;
        end->ring = (struct ring_end){
            .size = RING_SIZE,
            .out = {.control = &rings[out].control, .bytes = rings[out].bytes, .secret = secret},
            .in = {.control = &rings[in].control, .bytes = rings[in].bytes, .secret = secret},
        };
    }
}

static void read_later(struct end *reader)
{
    const struct network *network = &world.network;

    if (reader->read_at)
        return;
    reader->read_at = world.now + network->latency;
    if (rng_chance(&world.rng, network->stall))
        reader->read_at += rng_size(&world.rng, network->longest_stall);
}

void rings_send(struct end *from, const struct roce_packet *segment)
{
    ring_send(&from->ring, segment, 0, NULL);
    read_later(from->peer);
}

void rings_signal(struct end *from, enum frame_operation operation, uint32_t number)
{
    struct roce_packet signal = {.operation = operation, .mtu = ROCE_MIN_MTU, .msn = number};

    if (ring_reserve(&from->ring, &signal))
        rings_send(from, &signal);
}

bool rings_are_read(struct end *from)
{
    return ring_consumed(&from->ring) >= from->sent_until;
}

static void take(struct end *end, struct roce_packet *packet)
{
    switch (packet->operation) {
    case FRAME_SKIP:
        break;
    case FRAME_INQUIRY:
        if (!roce_qp_owes(&end->qp))
            rings_signal(end, FRAME_NOTHING_OWED, packet->msn);
        break;
    case FRAME_NOTHING_OWED:
        if (end->on_ring)
            roce_qp_time_out(&end->qp, packet->msn);
        break;
    case FRAME_READY:
        if (end->on_ring && !end->stopped)
            roce_qp_resume(&end->qp);
        break;
    case ROCE_CONGESTION:
        break;
    default:
        world.long_segments += packet->length > packet->mtu;
        roce_qp_receive(&end->qp, packet);
    }
}

void rings_read(struct end *end)
{
    struct end *writer = end->peer;

    for (uint64_t left = rng_between(&world.rng, 1, MOST_TAKEN); left && ring_has_input(&end->ring);
         left--) {
        struct arrived_frame frame;

        require(ring_take(&end->ring, &frame));
        take(end, &frame.packet);
    }
    ring_flush(&end->ring);
    if (ring_has_input(&end->ring))
        read_later(end);
    if (writer->awaits_reader && ring_has_room(&writer->ring)) {
        writer->awaits_reader = false;
        world_schedule(writer);
    }
}
