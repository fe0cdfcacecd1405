/* Keys, ranges, rights and protection domains are enforced on both sides. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

/* Three packets, so that a check of the first alone is not enough. */
#define LENGTH 2500

enum fault {
    WRONG_KEY,
    OTHER_DOMAIN,
    OTHER_CONTEXT,
    STARTS_EARLY,
    ENDS_LATE,
    WRAPS,
    NO_RIGHT
};

struct trial {
    enum ibv_wr_opcode opcode;
    enum fault fault;
};

#define RANGE_AND_KEY_FAULTS(opcode)                                                               \
    {opcode, WRONG_KEY}, {opcode, OTHER_DOMAIN}, {opcode, OTHER_CONTEXT}, {opcode, STARTS_EARLY},  \
        {opcode, ENDS_LATE},                                                                       \
    {                                                                                              \
        opcode, WRAPS                                                                              \
    }

/* A segment of the end's memory with one thing wrong. Its key is a remote one if `remote`. */
static struct ibv_sge faulty_segment(const struct end *end, struct trial trial, bool remote)
{
    uint8_t *start = end->memory + PAGE;
    struct ibv_pd *pd = end->pd;
    unsigned access = READ_WRITE;

    if (trial.fault == OTHER_DOMAIN)
        pd = make_pd(end->context);
    if (trial.fault == OTHER_CONTEXT)
        pd = end == &here ? there.pd : here.pd;
    if (trial.fault == NO_RIGHT && !remote)
        access = IBV_ACCESS_REMOTE_READ;
    else if (trial.fault == NO_RIGHT)
        access &=
            trial.opcode == IBV_WR_RDMA_READ ? ~IBV_ACCESS_REMOTE_READ : ~IBV_ACCESS_REMOTE_WRITE;

    struct ibv_mr *mr = make_mr(pd, start, LENGTH, access);
    struct ibv_sge sge = {(uintptr_t)start, LENGTH, remote ? mr->rkey : mr->lkey};

    sge.lkey ^= trial.fault == WRONG_KEY ? 0x55 : 0;
    sge.addr += (trial.fault == ENDS_LATE) - (trial.fault == STARTS_EARLY);
    if (trial.fault == WRAPS)
        sge.addr = UINT64_MAX - 10;
    return sge;
}

static const struct trial local_faults[] = {
    RANGE_AND_KEY_FAULTS(IBV_WR_SEND),
    RANGE_AND_KEY_FAULTS(IBV_WR_RDMA_WRITE),
    RANGE_AND_KEY_FAULTS(IBV_WR_RDMA_READ),
    {IBV_WR_RDMA_READ, NO_RIGHT},
};

TEST_EACH(a_bad_local_segment_is_a_local_protection_error, local_faults)
{
    struct work request = work(local_faults[_i].opcode, 1, LENGTH);
    const uint8_t *start = here.memory + PAGE;
    uint8_t outside[] = {start[-1], start[LENGTH]};

    receive(1, LENGTH);
    request.sge = faulty_segment(&here, local_faults[_i], false);
    ck_assert_uint_eq(perform(request, IBV_WC_LOC_PROT_ERR).qp_num, here.qp->qp_num);
    ck_assert_int_eq(state_of(here.qp), IBV_QPS_ERR);
    ck_assert(start[-1] == outside[0] && start[LENGTH] == outside[1]);
    expect_empty(there.recv_cq);
}

static const struct trial remote_faults[] = {
    RANGE_AND_KEY_FAULTS(IBV_WR_RDMA_WRITE), RANGE_AND_KEY_FAULTS(IBV_WR_RDMA_READ),
    {IBV_WR_RDMA_WRITE, NO_RIGHT},           {IBV_WR_RDMA_READ, NO_RIGHT},
    {IBV_WR_RDMA_WRITE_WITH_IMM, WRONG_KEY}, {IBV_WR_RDMA_WRITE_WITH_IMM, ENDS_LATE},
};

