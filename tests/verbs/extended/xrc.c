/* XRC: one connection that reaches the SRQs of two contexts, which share a domain through a file.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture/expect.h"
#include "fixture/flush.h"

#define SLOT ((size_t)4096)
#define SLOTS 16

static struct receiver {
    struct ibv_xrcd *xrcd;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_mr *mr;
    uint8_t *memory;
    uint32_t number;
} receivers[2], *const first = &receivers[0], *const second = &receivers[1];

static int file;

static struct ibv_xrcd *try_domain(struct ibv_context *context, int fd, int flags)
{
    return ibv_open_xrcd(
        context,
        &(struct ibv_xrcd_init_attr){IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags});
}

static struct ibv_qp *try_target(struct ibv_xrcd *xrcd)
{
    return ibv_create_qp_ex(xrcd->context,
                            &(struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_XRC_RECV,
                                                          .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                                                          .xrcd = xrcd});
}

static struct ibv_qp *try_open(struct ibv_xrcd *xrcd, uint32_t number)
{
    return ibv_open_qp(xrcd->context,
                       &(struct ibv_qp_open_attr){IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                                                      IBV_QP_OPEN_ATTR_TYPE,
                                                  number, xrcd, NULL, IBV_QPT_XRC_RECV});
}

static void make_receiver(struct receiver *made, struct ibv_context *context, int fd)
{
    made->xrcd = own(OBJECT_XRCD, try_domain(context, fd, O_CREAT));
    made->pd = make_pd(context);
    made->cq = make_cq(context, CQ_DEPTH, NULL);
    made->memory = make_memory(MEMORY_SIZE);
    made->mr = make_mr(made->pd, made->memory, MEMORY_SIZE,
                       READ_WRITE | IBV_ACCESS_REMOTE_ATOMIC | ACCESS_FLUSH_GLOBAL);
    struct ibv_srq_init_attr_ex shape = {
        .attr = {.max_wr = SLOTS, .max_sge = 1},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                     IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = made->pd,
        .xrcd = made->xrcd,
        .cq = made->cq,
    };

    made->srq = own(OBJECT_SRQ, ibv_create_srq_ex(context, &shape));
    assert_done(ibv_get_srq_num(made->srq, &made->number));
}

static void connect_xrc(void)
{
    open_ends();
    file = fileno(tmpfile());
    make_receiver(first, there.context, file);
    make_receiver(second, make_far_context(), file);
    path.qp_access_flags |= ACCESS_FLUSH_GLOBAL;
    here.qp = add_flushing_qp(&here, IBV_QPT_XRC_SEND);
    there.qp = own(OBJECT_QP, try_target(first->xrcd));
    connect_qps(here.qp, there.qp);
}

TEST_FIXTURE(connect_xrc, destroy_all);

static void share(const struct receiver *to, uint64_t slot)
{
    struct ibv_sge sge = {(uintptr_t)to->memory + slot * SLOT, SLOT, to->mr->lkey};
    struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *refused;

    assert_done(ibv_post_srq_recv(to->srq, &request, &refused));
}

/* Between one slot of this end's memory and the same of the receiver's. */
static struct work work_for(const struct receiver *to, enum ibv_wr_opcode opcode, uint64_t slot,
                            size_t length)
{
    struct work request = work(opcode, slot, length);
    uint64_t address = (uintptr_t)to->memory + slot * SLOT;

    request.sge = segment(&here, slot * SLOT, length);
    request.wr.qp_type.xrc.remote_srqn = to->number;
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        request.wr.wr.atomic = (__typeof__(request.wr.wr.atomic)){address, 1, 0, to->mr->rkey};
    else
        request.wr.wr.rdma = (__typeof__(request.wr.wr.rdma)){address, to->mr->rkey};
    return request;
}

static void assert_reaches(const struct receiver *to, uint32_t target)
{
    share(to, 0);
    succeed(work_for(to, IBV_WR_SEND, 0, SLOT));
    ck_assert_uint_eq(expect(to->cq, 0, IBV_WC_SUCCESS).qp_num, target);
    ck_assert_mem_eq(to->memory, here.memory, SLOT);
    memset(to->memory, 0, SLOT);
}

TEST(each_send_goes_to_the_queue_that_it_names)
{
    assert_reaches(first, there.qp->qp_num);
    assert_reaches(second, there.qp->qp_num);
    assert_reaches(first, there.qp->qp_num);
    expect_empty(second->cq);
}

struct choice {
    const struct receiver *to;
    enum ibv_wr_opcode opcode;
    size_t length;
};

