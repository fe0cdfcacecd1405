/* Small writes that the requester stores itself behave as any other. The test sees each system
 * call. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fixture/expect.h"

enum {
    KEY_START = 64,
    KEY_BYTES = 2048,
    PAUSE_US = 200
};

static atomic_int stores;
static int refusal;
static void *(*before_store)(void *);
static struct ibv_mr *target;

/* The provider calls this in place of the C library's. */
ssize_t process_vm_writev(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                          const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    pthread_t thread;

    stores++;
    if (before_store && pthread_create(&thread, NULL, before_store, NULL) == 0)
        pthread_join(thread, NULL);
    if (!refusal)
        return syscall(SYS_process_vm_writev, pid, lvec, liovcnt, rvec, riovcnt, flags);
    errno = refusal;
    return -1;
}

/* The pause lets the target's thread fall asleep. Returns whether a store was tried. */
static bool write_alone(size_t offset, size_t length, enum ibv_wc_status status)
{
    struct work request = work(IBV_WR_RDMA_WRITE, 1, length);
    int before = stores;

    request.sge = segment(&here, offset, length);
    request.wr.wr.rdma.remote_addr = (uintptr_t)there.memory + offset;
    request.wr.wr.rdma.rkey = target->rkey;
    usleep(PAUSE_US);
    perform(request, status);
    return stores != before;
}

static void earn_offer(void)
{
    refusal = 0;
    before_store = NULL;
    connect_rc();
    target = make_mr(there.pd, there.memory + KEY_START, KEY_BYTES, READ_WRITE);
    wait_for(write_alone(KEY_START, 8, IBV_WC_SUCCESS));
    memset(there.memory, 0, MEMORY_SIZE);
}

TEST_FIXTURE(earn_offer, destroy_all);

static struct ibv_qp_attr attributes_of(struct ibv_qp *qp)
{
    struct ibv_qp_attr attributes;

    assert_done(ibv_query_qp(qp, &attributes, IBV_QP_SQ_PSN | IBV_QP_RQ_PSN,
                             &(struct ibv_qp_init_attr){0}));
    return attributes;
}

static bool writes_exactly(size_t offset, size_t length)
{
    bool stored = write_alone(offset, length, IBV_WC_SUCCESS);

    ck_assert_mem_eq(there.memory + offset, here.memory + offset, length);
    memset(there.memory + offset, 0, length);
    ck_assert(is_zero(there.memory, 2 * PAGE));
    return stored;
}

TEST(a_stored_write_of_any_length_and_alignment_lands_exactly)
{
    for (size_t length = 1; length <= 24; length++) {
        for (size_t offset = 0; offset < 8; offset += 3)
            wait_for(writes_exactly(KEY_START + KEY_BYTES - length - offset, length));
    }
    assert_connection_works();
}

TEST(the_target_counts_a_stored_write_with_no_further_traffic)
{
    wait_for(write_alone(KEY_START, 8, IBV_WC_SUCCESS));
    if (extended)
        wait_for(attributes_of(there.qp).rq_psn == attributes_of(here.qp).sq_psn);
    assert_connection_works();
}

static void expect_refusal(size_t offset, enum ibv_wc_status status)
{
    write_alone(offset, 8, status);
    ck_assert(is_zero(there.memory, MEMORY_SIZE));
}

TEST(a_write_past_the_key_is_refused_though_its_page_is_offered)
{
    expect_refusal(KEY_START + KEY_BYTES - 7, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_write_before_the_key_is_refused_though_its_page_is_offered)
{
    expect_refusal(KEY_START - 1, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_write_to_an_offered_page_that_is_now_read_only_is_refused)
{
    assert_done(mprotect(there.memory, PAGE, PROT_READ));
    expect_refusal(KEY_START, IBV_WC_REM_ACCESS_ERR);
    assert_done(mprotect(there.memory, PAGE, PROT_READ | PROT_WRITE));
}

TEST(a_queue_pair_that_stops_allowing_writes_takes_none)
{
    assert_done(ibv_modify_qp(there.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS},
                              IBV_QP_STATE | IBV_QP_ACCESS_FLAGS));
    expect_refusal(KEY_START, IBV_WC_REM_INV_REQ_ERR);
}

TEST(a_queue_pair_in_error_takes_no_write)
{
    move(there.qp, IBV_QPS_ERR);
    expect_refusal(KEY_START, IBV_WC_RETRY_EXC_ERR);
}

static void *deregister(void *unused)
{
    static struct ibv_mr gone;

    gone = *target;
    assert_done(destroy(target));
    target = &gone;
    memset(there.memory, 0, MEMORY_SIZE);
    return unused;
}

TEST(no_byte_lands_after_deregistration_from_a_peer_that_was_about_to_store)
{
    struct work request = work(IBV_WR_RDMA_WRITE, 1, 8);
    enum ibv_wc_status status = IBV_WC_SUCCESS;

    request.wr.wr.rdma.remote_addr = (uintptr_t)target->addr;
    request.wr.wr.rdma.rkey = target->rkey;
    before_store = deregister;
    for (int before = stores; stores == before; status = next_completion(here.send_cq).status) {
        usleep(PAUSE_US);
        post(request);
    }
    ck_assert_int_eq(status, IBV_WC_REM_ACCESS_ERR);
    ck_assert(is_zero(there.memory, MEMORY_SIZE));
}

TEST(where_the_kernel_refuses_the_write_takes_the_ring_and_is_not_tried_again)
{
    refusal = EPERM;
    wait_for(writes_exactly(KEY_START, 8));
    for (int i = 0; i < 40; i++)
        ck_assert(!writes_exactly(KEY_START, 8));
}

static bool write_back_is_stored(void)
{
    struct work request = keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)here.memory, here.mr->rkey, 8);
    int before = stores;

    request.sge = segment(&there, 0, 8);
    usleep(PAUSE_US);
    assert_done(try_post(there.qp, request));
    expect(there.send_cq, request.wr.wr_id, IBV_WC_SUCCESS);
    return stores != before;
}

/* As under Yama. It has to know its peer still, to wait for a store as it withdraws an offer. */
TEST(a_program_that_may_not_store_to_its_peer_still_takes_the_peers_stores)
{
    refusal = EPERM;
    wait_for(writes_exactly(KEY_START, 8));
    refusal = 0;
    wait_for(write_back_is_stored());
}

TEST(a_writer_that_reconnects_with_a_wrong_psn_stores_nothing)
{
    move(here.qp, IBV_QPS_RESET);
    path.sq_psn = (path.sq_psn + (1 << 20)) & 0xffffff;
    raise_to(here.qp, IBV_QPS_RTS, there.qp->qp_num);
    expect_refusal(KEY_START, IBV_WC_RETRY_EXC_ERR);
}