TEST_EACH(a_bad_remote_range_is_a_remote_access_error_and_moves_nothing, remote_faults)
{
    struct ibv_sge target = faulty_segment(&there, remote_faults[_i], true);
    uint8_t before[LENGTH];

    memcpy(before, here.memory, LENGTH);
    receive(1, 0);
    perform(keyed_work(remote_faults[_i].opcode, target.addr, target.lkey, LENGTH),
            IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
    ck_assert(!memcmp(before, here.memory, LENGTH));
    ck_assert_int_eq(state_of(here.qp), IBV_QPS_ERR);
    ck_assert_int_ne(next_completion(there.recv_cq).status, IBV_WC_SUCCESS);
    wait_for(state_of(there.qp) == IBV_QPS_ERR);
}

static const struct trial immediate_faults[] = {
    RANGE_AND_KEY_FAULTS(IBV_WR_RDMA_WRITE_WITH_IMM),
    {IBV_WR_RDMA_WRITE_WITH_IMM, NO_RIGHT},
};

/* One packet long, since a responder learns of the immediate only from the last. */
TEST_EACH(a_write_with_immediate_to_a_bad_range_fails_its_own_receive, immediate_faults)
{
    const size_t length = 100;
    struct ibv_sge target = faulty_segment(&there, immediate_faults[_i], true);
    struct work requests[] = {
        work(IBV_WR_RDMA_WRITE_WITH_IMM, 1, 8),
        keyed_work(IBV_WR_RDMA_WRITE_WITH_IMM, target.addr, target.lkey, length),
    };
    struct ibv_send_wr *refused;

    if (immediate_faults[_i].fault == ENDS_LATE)
        requests[1].wr.wr.rdma.remote_addr += LENGTH - length;
    for (int id = 1; id <= 3; id++)
        receive(id, 0);
    assert_done(ibv_post_send(here.qp, chain(requests, 2), &refused));
    expect_sent(1);
    expect(here.send_cq, 0, IBV_WC_REM_ACCESS_ERR);
    expect_received(1);
    expect(there.recv_cq, 2, IBV_WC_LOC_ACCESS_ERR);
    expect(there.recv_cq, 3, IBV_WC_WR_FLUSH_ERR);
    assert_delivered(8);
    ck_assert(!is_readable(there.context->async_fd, 0));
}

TEST(a_write_with_immediate_to_a_bad_range_is_an_event_if_no_receive_is_posted)
{
    perform(keyed_work(IBV_WR_RDMA_WRITE_WITH_IMM, (uintptr_t)there.memory, 0, 8),
            IBV_WC_REM_ACCESS_ERR);
    expect_event(there.context, extended ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_FATAL);
}

static const struct trial receive_faults[] = {RANGE_AND_KEY_FAULTS(IBV_WR_SEND)};

TEST_EACH(a_bad_receive_segment_fails_both_sides, receive_faults)
{
    assert_done(try_receive(there.qp, 5, faulty_segment(&there, receive_faults[_i], false)));
    perform(work(IBV_WR_SEND, 1, LENGTH), IBV_WC_REM_OP_ERR);
    expect(there.recv_cq, 5, IBV_WC_LOC_PROT_ERR);
    ck_assert(is_zero(there.memory, PAGE));
    ck_assert(is_zero(there.memory + PAGE + LENGTH, PAGE));
}

TEST(a_receive_into_a_region_without_write_access_fails)
{
    struct trial trial = {IBV_WR_SEND, NO_RIGHT};

    assert_done(try_receive(there.qp, 5, faulty_segment(&there, trial, false)));
    perform(work(IBV_WR_SEND, 1, LENGTH), IBV_WC_REM_OP_ERR);

    /* MANA has a code of its own for this, which stands for an access error. */
    enum ibv_wc_status status = next_completion(there.recv_cq).status;

    ck_assert(status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_ACCESS_ERR);
    assert_delivered(0);
}

static const enum ibv_wr_opcode one_sided[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

TEST_EACH(the_responding_queue_pair_must_allow_the_access_too, one_sided)
{
    path.qp_access_flags = _i ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
    assert_done(ibv_modify_qp(there.qp, &path, IBV_QP_ACCESS_FLAGS));
    succeed(work(one_sided[!_i], 1, 8));
    post(work(one_sided[_i], 2, LENGTH));

    /* InfiniBand lets a responder call an operation that it does not offer an invalid request. */
    enum ibv_wc_status status = next_completion(here.send_cq).status;

    ck_assert(status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR);
    ck_assert(is_zero(there.memory + 8, LENGTH) && !is_zero(here.memory + 8, 8));
}

TEST_EACH(a_transfer_of_no_bytes_needs_no_valid_key, one_sided)
{
    succeed(keyed_work(one_sided[_i], 0, 0, 0));
    assert_connection_works();
}

TEST(a_bad_segment_late_in_a_list_fails_the_request)
{
    struct ibv_sge list[] = {segment(&here, 0, 2000), segment(&here, MEMORY_SIZE - 1, 2)};
    struct work request = work(IBV_WR_SEND, 1, 1);

    request.wr.sg_list = list;
    request.wr.num_sge = 2;
    receive(1, PAGE);
    perform(request, IBV_WC_LOC_PROT_ERR);
    let_device_run();
    expect_empty(there.recv_cq);
}

static const enum ibv_wr_opcode transfers[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

TEST_EACH(an_error_among_unsignalled_requests_names_its_own_and_flushes_the_rest, transfers)
{
    struct work requests[8];
    struct ibv_send_wr *refused;

    for (int i = 0; i < 8; i++) {
        requests[i] = work(i == 3 ? transfers[_i] : one_sided[i % 2], i, 8);
        requests[i].wr.send_flags = i == 6 ? IBV_SEND_SIGNALED : 0;
    }
    requests[3].sge = faulty_segment(&here, (struct trial){transfers[_i], OTHER_DOMAIN}, false);
    receive(1, LENGTH);
    assert_done(ibv_post_send(here.qp, chain(requests, 8), &refused));
    expect(here.send_cq, 3, IBV_WC_LOC_PROT_ERR);
    for (int i = 4; i < 8; i++)
        expect(here.send_cq, i, IBV_WC_WR_FLUSH_ERR);
    let_device_run();
    expect_empty(here.send_cq);
}