static void check_choice(const struct choice *choice, uint64_t slot)
{
    const uint8_t *near = here.memory + slot * SLOT, *far = choice->to->memory + slot * SLOT;
    uint64_t before, after;

    expect_sent(slot);
    if (consumes_receive(choice->opcode))
        ck_assert_uint_eq(expect(choice->to->cq, slot, IBV_WC_SUCCESS).byte_len, choice->length);
    memcpy(&before, near, sizeof(before));
    memcpy(&after, far, sizeof(after));
    if (choice->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        ck_assert_uint_eq(after, before + 1);
    else
        ck_assert(!memcmp(near, far, choice->length));
}

/* tests/connections/extensions.bats runs this one under faults too. */
TEST(a_stream_of_requests_for_both_queues_is_carried_out_once_and_in_order)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE,
                                                 IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
                                                 IBV_WR_ATOMIC_FETCH_AND_ADD};
    struct choice choices[SLOTS];

    for (int round = 0; round < 12; round++) {
        rng_fill(&rng, here.memory, SLOTS * SLOT);
        rng_fill(&rng, first->memory, SLOTS * SLOT);
        rng_fill(&rng, second->memory, SLOTS * SLOT);
        for (uint64_t slot = 0; slot < SLOTS; slot++) {
            struct choice *choice = &choices[slot];

            choice->to = &receivers[rng_below(&rng, 2)];
            choice->opcode = opcodes[rng_below(&rng, sizeof(opcodes) / sizeof(*opcodes))];
            choice->length =
                choice->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 8 : rng_below(&rng, SLOT);
            if (consumes_receive(choice->opcode))
                share(choice->to, slot);
            post(work_for(choice->to, choice->opcode, slot, choice->length));
        }
        for (uint64_t slot = 0; slot < SLOTS; slot++)
            check_choice(&choices[slot], slot);
    }
}

TEST(a_send_that_finds_no_receive_holds_up_those_after_it)
{
    share(second, 1);
    post(work_for(first, IBV_WR_SEND, 0, SLOT));
    post(work_for(second, IBV_WR_SEND, 1, SLOT));
    let_device_run();
    expect_empty(second->cq);
    share(first, 0);
    expect_sent(0);
    expect_sent(1);
    expect(first->cq, 0, IBV_WC_SUCCESS);
    expect(second->cq, 1, IBV_WC_SUCCESS);
}

TEST(the_builders_name_a_queue_before_or_after_the_data)
{
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(here.qp);

    ibv_wr_start(builder);
    builder->wr_flags = 0;
    ibv_wr_rdma_write(builder, first->mr->rkey, (uintptr_t)first->memory);
    ibv_wr_set_xrc_srqn(builder, first->number);
    ibv_wr_set_sge(builder, here.mr->lkey, (uintptr_t)here.memory, SLOT);
    ibv_wr_atomic_write(builder, second->mr->rkey, (uintptr_t)second->memory, here.memory);
    ibv_wr_set_xrc_srqn(builder, second->number);
    builder->wr_id = 1;
    builder->wr_flags = IBV_SEND_SIGNALED;
    wr_flush(builder, first->mr->rkey, (uintptr_t)first->memory, SLOT, FLUSH_GLOBAL, FLUSH_RANGE);
    ibv_wr_set_xrc_srqn(builder, first->number);
    assert_done(ibv_wr_complete(builder));
    expect_sent(1);
    ck_assert(!memcmp(first->memory, here.memory, SLOT) && !memcmp(second->memory, here.memory, 8));
}

TEST(a_key_has_to_be_of_the_named_queues_pd_and_every_handle_hears_of_the_failure)
{
    struct ibv_qp *opened = own(OBJECT_QP, try_open(second->xrcd, there.qp->qp_num));
    const struct ibv_mr *foreign = make_mr(there.pd, first->memory, PAGE, READ_WRITE);
    struct work request = work_for(first, IBV_WR_RDMA_WRITE, 0, 8);

    request.wr.wr.rdma.rkey = foreign->rkey;
    perform(request, IBV_WC_REM_ACCESS_ERR);
    ck_assert_ptr_eq(expect_event(there.context, IBV_EVENT_QP_ACCESS_ERR).element.qp, there.qp);
    ck_assert_ptr_eq(expect_event(opened->context, IBV_EVENT_QP_ACCESS_ERR).element.qp, opened);
    ck_assert_int_eq(state_of(opened), IBV_QPS_ERR);
    ck_assert(is_zero(first->memory, PAGE));

    move(here.qp, IBV_QPS_RESET);
    move(opened, IBV_QPS_RESET);
    connect_qps(here.qp, there.qp);
    assert_reaches(first, there.qp->qp_num);
}

