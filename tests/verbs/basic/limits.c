/* Each advertised limit can be reached, and one more is refused. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

static const struct {
    size_t field;
    const int *limit;
    uint32_t excess;
} capacities[] = {
    {offsetof(struct ibv_qp_cap, max_send_wr), &limits.max_qp_wr, 1},
    {offsetof(struct ibv_qp_cap, max_recv_wr), &limits.max_qp_wr, 1},
    /* max_sge is the lesser of the two queues' limits, and the send queue's may be higher. */
    {offsetof(struct ibv_qp_cap, max_send_sge), &limits.max_sge, 32},
    {offsetof(struct ibv_qp_cap, max_recv_sge), &limits.max_sge, 1},
};

TEST_EACH(a_queue_pair_can_have_each_limit_and_no_more, capacities)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    uint32_t *field = (uint32_t *)((char *)&shape.cap + capacities[_i].field);
    uint32_t limit = *capacities[_i].limit;

    *field = limit + capacities[_i].excess;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    *field = UINT32_MAX;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    *field = limit;
    here.qp = make_qp(here.pd, &shape);
    ck_assert_uint_ge(*field, limit);
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}

TEST(a_queue_pair_can_have_every_limit_at_once)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

    shape.cap =
        (struct ibv_qp_cap){limits.max_qp_wr, limits.max_qp_wr, limits.max_sge, limits.max_sge, 0};
    here.qp = make_qp(here.pd, &shape);
    path.max_rd_atomic = limits.max_qp_init_rd_atom;
    path.max_dest_rd_atomic = limits.max_qp_rd_atom;
    path.path_mtu = port.active_mtu;
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}

TEST(the_sizes_that_creation_returns_can_be_asked_for)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

    shape.cap = (struct ibv_qp_cap){limits.max_qp_wr - 1, 3, limits.max_sge, 1, 0};
    make_qp(here.pd, &shape);
    make_qp(here.pd, &shape);
}

TEST(a_queue_pair_may_lack_either_queue)
{
    struct ibv_qp_init_attr sender = qp_shape(&here, IBV_QPT_RC);
    struct ibv_qp_init_attr receiver = qp_shape(&there, IBV_QPT_RC);

    sender.cap.max_recv_wr = sender.cap.max_recv_sge = 0;
    receiver.cap.max_send_wr = receiver.cap.max_send_sge = 0;
    here.qp = make_qp(here.pd, &sender);
    there.qp = make_qp(there.pd, &receiver);
    connect_ends(IBV_QPT_RC);
    assert_connection_works();
}

TEST(a_queue_pair_needs_its_own_contexts_cqs_and_a_known_type)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

    shape.send_cq = NULL;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    shape.send_cq = there.send_cq;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    shape = qp_shape(&here, IBV_QPT_RC);
    shape.recv_cq = NULL;
    assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    shape = qp_shape(&here, IBV_QPT_RC);
    shape.cap.max_inline_data = 1 << 20;
    if (extended)
        assert_refused(ibv_create_qp(here.pd, &shape), EINVAL);
    shape = qp_shape(&here, (enum ibv_qp_type)77);
    ck_assert_ptr_null(ibv_create_qp(here.pd, &shape));
}

TEST(a_cq_outside_the_limits_is_refused)
{
    struct ibv_context *context = here.context;

    assert_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
    assert_refused(ibv_create_cq(context, -1, NULL, NULL, 0), EINVAL);
    assert_refused(ibv_create_cq(context, limits.max_cqe + 1, NULL, NULL, 0), EINVAL);
    assert_refused(ibv_create_cq(context, INT_MAX, NULL, NULL, 0), EINVAL);
    assert_refused(ibv_create_cq(context, 1, NULL, NULL, -1), EINVAL);
    assert_refused(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors), EINVAL);
    assert_refused(ibv_create_cq(context, 1, NULL, there.channel, 0), EINVAL);
    own(OBJECT_CQ, ibv_create_cq(context, 1, NULL, here.channel, context->num_comp_vectors - 1));
}

static size_t resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[128];

    ck_assert(file && fgets(line, sizeof(line), file));
    fclose(file);
    return strtoul(strchr(line, ' '), NULL, 10) * PAGE;
}

TEST(very_large_cqs_work_and_take_no_memory_while_unused)
{
    size_t before = resident_bytes();

    ck_assert_int_ge(limits.max_cqe, 262144);
    here.send_cq = make_cq(here.context, 262144, NULL);
    there.recv_cq = make_cq(there.context, limits.max_cqe, NULL);
    ck_assert_int_ge(there.recv_cq->cqe, limits.max_cqe);
    connect_ends(IBV_QPT_RC);
    assert_connection_works();

    /* The smaller queue alone has 16 MiB of entries. */
    ck_assert_uint_lt(resident_bytes(), before + (4 << 20));
}

TEST(a_message_longer_than_the_port_allows_never_succeeds)
{
    struct ibv_sge list[] = {segment(&here, 0, port.max_msg_sz), segment(&here, 0, 1)};
    struct work request = work(IBV_WR_RDMA_WRITE, 1, 1);

    connect_ends(IBV_QPT_RC);
    request.wr.sg_list = list;
    request.wr.num_sge = 2;
    if (try_post(here.qp, request) == 0)
        ck_assert_int_ne(next_completion(here.send_cq).status, IBV_WC_SUCCESS);
    assert_delivered(0);
}
