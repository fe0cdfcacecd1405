/* Programs that act at random, on a network that loses, repeats and reorders. */
#include <stdlib.h>

#include "network.h"

#define STEPS 300
#define STARTS 30

static unsigned established;

static uint32_t new_qpn(void)
{
    static uint32_t last;

    return ++last % 0xffffff + 1;
}

/* Calls that the state does not allow are made too, and have to be harmless. */
static void act(struct end *end)
{
    uint64_t choice = rng_below(&network.rng, 20);

    if (!end->connection)
        return;
    if (choice < 15)
        accept_with(end, new_qpn());
    else if (choice == 15)
        cm_reject(end->connection, &(struct cm_message){0});
    else if (choice < 18)
        cm_disconnect(end->connection);
    else if (choice == 18)
        release(end);
    else if (end->connection->state != CM_REP_SENT)
        ck_assert_int_lt(cm_establish(end->connection), 0);
}

static void answer_all(struct node *node)
{
    for (size_t i = 0; i < node->end_count; i++) {
        struct end *end = &node->ends[i];

        if (end->connection && end->connection->state == CM_DREQ_RECEIVED)
            cm_disconnect(end->connection);
        else if (end->connection)
            accept_with(end, new_qpn());
    }
}

static void check_notices(const struct end *end)
{
    const unsigned *count = end->notices;
    unsigned disconnects = count[CM_NOTICE_DISCONNECTED] + count[CM_NOTICE_DISCONNECT_TIMED_OUT];
    unsigned endings = disconnects + count[CM_NOTICE_REJECTED] + count[CM_NOTICE_UNREACHABLE] +
                       count[CM_NOTICE_SIDR_ANSWER];

    if (endings > 1 || count[CM_NOTICE_REPLY] + count[CM_NOTICE_ESTABLISHED] > 1 ||
        count[CM_NOTICE_TIME_WAIT_OVER] > disconnects)
        ck_abort_msg("an owner was told something twice, or out of turn");
}

static void check_partner(const struct cm_connection *here, const struct node *peer)
{
    const struct cm_connection *there = map_get(&peer->agent.by_id, here->remote_id);

    if (!there || there->state != CM_ESTABLISHED || there->remote_id != here->local_id)
        ck_abort_msg("a connection is half open");
    else if (there->local.qpn != here->remote.qpn || there->local.psn != here->remote.psn)
        ck_abort_msg("the two ends disagree");
    established++;
}

static void check_settled(const struct node *node, const struct node *peer)
{
    for (size_t i = 0; i < node->end_count; i++) {
        const struct cm_connection *connection = node->ends[i].connection;

        check_notices(&node->ends[i]);
        if (connection && connection->state == CM_ESTABLISHED)
            check_partner(connection, peer);
        else if (connection && connection->state != CM_CLOSED)
            ck_abort_msg("a connection is stuck in %s", cm_state_name(connection->state));
    }
}

static void run_schedule(uint64_t seed)
{
    struct rng *rng = &network.rng;

    network_open();
    rng->state = seed;
    network.loss_percent = rng_below(rng, 21);
    network.duplicate_percent = rng_below(rng, 31);
    network.delay_max_ns = rng_size(rng, 400) * MS;
    for (unsigned step = 0; step < STEPS; step++) {
        struct node *node = rng_chance(rng, 50) ? &network.a : &network.b;

        if (step % (STEPS / STARTS) == 0)
            start(node, rng_chance(rng, 85) ? CM_REQ : CM_SIDR_REQ, new_qpn());
        else if (node->end_count)
            act(&node->ends[node->end_count - 1 - rng_size(rng, node->end_count - 1)]);
        run_for(rng_size(rng, 2000) * MS);
    }
    for (unsigned second = 0; second < 200; second++) {
        answer_all(&network.a);
        answer_all(&network.b);
        run_for(1000 * MS);
    }
    check_settled(&network.a, &network.b);
    check_settled(&network.b, &network.a);
    network_close();
}

TEST_WITH(both_ends_agree_and_nothing_is_left, 1, 3600)
{
    const char *asked = getenv("RNIC_TEST_SCHEDULES");
    uint64_t schedules = asked ? strtoull(asked, NULL, 10) : 300;

    for (uint64_t i = 0; i < schedules; i++)
        run_schedule(test_seed() << 32 | i);
    ck_assert_uint_gt(established, schedules);
}
