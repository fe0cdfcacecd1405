/* Builds the simulated world, and moves its clock from one event to the next. */
#include "world.h"

#include <string.h>

enum {
    MOST_TURNS = 1000000, /* at one instant: more is a transport that spins */
};

struct world world;
uint8_t contents[CONTENT_SIZE];

void world_reset(uint64_t seed, unsigned hosts)
{
    if (world.now)
        network_clear();
    else
        rng_fill(&(struct rng){0}, contents, sizeof(contents));
    world.seed = world.rng.state = seed;
    world.now = 1;
    world.host_count = hosts;
    world.end_count = world.sent = world.long_segments = world.refusals = 0;
    world.link_changes = 0;
    agenda_init(&world.agenda);
    world.network = (struct network){.latency = 20 * NS_PER_US, .packet_time = NS_PER_US};
    list_init(&world.network.flights);
    for (struct host *host = world.hosts; host < world.hosts + hosts; host++) {
        host->link_free_at = 0;
        for (unsigned peer = 0; peer < hosts; peer++)
            roce_path_init(&host->paths[peer]);
    }
}

struct end *world_connect(unsigned host, enum roce_service service, uint32_t mtu, uint32_t psn)
{
    struct end *pair = memset(&world.ends[world.end_count], 0, 2 * sizeof(*pair));

    world.end_count += 2;
    for (int side = 0; side < 2; side++) {
        struct end *end = &pair[side];

        end->host = &world.hosts[side ? 0 : host];
        end->peer = &pair[!side];
        end->first_psn = end->next_psn = psn;
        end->violation = ROCE_NO_VIOLATION;
        end->path = &end->host->paths[side ? host : 0];
        agenda_task_init(&end->turn, owner_turn);
        roce_qp_init(&end->qp, service, mtu);
        end->qp.limits = (struct roce_limits){
            .ack_timeout = 14,
            .retries = 7,
            .rnr_retries = 7,
            .rnr_timer = 12,
            .reads_out = ROCE_MAX_READS,
            .reads_in = ROCE_MAX_READS,
        };
        roce_qp_connect(&end->qp, end->peer - world.ends, psn);
        roce_qp_set_path(&end->qp, end->path);
        roce_qp_start(&end->qp, psn);
    }
    rings_open(pair);
    return pair;
}

struct job *world_plan(struct end *end, struct roce_request request)
{
    struct job *job = &end->jobs[end->planned++];

    *job = (struct job){.request = request, .psn = end->next_psn, .original = end->planned_word};
    if (request.operation != ROCE_LOCAL)
        end->next_psn = (job->psn + roce_packet_count(request.length, end->qp.mtu)) & ROCE_PSN_MASK;
    if (request.operation == ROCE_FETCH_ADD)
        end->planned_word += request.operand;
    if (request.operation == ROCE_ATOMIC_WRITE ||
        (request.operation == ROCE_COMPARE_SWAP && request.compare == end->planned_word))
        end->planned_word = request.operand;
    return job;
}

struct job *world_plan_answer(struct job *job, const struct end *end, uint64_t think)
{
    job->post_at = UINT64_MAX;
    job->answers = end->peer->planned;
    job->think = think;
    return job;
}

void world_schedule(struct end *end)
{
    agenda_schedule(&world.agenda, &end->turn);
}

static bool is_due(const struct end *end, struct job *job)
{
    if (job->post_at == UINT64_MAX && end->peer->executed >= job->answers)
        job->post_at = world.now + job->think;
    return job->post_at <= world.now;
}

static uint64_t next_event(void)
{
    uint64_t next = network_next();

    for (const struct end *end = world.ends; end < world.ends + world.end_count; end++) {
        const uint64_t times[] = {end->timer, end->read_at, end->room_at, end->ready_at,
                                  end->change_at};

        for (size_t i = 0; i < ARRAY_SIZE(times); i++)
            next = times[i] ? MIN(next, times[i]) : next;
        if (end->posted < end->planned)
            next = MIN(next, end->jobs[end->posted].post_at);
    }
    return next;
}

/* Whether a time that is set has come. If so it is set no more. */
static bool has_come(uint64_t *time)
{
    if (!*time || *time > world.now)
        return false;
    *time = 0;
    return true;
}

static void step_end(struct end *end)
{
    if (has_come(&end->read_at))
        rings_read(end);
    /* An engine takes what is in its rings before it runs a timer. */
    if (end->timer && end->timer <= world.now && end->read_at)
        end->timer = end->read_at;
    if (has_come(&end->timer))
        roce_qp_expire(&end->qp);
    if (has_come(&end->room_at))
        world_schedule(end);
    if (has_come(&end->ready_at) && end->on_ring && !roce_qp_owes(&end->qp))
        rings_signal(end, FRAME_READY, 0);
    if (has_come(&end->change_at)) {
        end->wants_ring = !end->wants_ring;
        if (--end->changes)
            end->change_at = world.now + rng_size(&world.rng, end->longest_stay);
    }
    while (end->posted < end->planned && is_due(end, &end->jobs[end->posted])) {
        end->posted++;
        world_schedule(end);
    }
}

static void step(void)
{
    network_deliver();
    for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
        step_end(end);
    /* An answer may have come due through an end that was stepped later. */
    for (struct end *end = world.ends; end < world.ends + world.end_count; end++) {
        if (end->posted < end->planned)
            is_due(end, &end->jobs[end->posted]);
    }
    for (unsigned turns = 0; agenda_has_tasks(&world.agenda); turns++) {
        require(turns < MOST_TURNS);
        agenda_run_first(&world.agenda);
    }
}

bool world_run(uint64_t duration)
{
    uint64_t until = world.now + duration;
    uint64_t next;

    step();
    while ((next = next_event()) <= until) {
        /* A process wakes late, and then finds several packets at once. */
        world.now = MAX(world.now, next) + rng_size(&world.rng, world.network.longest_sleep);
        step();
    }
    return next == UINT64_MAX;
}
