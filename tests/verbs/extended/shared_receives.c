/* Shared receive queues and their events. */
#include <stdlib.h>

#include "fixture/expect.h"

#define SLOT 4000

static struct ibv_srq *srq;
static struct ibv_srq_attr size;

static struct ibv_qp *add_member(struct ibv_pd *pd, enum ibv_qp_type type)
{
    struct ibv_qp_init_attr shape = qp_shape(&there, type);

    shape.srq = srq;
    return make_qp(pd, &shape);
}

static void connect_shared(void)
{
    struct ibv_srq_init_attr init = {.srq_context = &size, .attr = {.max_wr = 16, .max_sge = 2}};

    open_ends();
    srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &init));
    size = init.attr;
    there.qp = add_member(there.pd, IBV_QPT_RC);
    connect_ends(IBV_QPT_RC);
}

TEST_FIXTURE(connect_shared, destroy_all);

static uint8_t *slot_of(uint64_t id)
{
    return there.memory + id % 64 * SLOT;
}

static int try_share(uint64_t id)
{
    struct ibv_sge sge = {(uintptr_t)slot_of(id), SLOT, there.mr->lkey};
    struct ibv_recv_wr request = {.wr_id = id, .sg_list = &sge, .num_sge = 1}, *refused = NULL;
    int error = ibv_post_srq_recv(srq, &request, &refused);

    ck_assert(!error || refused == &request);
    return error;
}

static uint32_t current_limit(void)
{
    struct ibv_srq_attr attr;

    assert_done(ibv_query_srq(srq, &attr));
    ck_assert(attr.max_wr == size.max_wr && attr.max_sge == size.max_sge);
    return attr.srq_limit;
}

TEST(queue_pairs_that_share_receives_each_get_whole_messages_under_their_own_number)
{
    enum {
        QPS = 4,
        ROUNDS = 100
    };
    struct ibv_qp *senders[QPS], *members[QPS];

    for (int i = 0; i < QPS; i++)
        connect_qps(senders[i] = add_qp(&here, IBV_QPT_RC),
                    members[i] = add_member(there.pd, IBV_QPT_RC));
    for (uint64_t first = 0; first < (uint64_t)QPS * ROUNDS; first += QPS) {
        unsigned used = 0;

        for (int i = 0; i < QPS; i++) {
            struct work request = work(IBV_WR_SEND_WITH_IMM, 0, rng_size(&rng, SLOT));

            request.sge.addr += i * PAGE;
            request.wr.imm_data = i;
            assert_done(try_post(senders[i], request));
            assert_done(try_share(first + i));
        }
        for (int i = 0; i < QPS; i++) {
            struct ibv_wc wc = next_completion(there.recv_cq);

            ck_assert(wc.status == IBV_WC_SUCCESS && wc.wr_id - first < QPS);
            ck_assert_uint_eq(wc.qp_num, members[wc.imm_data]->qp_num);
            ck_assert(!memcmp(slot_of(wc.wr_id), here.memory + wc.imm_data * PAGE, wc.byte_len));
            used |= 1U << (wc.wr_id - first);
            expect_sent(0);
        }
        ck_assert_uint_eq(used, (1U << QPS) - 1);
    }
}

TEST(a_full_shared_queue_says_so_until_a_completion_is_polled)
{
    for (uint32_t id = 0; id < size.max_wr; id++)
        assert_done(try_share(id));
    ck_assert_int_eq(try_share(99), ENOMEM);
    succeed(work(IBV_WR_SEND, 1, 8));
    expect_received(0);
    assert_done(try_share(99));
}

TEST(a_member_takes_no_receives_of_its_own)
{
    ck_assert_int_eq(try_receive(there.qp, 1, segment(&there, 0, 8)), EINVAL);
}

TEST(the_limit_fires_once_when_fewer_receives_are_left)
{
    for (int id = 0; id < 6; id++)
        assert_done(try_share(id));
    assert_done(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 4}, IBV_SRQ_LIMIT));
    succeed(work(IBV_WR_SEND, 1, 8));
    succeed(work(IBV_WR_SEND, 1, 8));
    ck_assert_uint_eq(current_limit(), 4);
    ck_assert(!is_readable(there.context->async_fd, 0));

    succeed(work(IBV_WR_SEND, 1, 8));
    ck_assert_ptr_eq(expect_event(there.context, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq, srq);
    ck_assert_uint_eq(current_limit(), 0);
    succeed(work(IBV_WR_SEND, 1, 8));
    let_device_run();
    ck_assert(!is_readable(there.context->async_fd, 0));
}

