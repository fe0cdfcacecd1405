/* Runs the same random programs on the device under test and on a reference, step by step. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rulings.h"

#define NAME(constant) [constant] = #constant
static const char *const action_names[ACTION_COUNT] = {
    NAME(SEND),      NAME(SEND_IMM),     NAME(WRITE),    NAME(WRITE_IMM), NAME(READ),
    NAME(FETCH_ADD), NAME(COMPARE_SWAP), NAME(SEND_INV), NAME(REGISTER),  NAME(MODIFY),
};
static const char *const mistake_names[MISTAKE_COUNT] = {
    NAME(NONE),       NAME(LOCAL_KEY),         NAME(LOCAL_DOMAIN),    NAME(LOCAL_RANGE),
    NAME(REMOTE_KEY), NAME(REMOTE_DOMAIN),     NAME(REMOTE_RANGE),    NAME(REMOTE_RIGHTS),
    NAME(MISALIGNED), NAME(NO_RECEIVE),        NAME(SHORT_RECEIVE),   NAME(RECEIVE_KEY),
    NAME(WRONG_QKEY), NAME(TOO_MANY_SEGMENTS), NAME(WRONG_TRANSPORT),
};
static const char *const field_names[FIELD_COUNT] = {
    NAME(RESULT),          NAME(SEND_STATUS),      NAME(SEND_OPCODE),
    NAME(NEXT_STATUS),     NAME(RECEIVE_STATUS),   NAME(RECEIVE_OPCODE),
    NAME(RECEIVE_LENGTH),  NAME(RECEIVE_FLAGS),    NAME(RECEIVE_IMMEDIATE),
    NAME(REQUESTER_STATE), NAME(RESPONDER_STATE),  NAME(REQUESTER_EVENT),
    NAME(RESPONDER_EVENT), NAME(REQUESTER_MEMORY), NAME(RESPONDER_MEMORY),
};

/* A device's part of the fixture's variables, which are switched between the two. */
struct world {
    struct end here, there;
    struct ibv_qp_attr path;
};

static const struct connection {
    const char *name;
    enum ibv_qp_type type;
    bool shared_receives;
} connections[] = {
    {"RC", IBV_QPT_RC, false},
    {"RC with an SRQ", IBV_QPT_RC, true},
    {"UC", IBV_QPT_UC, false},
    {"UD", IBV_QPT_UD, false},
};

TEST_FIXTURE(NULL, destroy_all);

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value ? value : otherwise;
}

static struct world open_world(const char *device, const char *gid_index)
{
    assert_done(setenv("RNIC_TEST_DEVICE", device, 1));
    assert_done(setenv("RNIC_TEST_GID", gid_index, 1));
    open_ends();
    path.rnr_retry = 0;
    return (struct world){here, there, path};
}

static void enter(const struct world *world)
{
    here = world->here;
    there = world->there;
    path = world->path;
}

static void disconnect(struct end *end)
{
    struct ibv_srq *srq = end->qp->srq;

    assert_done(destroy(end->qp));
    if (srq)
        assert_done(destroy(srq));
    assert_done(destroy(end->send_cq));
    assert_done(destroy(end->recv_cq));
    end->send_cq = make_cq(end->context, 64, NULL);
    end->recv_cq = make_cq(end->context, 64, NULL);
}

/* New queues and the same memory on both devices, whatever the last mistake left behind. */
static void reconnect(struct world *world, const struct connection *connection, struct rng random)
{
    struct ibv_srq_init_attr srq = {.attr = {QUEUE_DEPTH, SEGMENTS, 0}};

    enter(world);
    if (here.qp) {
        disconnect(&here);
        disconnect(&there);
    }

    struct ibv_qp_init_attr requester = qp_shape(&here, connection->type);
    struct ibv_qp_init_attr responder = qp_shape(&there, connection->type);

    requester.cap.max_inline_data = 64;
    if (connection->shared_receives)
        responder.srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &srq));
    here.qp = make_qp(here.pd, &requester);
    there.qp = make_qp(there.pd, &responder);
    connect_ends(connection->type);
    rng_fill(&random, here.memory, ARENA);
    rng_fill(&random, there.memory, ARENA);
    *world = (struct world){here, there, path};
}

/* Prints each ruling the first time that it is used. */
static void cite(const char *ruling)
{
    static const char *cited[64];
    size_t i = 0;

    while (i < 63 && cited[i] && cited[i] != ruling)
        i++;
    if (cited[i] != ruling)
        fprintf(stderr, "# differs from the reference, rightly: %s\n", cited[i] = ruling);
}

/* Returns how many fields differ with no ruling. */
static int compare(const struct connection *connection, const struct step *step,
                   const struct observation *ours, const struct observation *theirs)
{
    bool rulings_apply = !strncmp(setting("RNIC_REFERENCE_DEVICE", "rxe0"), "rxe", 3);
    int unexplained = 0;

    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (ours->fields[field] == theirs->fields[field])
            continue;

        const char *ruling = rulings_apply ? find_ruling(step, field, ours->fields[field]) : NULL;

        if (ruling) {
            cite(ruling);
            continue;
        }
        unexplained++;
        fprintf(stderr,
                "# %s, %s, mistake %s: %s is %" PRId64 ", and %" PRId64 " on the reference "
                "(length %u, flags %#x, window %d, state %d to %d, mask %#x)\n",
                connection->name, action_names[step->action], mistake_names[step->mistake],
                field_names[field], ours->fields[field], theirs->fields[field], step->length,
                step->flags, step->through_window, step->from, step->to, step->mask);
    }
    return unexplained;
}

TEST_WITH(random_programs_have_the_same_effects, sizeof(connections) / sizeof(connections[0]), 3600)
{
    const struct connection *connection = &connections[_i];
    struct world worlds[2];
    struct rng random = {test_seed() << 8 | _i};
    long steps = strtol(setting("RNIC_TEST_STEPS", "100"), NULL, 10);
    bool broken = true;
    int unexplained = 0;

    worlds[0] = open_world("rnic0", "0");
    worlds[1] =
        open_world(setting("RNIC_REFERENCE_DEVICE", "rxe0"), setting("RNIC_REFERENCE_GID", "1"));
    ck_assert_int_gt(steps, 0);
    while (steps--) {
        struct step step = step_draw(&random, connection->type);
        struct observation seen[2];

        for (int i = 0; i < 2; i++) {
            if (broken)
                reconnect(&worlds[i], connection, random);
            enter(&worlds[i]);
            seen[i] = step_perform(&step);
        }
        unexplained += compare(connection, &step, &seen[0], &seen[1]);
        broken = step.mistake != NONE;
        if (!broken && step.action < REGISTER)
            ck_assert_int_eq(seen[0].fields[NEXT_STATUS], IBV_WC_SUCCESS);
    }
    ck_assert_msg(!unexplained, "%d differences that no rule explains", unexplained);
}
