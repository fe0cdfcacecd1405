/* A queue is refused, or has at least the size that was asked, and all of that can be used. */
#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

#define SEGMENTS_TRIED 40

static const uint32_t depths[] = {1, 3, 64, 65, 300};

/* False if the sizes are refused. Otherwise `cap` becomes what was granted. */
static bool try_qp(struct end *end, struct ibv_qp_cap *cap)
{
    struct ibv_qp_init_attr shape = qp_shape(end, IBV_QPT_RC);
    struct ibv_qp_attr attr;

    shape.cap = *cap;
    struct ibv_qp *qp = ibv_create_qp(end->pd, &shape);

    if (!qp) {
        ck_assert_int_eq(errno, EINVAL);
        return false;
    }
    end->qp = own(OBJECT_QP, qp);
    ck_assert_uint_ge(shape.cap.max_send_wr, cap->max_send_wr);
    ck_assert_uint_ge(shape.cap.max_recv_wr, cap->max_recv_wr);
    ck_assert_uint_ge(shape.cap.max_send_sge, cap->max_send_sge);
    ck_assert_uint_ge(shape.cap.max_recv_sge, cap->max_recv_sge);
    ck_assert_uint_ge(shape.cap.max_inline_data, extended ? cap->max_inline_data : 0);
    *cap = shape.cap;
    assert_done(ibv_query_qp(qp, &attr, IBV_QP_CAP, &shape));
    ck_assert_mem_eq(&attr.cap, cap, sizeof(*cap));
    return true;
}

/* One byte for each segment, from the start of the end's memory. */
static struct ibv_sge *bytes_of(const struct end *end, struct ibv_sge list[SEGMENTS_TRIED])
{
    for (size_t i = 0; i < SEGMENTS_TRIED; i++)
        list[i] = segment(end, i, 1);
    return list;
}

/* Connects the ends, making those that are NULL, and clears the responder's memory. */
static void start_afresh(void)
{
    connect_ends(IBV_QPT_RC);
    memset(there.memory, 0, PAGE);
}

TEST(a_send_queue_takes_as_many_segments_as_were_asked_for)
{
    struct ibv_sge list[SEGMENTS_TRIED];

    for (int asked = 1; asked <= SEGMENTS_TRIED; asked++) {
        struct ibv_qp_cap cap = {1, 1, asked, 1, 0};
        struct work request = work(IBV_WR_RDMA_WRITE_WITH_IMM, 1, 1);

        there.qp = NULL;
        if (!try_qp(&here, &cap)) {
            ck_assert_int_gt(asked, limits.max_sge);
            continue;
        }
        start_afresh();
        request.wr.sg_list = bytes_of(&here, list);
        request.wr.num_sge = (int)cap.max_send_sge;
        receive(1, 0);
        succeed(request);
        expect_received(1);
        assert_delivered(cap.max_send_sge);
    }
}

TEST(a_receive_queue_takes_as_many_segments_as_were_asked_for)
{
    struct ibv_sge list[SEGMENTS_TRIED];
    struct ibv_recv_wr request = {.sg_list = bytes_of(&there, list)}, *refused;

    for (int asked = 1; asked <= SEGMENTS_TRIED; asked++) {
        struct ibv_qp_cap cap = {1, 1, 1, asked, 0};

        here.qp = NULL;
        if (!try_qp(&there, &cap)) {
            ck_assert_int_gt(asked, limits.max_sge);
            continue;
        }
        start_afresh();
        request.num_sge = (int)cap.max_recv_sge;
        assert_done(ibv_post_recv(there.qp, &request, &refused));
        succeed(work(IBV_WR_SEND, 1, cap.max_recv_sge));
        expect_received(0);
        assert_delivered(cap.max_recv_sge);
    }
}

TEST(a_send_queue_takes_as_much_inline_data_as_was_asked_for)
{
    for (uint32_t asked = 0; asked <= 1024; asked += asked % 16 ? 15 : 1) {
        struct ibv_qp_cap cap = {1, 1, 1, 1, asked};

        there.qp = NULL;
        if (!try_qp(&here, &cap)) {
            ck_assert_uint_gt(asked, 0);
            continue;
        }
        struct work request = work(IBV_WR_RDMA_WRITE, 1, cap.max_inline_data);

        start_afresh();
        request.wr.send_flags |= IBV_SEND_INLINE;
        succeed(request);
        assert_delivered(cap.max_inline_data);
    }
}

TEST_EACH(queues_hold_as_many_requests_and_completions_as_were_asked_for, depths)
{
    struct ibv_qp_cap cap = {depths[_i], depths[_i], 1, 1, 0};

    here.send_cq = make_cq(here.context, depths[_i], NULL);
    there.recv_cq = make_cq(there.context, depths[_i], NULL);
    ck_assert_int_ge(here.send_cq->cqe, depths[_i]);
    ck_assert(try_qp(&here, &cap) && try_qp(&there, &cap));
    connect_ends(IBV_QPT_RC);
    for (uint32_t id = 0; id < depths[_i]; id++)
        receive(id, 8);
    for (uint32_t id = 0; id < depths[_i]; id++)
        post(work(IBV_WR_SEND, id, 8));
    let_device_run();
    for (uint32_t id = 0; id < depths[_i]; id++) {
        expect_sent(id);
        expect_received(id);
    }
}

TEST(a_shared_receive_queue_takes_as_many_requests_and_segments_as_were_asked_for)
{
    struct ibv_sge list[SEGMENTS_TRIED];
    struct ibv_recv_wr request = {.sg_list = bytes_of(&there, list)}, *refused;

    for (int asked = 1; asked <= SEGMENTS_TRIED; asked++) {
        struct ibv_srq_init_attr init = {.attr = {.max_wr = 5 * asked, .max_sge = asked}};
        struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);

        shape.srq = ibv_create_srq(there.pd, &init);
        if (!shape.srq) {
            ck_assert(!extended || asked > limits.max_srq_sge);
            continue;
        }
        own(OBJECT_SRQ, shape.srq);
        ck_assert_uint_ge(init.attr.max_wr, 5UL * asked);
        ck_assert_uint_ge(init.attr.max_sge, asked);
        there.qp = make_qp(there.pd, &shape);
        here.qp = NULL;
        start_afresh();
        request.num_sge = (int)init.attr.max_sge;
        for (uint32_t i = 0; i < init.attr.max_wr; i++)
            assert_done(ibv_post_srq_recv(shape.srq, &request, &refused));
        succeed(work(IBV_WR_SEND, 1, init.attr.max_sge));
        expect_received(0);
        assert_delivered(init.attr.max_sge);
    }
}