TEST(a_queue_of_another_domain_cannot_be_reached)
{
    struct receiver stranger;

    make_receiver(&stranger, there.context, -1);
    share(&stranger, 0);
    perform(work_for(&stranger, IBV_WR_SEND, 0, 8), IBV_WC_REM_INV_REQ_ERR);
    expect_event(there.context, IBV_EVENT_QP_REQ_ERR);
    expect_empty(stranger.cq);
    assert_refused(try_open(stranger.xrcd, there.qp->qp_num), EINVAL);
}

TEST(a_change_of_access_flags_reaches_the_queue_that_is_in_use)
{
    succeed(work_for(second, IBV_WR_RDMA_WRITE, 0, 8));
    path.qp_access_flags = IBV_ACCESS_REMOTE_READ;
    assert_done(ibv_modify_qp(there.qp, &path, IBV_QP_ACCESS_FLAGS));
    perform(work_for(second, IBV_WR_RDMA_WRITE, 1, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST(the_connection_outlives_a_queue_that_has_used_it)
{
    assert_reaches(second, there.qp->qp_num);
    assert_done(destroy(second->srq));
    assert_reaches(first, there.qp->qp_num);
    perform(work_for(second, IBV_WR_SEND, 0, 8), IBV_WC_REM_INV_REQ_ERR);
}

TEST(a_receive_queue_pair_lives_until_its_last_handle_goes)
{
    uint32_t number = there.qp->qp_num;
    struct ibv_qp *opened = own(OBJECT_QP, try_open(second->xrcd, number));
    struct ibv_qp_init_attr shape;
    struct ibv_qp_attr attr;

    assert_done(destroy(there.qp));
    assert_reaches(first, number);
    assert_done(ibv_query_qp(opened, &attr, IBV_QP_STATE | IBV_QP_DEST_QPN, &shape));
    ck_assert(attr.qp_state == IBV_QPS_RTS && attr.dest_qp_num == here.qp->qp_num);
    ck_assert_int_eq(destroy(second->xrcd), EBUSY);
    assert_done(destroy(opened));
    assert_refused(try_open(first->xrcd, number), EINVAL);
}

static bool is_gone(uint32_t number)
{
    struct ibv_qp *opened = try_open(first->xrcd, number);

    return !opened || ibv_destroy_qp(opened);
}

TEST(what_a_killed_process_has_made_stays_if_another_has_opened_it)
{
    uint32_t numbers[2];
    int ends[2];

    assert_done(pipe(ends));
    pid_t child = fork();

    if (!child) {
        struct ibv_xrcd *xrcd = try_domain(make_far_context(), file, 0);

        numbers[0] = try_target(xrcd)->qp_num;
        numbers[1] = try_target(xrcd)->qp_num;
        if (write(ends[1], numbers, sizeof(numbers)) > 0)
            pause();
        _exit(1);
    }
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], numbers, sizeof(numbers)), sizeof(numbers));
    there.qp = own(OBJECT_QP, try_open(first->xrcd, numbers[0]));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    wait_for(is_gone(numbers[1]));
    here.qp = add_qp(&here, IBV_QPT_XRC_SEND);
    connect_qps(here.qp, there.qp);
    assert_reaches(second, numbers[0]);
}

TEST(a_file_names_a_domain_only_while_that_has_a_handle)
{
    int other = fileno(tmpfile());
    char path_of_file[32];

    assert_refused(try_domain(there.context, file, O_CREAT | O_EXCL), EINVAL);
    assert_refused(try_domain(there.context, other, 0), EAGAIN);
    assert_done(ibv_close_xrcd(try_domain(there.context, other, O_CREAT | O_EXCL)));
    assert_refused(try_domain(there.context, other, 0), EAGAIN);
    assert_refused(try_domain(there.context, 9999, O_CREAT), EBADF);
    snprintf(path_of_file, sizeof(path_of_file), "/proc/self/fd/%d", file);
    assert_refused(try_domain(there.context, open(path_of_file, O_PATH), 0), EBADF);
}

TEST(each_half_refuses_the_work_of_the_other)
{
    struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);

    ck_assert_int_eq(try_post(there.qp, work(IBV_WR_SEND, 1, 8)), EINVAL);
    ck_assert_int_eq(try_receive(there.qp, 1, segment(&there, 0, 8)), EINVAL);
    ck_assert_int_eq(try_receive(here.qp, 1, segment(&here, 0, 8)), EINVAL);
    shape.srq = first->srq;
    assert_refused(ibv_create_qp(there.pd, &shape), EINVAL);
    ck_assert_int_eq(destroy(first->cq), EBUSY);
}
