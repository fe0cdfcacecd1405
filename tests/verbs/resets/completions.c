/* When a device is reset or its adapter dies, finished work stays so and the rest flushes once. */
#include <stdlib.h>

#include "fixture/expect.h"

#define CQ_SIZE 64
#define FINISHED 3
#define POSTED 6

static const char *const endings[] = {
    "rnicctl dev reset rnic0 >/dev/null",
    "pid=$(rnicctl -j dev show | jq -e '.[0].adapter_pid') && kill -KILL \"$pid\"",
};

/* Completions before the end: none, up to the ring's edge, and on later laps of its owner bits. */
static const int warm_ups[] = {0, CQ_SIZE - 1, 2 * CQ_SIZE - 1, 7 * CQ_SIZE + 5, 14 * CQ_SIZE + 5};

#define ROUNDS (2 * sizeof(warm_ups) / sizeof(warm_ups[0]))

static bool device_opens(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ibv_context *context = list && *list ? ibv_open_device(*list) : NULL;

    if (list)
        ibv_free_device_list(list);
    return context && !ibv_close_device(context);
}

static void setup(void)
{
    if (!getenv("RNIC_TEST_MODE"))
        test_skip("it resets the device, so it needs the daemon that on-device starts for it");
    wait_for(device_opens());
    open_ends();
    here.send_cq = make_cq(here.context, CQ_SIZE, here.channel);
    there.recv_cq = make_cq(there.context, CQ_SIZE, there.channel);
}

TEST_FIXTURE(setup, destroy_all);

/* Returns when the daemon has released all that it had, which it does before it starts again. */
static void end_device(int round)
{
    let_device_run();
    assert_done(system(endings[round % 2])); // NOLINT(cert-env33-c): a fixed command
    expect_event(here.context, IBV_EVENT_DEVICE_FATAL);
    expect_event(there.context, IBV_EVENT_DEVICE_FATAL);
    wait_for(device_opens());
}

static void expect_nothing_more(const struct end *end)
{
    expect_empty(end->send_cq);
    expect_empty(end->recv_cq);
    ck_assert(!is_readable(end->context->async_fd, 0));
}

static void warm_up(int count)
{
    for (int id = 0; id < count; id++) {
        receive(id, 8);
        succeed(work(IBV_WR_SEND, id, 8));
        expect_received(id);
    }
}

TEST_WITH(finished_receives_keep_their_data_and_the_rest_are_flushed, ROUNDS, TEST_DEFAULT_SECONDS)
{
    connect_ends(IBV_QPT_RC);
    warm_up(warm_ups[_i / 2]);
    for (int id = 0; id < POSTED; id++)
        receive(id, PAGE);
    for (int id = 0; id < FINISHED; id++)
        succeed(work(IBV_WR_SEND, id, 16 + id));
    end_device(_i);
    receive(POSTED, PAGE);
    for (int id = 0; id < FINISHED; id++)
        ck_assert_uint_eq(expect_received(id).byte_len, 16 + id);
    for (int id = FINISHED; id <= POSTED; id++)
        expect(there.recv_cq, id, IBV_WC_WR_FLUSH_ERR);
    assert_delivered(16 + FINISHED - 1);
    expect_nothing_more(&there);
}

TEST_WITH(finished_sends_succeed_and_the_rest_are_flushed, ROUNDS, TEST_DEFAULT_SECONDS)
{
    /* MANA reports on a queue pair's sends again only once its last report has been polled. */
    int finished = extended ? FINISHED : 1;

    connect_ends(IBV_QPT_RC);
    warm_up(warm_ups[_i / 2]);
    for (int id = 0; id < POSTED; id++)
        post(work(id < finished ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, id, 16));
    end_device(_i);
    post(work(IBV_WR_SEND, POSTED, 16));
    for (int id = 0; id <= POSTED; id++)
        expect(here.send_cq, id, id < finished ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR);
    expect_nothing_more(&here);
}

TEST_WITH(an_armed_cq_raises_one_event_for_the_flush, ROUNDS, TEST_DEFAULT_SECONDS)
{
    struct ibv_cq *cq;
    void *cq_context;

    connect_ends(IBV_QPT_RC);
    for (int i = 0; i < warm_ups[_i / 2]; i++) {
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        warm_up(1);
        expect_notice(there.recv_cq);
    }
    receive(1, 8);
    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    end_device(_i);
    expect_notice(there.recv_cq);
    expect(there.recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
    ck_assert(ibv_get_cq_event(there.channel, &cq, &cq_context) == -1 && errno == EIO);
    expect_nothing_more(&there);
}

TEST_WITH(an_event_from_before_the_end_is_still_delivered, 2, TEST_DEFAULT_SECONDS)
{
    connect_ends(IBV_QPT_RC);
    receive(1, 8);
    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    succeed(work(IBV_WR_SEND, 1, 8));
    end_device(_i);
    expect_notice(there.recv_cq);
    expect_received(1);
    expect_nothing_more(&there);
}

static void share(struct ibv_srq *srq, uint64_t id)
{
    struct ibv_sge sge = segment(&there, 0, PAGE);
    struct ibv_recv_wr request = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *refused;

    assert_done(ibv_post_srq_recv(srq, &request, &refused));
}

TEST_WITH(a_finished_shared_receive_is_not_flushed_by_another_cq, ROUNDS, TEST_DEFAULT_SECONDS)
{
    struct ibv_srq_init_attr init = {.attr = {.max_wr = POSTED, .max_sge = 1}};
    struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);
    unsigned flushed = 0;

    if (!extended) {
        assert_refused(ibv_create_srq(there.pd, &init), EOPNOTSUPP);
        return;
    }
    shape.srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &init));
    there.qp = make_qp(there.pd, &shape);
    connect_ends(IBV_QPT_RC);
    shape.recv_cq = make_cq(there.context, CQ_SIZE, there.channel);
    raise_to(make_qp(there.pd, &shape), IBV_QPS_RTS, NO_SUCH_QP);
    for (int id = 0; id < warm_ups[_i / 2]; id++) {
        share(shape.srq, id);
        succeed(work(IBV_WR_SEND, id, 8));
        expect_received(id);
    }
    for (int id = 0; id < POSTED; id++)
        share(shape.srq, id);
    for (int id = 0; id < FINISHED; id++)
        succeed(work(IBV_WR_SEND, id, 16));
    assert_done(ibv_req_notify_cq(shape.recv_cq, 0));
    end_device(_i);
    expect_notice(shape.recv_cq);
    for (int i = FINISHED; i < POSTED; i++) {
        struct ibv_wc wc = next_completion(shape.recv_cq);

        ck_assert_int_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
        flushed |= 1U << wc.wr_id;
    }
    ck_assert_uint_eq(flushed, (1U << POSTED) - (1U << FINISHED));
    expect_empty(shape.recv_cq);
    for (int id = 0; id < FINISHED; id++)
        ck_assert_uint_eq(expect_received(id).byte_len, 16);
    expect_nothing_more(&there);
}
