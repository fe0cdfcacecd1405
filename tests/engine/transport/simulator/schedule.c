/* Draws one schedule from a seed: its network, queue pairs and work. Then checks how it ended. */
#include "engine/transport/turn.h"
#include "world.h"

enum {
    MOST_PACKETS = 80, /* in a message: more than a turn, and than the first window */
    MOST_PLANNED = 16,
};

static bool chance(unsigned percent)
{
    return rng_chance(&world.rng, percent);
}

static uint64_t between(uint64_t low, uint64_t high)
{
    return rng_between(&world.rng, low, high);
}

static unsigned draw_rate(void)
{
    return chance(50) ? rng_size(&world.rng, 30) : 0;
}

/* Returns whether it upsets any packet. */
static bool draw_network(struct network *network)
{
    network->drop = draw_rate();
    network->duplicate = draw_rate();
    network->reorder = draw_rate();
    network->corrupt = draw_rate();
    network->delay = draw_rate();
    network->full = draw_rate();
    network->stall = draw_rate();
    network->mark_length = chance(30) ? between(1, 32) : 0;
    network->most_mishaps = 6;
    network->latency = rng_size(&world.rng, NS_PER_MS);
    network->longest_delay = rng_size(&world.rng, 20 * NS_PER_MS);
    network->longest_sleep = rng_size(&world.rng, 200 * NS_PER_US);
    network->longest_stall = chance(30) ? 2 * NS_PER_S : rng_size(&world.rng, 10 * NS_PER_MS);
    network->packet_time = 1 + rng_size(&world.rng, 10 * NS_PER_US);
    return network->drop || network->duplicate || network->reorder || network->corrupt ||
           network->delay;
}

/* Often within a byte or so of a whole number of packets. */
static uint32_t draw_length(uint32_t mtu)
{
    uint32_t whole = rng_size(&world.rng, MOST_PACKETS) * mtu;

    return whole + (chance(50) ? between(0, mtu) : (uint32_t[]){0, 1, mtu - 1}[between(0, 2)]);
}

static struct roce_request draw_request(const struct end *end)
{
    static const uint8_t operations[] = {
        ROCE_LOCAL, ROCE_SEND, ROCE_SEND,      ROCE_WRITE,        ROCE_WRITE,        ROCE_READ,
        ROCE_READ,  ROCE_READ, ROCE_FETCH_ADD, ROCE_COMPARE_SWAP, ROCE_ATOMIC_WRITE, ROCE_FLUSH,
    };
    bool reliable = end->qp.service == ROCE_RC;
    struct roce_request request = {
        .operation = operations[between(0, reliable ? sizeof(operations) - 1 : 4)],
        .flags = (chance(10) ? ROCE_FENCE : 0) | (chance(20) ? ROCE_SOLICITED : 0),
        .length = draw_length(end->qp.mtu),
        .immediate = rng_next(&world.rng),
        .rkey = rng_next(&world.rng),
        .address = between(0, CONTENT_SIZE / 8),
    };

    if (request.operation == ROCE_LOCAL) {
        request.length = 0;
    } else if (request.operation == ROCE_FETCH_ADD || request.operation == ROCE_COMPARE_SWAP) {
        request.length = sizeof(uint64_t);
        request.address -= request.address % sizeof(uint64_t);
        request.operand = rng_next(&world.rng);
        request.compare = end->planned_word + chance(30);
    } else if (request.operation >= ROCE_ATOMIC_WRITE) {
        request.address -= request.operation == ROCE_FLUSH ? 0 : request.address % sizeof(uint64_t);
        request.operand = request.operation == ROCE_FLUSH ? between(1, 3) : rng_next(&world.rng);
        request.compare = request.operation == ROCE_FLUSH ? request.length : sizeof(uint64_t);
        request.length = 0;
    } else if (request.operation != ROCE_READ && chance(30)) {
        request.flags |= ROCE_IMMEDIATE;
    } else if (request.operation == ROCE_SEND && reliable && chance(30)) {
        request.flags |= ROCE_INVALIDATE;
    }
    return request;
}

static void draw_work(struct end *end)
{
    uint64_t post_at = 0;

    end->qp.limits.ack_timeout = chance(10) ? 0 : between(14, 18);
    end->qp.limits.rnr_timer = between(1, 16);
    end->qp.limits.reads_out = end->peer->qp.limits.reads_in = 1 << between(0, 4);
    for (unsigned left = between(0, MOST_PLANNED); left; left--) {
        struct job *job = world_plan(end, draw_request(end));

        job->post_at = post_at += chance(20) ? rng_size(&world.rng, 5 * NS_PER_MS) : 0;
        if (end->qp.service == ROCE_RC && chance(10))
            job->receive_delay = rng_size(&world.rng, 2 * NS_PER_MS);
    }
}

