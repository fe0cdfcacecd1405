/* Runs the random programs on one device, and writes what it did to the files RNIC_TRACE.N. */
#include "trace.h"

TEST_FIXTURE(open_ends, destroy_all);

static void disconnect(struct end *end)
{
    struct ibv_srq *srq = end->qp->srq;

    assert_done(destroy(end->qp));
    if (srq)
        assert_done(destroy(srq));
    for (struct ibv_wc wc; ibv_poll_cq(end->send_cq, 1, &wc) > 0;)
        continue;
    for (struct ibv_wc wc; ibv_poll_cq(end->recv_cq, 1, &wc) > 0;)
        continue;
}

/* New queue pairs, and the same memory on every device, whatever the last mistake left behind. */
static void reconnect(const struct program *program)
{
    struct ibv_srq_init_attr srq = {.attr = {QUEUE_DEPTH, SEGMENTS, 0}};
    struct ibv_qp_init_attr requester = qp_shape(&here, program->type);
    struct ibv_qp_init_attr responder = qp_shape(&there, program->type);
    struct rng random = program->random;

    if (here.qp) {
        disconnect(&here);
        disconnect(&there);
    }
    requester.cap.max_inline_data = 64;
    if (program->shared_receives)
        responder.srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &srq));
    here.qp = make_qp(here.pd, &requester);
    there.qp = make_qp(there.pd, &responder);
    connect_ends(program->type);
    rng_fill(&random, here.memory, ARENA);
    rng_fill(&random, there.memory, ARENA);
}

TEST_WITH(a_random_program_is_recorded, PROGRAMS, 3600)
{
    struct program program = program_start(_i);
    FILE *trace = trace_open("RNIC_TRACE", _i, "w");
    bool broken = true;

    path.rnr_retry = 0;
    path.timeout = 20; /* nothing is lost, but an emulated guest can be slow to answer */
    for (long steps = setting("RNIC_TEST_STEPS", 100); steps > 0; steps--) {
        struct step step = step_draw(&program.random, program.type);

        if (broken)
            reconnect(&program);

        struct observation seen = step_perform(&step);

        ck_assert_uint_eq(fwrite(&seen, sizeof(seen), 1, trace), 1);
        assert_done(fflush(trace));
        broken = step.mistake != NONE;
        if (!broken && step.action < REGISTER)
            ck_assert_int_eq(seen.fields[NEXT_STATUS], IBV_WC_SUCCESS);
    }
    assert_done(fclose(trace));
}