TEST(a_failed_member_reports_its_last_wqe_and_leaves_the_receives_to_the_others)
{
    assert_done(try_share(1));
    move(there.qp, IBV_QPS_ERR);
    ck_assert_ptr_eq(expect_event(there.context, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp,
                     there.qp);
    expect_empty(there.recv_cq);
    here.qp = NULL;
    there.qp = add_member(there.pd, IBV_QPT_RC);
    connect_ends(IBV_QPT_RC);
    succeed(work(IBV_WR_SEND, 1, 8));
    expect_received(1);
}

TEST(a_message_that_is_too_long_uses_up_one_shared_receive)
{
    assert_done(try_share(1));
    assert_done(try_share(2));
    perform(work(IBV_WR_SEND, 1, SLOT + 1), IBV_WC_REM_INV_REQ_ERR);
    expect(there.recv_cq, 1, IBV_WC_LOC_LEN_ERR);
    let_device_run();
    expect_empty(there.recv_cq);
}

TEST(a_destroyed_members_unpolled_completions_give_their_room_back)
{
    struct ibv_wc wc;

    for (uint32_t id = 0; id < size.max_wr; id++) {
        assert_done(try_share(id));
        succeed(work(IBV_WR_SEND, 1, 8));
    }
    assert_done(destroy(there.qp));
    while (ibv_poll_cq(there.recv_cq, 1, &wc) > 0)
        ck_assert_uint_lt(wc.wr_id, size.max_wr);
    for (uint32_t id = 0; id < size.max_wr; id++)
        assert_done(try_share(id));
}

TEST(shared_receives_belong_to_the_queues_domain_and_not_the_members)
{
    here.qp = NULL;
    there.qp = add_member(make_pd(there.context), IBV_QPT_RC);
    connect_ends(IBV_QPT_RC);
    assert_done(try_share(0));
    succeed(work(IBV_WR_SEND, 1, 100));
    expect_received(0);
    assert_delivered(100);
}

TEST(a_datagram_queue_pair_can_be_a_member)
{
    struct work request = work(IBV_WR_SEND, 1, 100);

    here.qp = NULL;
    there.qp = add_member(there.pd, IBV_QPT_UD);
    connect_ends(IBV_QPT_UD);
    request.wr.wr.ud.ah = make_ah(here.pd);
    request.wr.wr.ud.remote_qpn = there.qp->qp_num;
    request.wr.wr.ud.remote_qkey = QKEY;
    assert_done(try_share(0));
    succeed(request);
    ck_assert_uint_eq(expect_received(0).src_qp, here.qp->qp_num);
    ck_assert_mem_eq(there.memory + sizeof(struct ibv_grh), here.memory, 100);
}

TEST(a_shared_queue_is_busy_with_a_member_and_holds_its_domain)
{
    struct ibv_pd *pd = make_pd(there.context);
    struct ibv_srq_init_attr_ex init = {
        .attr = size, .comp_mask = IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_TYPE, .pd = pd};

    ck_assert_ptr_eq(srq->srq_context, &size);
    ck_assert_int_eq(destroy(srq), EBUSY);
    assert_done(destroy(there.qp));
    assert_done(destroy(srq));
    own(OBJECT_SRQ, ibv_create_srq_ex(there.context, &init));
    ck_assert_int_eq(destroy(pd), EBUSY);
}

TEST(a_shared_queue_can_have_each_limit_and_no_more)
{
    struct ibv_srq_init_attr init = {.attr = {limits.max_srq_wr + 1, 1, 0}};
    struct ibv_srq_attr change = {.max_wr = 64, .srq_limit = size.max_wr + 1};

    assert_refused(ibv_create_srq(there.pd, &init), EINVAL);
    init.attr = (struct ibv_srq_attr){1, limits.max_srq_sge + 1, 0};
    assert_refused(ibv_create_srq(there.pd, &init), EINVAL);
    init.attr = (struct ibv_srq_attr){0, 1, 0};
    assert_refused(ibv_create_srq(there.pd, &init), EINVAL);
    init.attr = (struct ibv_srq_attr){limits.max_srq_wr, limits.max_srq_sge, 0};
    own(OBJECT_SRQ, ibv_create_srq(there.pd, &init));

    ck_assert_int_eq(ibv_modify_srq(srq, &change, IBV_SRQ_LIMIT), EINVAL);
}

static int try_resize(uint32_t max_wr)
{
    struct ibv_srq_attr change = {.max_wr = max_wr};
    int error = ibv_modify_srq(srq, &change, IBV_SRQ_MAX_WR);

    if (!error) {
        ck_assert_uint_ge(change.max_wr, max_wr);
        size.max_wr = change.max_wr;
    }
    current_limit();
    return error;
}

static void expect_in_slot(uint64_t id)
{
    ck_assert_uint_eq(expect_received(id).byte_len, 8);
    ck_assert_mem_eq(slot_of(id), here.memory, 8);
    memset(slot_of(id), 0, 8);
}

TEST(a_queue_that_grows_keeps_its_receives_in_order_and_holds_more)
{
    uint64_t posted = 0, taken = 0;

    ck_assert(limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
    for (uint32_t max_wr = 32; max_wr <= 2048; max_wr *= 4) {
        while (try_share(posted) == 0)
            posted++;
        ck_assert_uint_eq(posted - taken, size.max_wr);
        /* Three are used and not yet polled as it grows. */
        for (int i = 0; i < 3; i++)
            succeed(work(IBV_WR_SEND, 1, 8));
        assert_done(try_resize(max_wr));
        for (int i = 0; i < 3; i++)
            expect_in_slot(taken++);
    }
    while (try_share(posted) == 0)
        posted++;
    ck_assert_uint_eq(posted - taken, size.max_wr);
    while (taken < posted) {
        succeed(work(IBV_WR_SEND, 1, 8));
        expect_in_slot(taken++);
    }
}

TEST(a_queue_shrinks_only_to_what_it_holds_and_to_its_limit)
{
    struct ibv_srq_attr both = {.max_wr = 4, .srq_limit = 2};

    for (int id = 0; id < 3; id++)
        assert_done(try_share(id));
    ck_assert_int_eq(try_resize(2), EINVAL);
    ck_assert_int_eq(try_resize(0), EINVAL);
    ck_assert_int_eq(try_resize(limits.max_srq_wr + 1), EINVAL);
    assert_done(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 8}, IBV_SRQ_LIMIT));
    ck_assert_int_eq(try_resize(4), EINVAL);
    assert_done(ibv_modify_srq(srq, &both, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT));
    size.max_wr = both.max_wr;
    ck_assert_uint_eq(current_limit(), 2);
    assert_done(try_share(3));
    ck_assert_int_eq(try_share(4), ENOMEM);
    for (int id = 0; id < 4; id++) {
        succeed(work(IBV_WR_SEND, 1, 8));
        expect_in_slot(id);
    }
    expect_event(there.context, IBV_EVENT_SRQ_LIMIT_REACHED);
}