/* The two ends take turns, mostly with short messages and soon. */
static void draw_ping_pong(struct end *end)
{
    for (unsigned left = between(1, 2 * MOST_PLANNED); left; left--) {
        struct roce_request request = draw_request(end);

        if (chance(90) || request.operation == ROCE_LOCAL)
            request = (struct roce_request){.operation = ROCE_SEND, .length = between(0, 256)};
        world_plan_answer(world_plan(end, request), end,
                          rng_size(&world.rng, chance(95) ? 100 * NS_PER_US : 5 * NS_PER_MS));
        if (chance(95))
            end = end->peer;
    }
}

/* Packets, a ring, or each in turn. The two ends learn of a change at different times. */
static void draw_links(struct end *end)
{
    bool ring = chance(50), changes = end->qp.service == ROCE_RC && chance(40);

    for (int side = 0; side < 2; side++, end = end->peer) {
        end->wants_ring = ring;
        end->ring.frugal = chance(30);
        if (!changes)
            continue;
        end->changes = between(1, 12);
        end->longest_stay = 1 + rng_size(&world.rng, 20 * NS_PER_MS);
        end->change_at = world.now + rng_size(&world.rng, end->longest_stay);
        /* With no probes, only the timeout makes up for an answer that the network loses. */
        end->qp.limits.ack_timeout = between(14, 18);
    }
}

static void draw_connection(unsigned host)
{
    uint32_t mtu = 256 << (chance(60) ? 0 : between(1, 4));
    uint32_t psn = chance(50) ? ROCE_PSN_MASK - between(0, 200) : between(0, ROCE_PSN_MASK);
    struct end *end = world_connect(host, chance(90) ? ROCE_RC : ROCE_UC, mtu, psn);

    if (end->qp.service == ROCE_RC && chance(20))
        draw_ping_pong(end);
    draw_work(end);
    draw_work(end->peer);
    draw_links(end);
    if (end->qp.service == ROCE_UC || !end->planned || !chance(10))
        return;

    struct job *job = &end->jobs[between(0, end->planned - 1)];
    if (job->post_at == UINT64_MAX) /* the peer would wait for it for ever */
        return;
    job->doom = job->request.operation == ROCE_LOCAL ? DOOM_LOCAL : between(1, DOOM_LOCAL);
    /* A side that is left alone must notice. */
    end->qp.limits.ack_timeout = end->peer->qp.limits.ack_timeout = 14;
}

static void check_outcome(const struct end *end, bool faulty)
{
    static const enum roce_status statuses[] = {
        [DOOM_INVALID] = ROCE_REMOTE_INVALID_REQUEST,
        [DOOM_ACCESS] = ROCE_REMOTE_ACCESS_ERROR,
        [DOOM_OPERATION] = ROCE_REMOTE_OPERATION_ERROR,
        [DOOM_LOCAL] = ROCE_LOCAL_ERROR,
    };
    bool only_rings = end->wants_ring && !end->longest_stay;
    unsigned doomed = 0;

    faulty &= !only_rings;
    while (doomed < end->planned && !end->jobs[doomed].doom)
        doomed++;
    require(end->violation == ROCE_NO_VIOLATION && end->completed <= doomed);
    if (end->status == ROCE_RETRIES_EXCEEDED)
        require(end->peer->stopped && (faulty || doomed == end->planned));
    else if (end->status != ROCE_SUCCESS)
        require(end->completed == doomed && end->status == statuses[end->jobs[doomed].doom]);
    else if (end->stopped)
        require(end->peer->jobs[end->peer->executed].doom);
    else
        require(end->completed == end->planned);

    if (end->qp.service == ROCE_RC && !end->stopped && !end->peer->stopped)
        require(roce_qp_is_idle(&end->qp) && end->word == end->planned_word);
    if (only_rings && !end->stopped && !end->peer->stopped)
        require(end->events[ROCE_EVENT_RETRY] == end->events[ROCE_EVENT_RNR_NAK_RECEIVED]);
    for (unsigned i = 0; end->qp.service == ROCE_UC && !faulty && i < end->planned; i++)
        require(end->jobs[i].placed == end->jobs[i].request.length);
    require(end->path->in_flight == 0 && list_is_empty(&end->path->waiting));
}

void schedule_run(uint64_t seed)
{
    world_reset(seed, 3);
    bool faulty = draw_network(&world.network);

    for (unsigned left = 1 + rng_size(&world.rng, 4); left; left--)
        draw_connection(chance(80) ? 1 : 2);
    require(world_run(3600 * NS_PER_S));
    for (unsigned i = 0; i < world.end_count; i++)
        check_outcome(&world.ends[i], faulty);
}
