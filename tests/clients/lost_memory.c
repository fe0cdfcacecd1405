/* Clients whose registered memory goes away, or whose process stops. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

enum loss {
    UNMAPPED,
    TRUNCATED,
    LOSSES
};

/* Gives the end a region whose second half then vanishes. */
static void lose_memory(struct end *end, enum loss loss)
{
    int file = memfd_create("region", MFD_CLOEXEC);

    assert_done(ftruncate(file, 4 * PAGE));
    end->memory = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    end->mr = make_mr(end->pd, end->memory, 4 * PAGE, READ_WRITE);
    assert_done(loss == UNMAPPED ? munmap(end->memory + 2 * PAGE, 2 * PAGE)
                                 : ftruncate(file, 2 * PAGE));
}

static void use_lost_memory(void)
{
    for (int trial = 0; trial < 3 * 2 * LOSSES; trial++) {
        connect_rc();
        lose_memory(trial / 3 % 2 ? &here : &there, trial / 6);
        receive(1, 4 * PAGE);
        post(work(opcodes[trial % 3], 1, 4 * PAGE));

        enum ibv_wc_status status = next_completion(here.send_cq).status;

        ck_assert_msg(status != IBV_WC_SUCCESS, "trial %d succeeded", trial);
    }
}

TEST(a_transfer_through_vanished_memory_fails_and_harms_no_other_client)
{
    finish_client(start_client(use_lost_memory));
    assert_unharmed();
}

static void stop_with_work_outstanding(void)
{
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
    for (int id = 0; id < QUEUE_DEPTH; id++)
        post(work(IBV_WR_RDMA_WRITE, id, MEMORY_SIZE));
    stop_here();
    for (int id = 0; id < QUEUE_DEPTH; id++)
        expect_sent(id);
    assert_delivered(MEMORY_SIZE);
}

TEST(a_stopped_client_holds_up_no_other_and_goes_on_afterwards)
{
    pid_t child = start_client(stop_with_work_outstanding);

    await_stop(child);
    assert_unharmed();
    assert_done(kill(child, SIGCONT));
    finish_client(child);
}

/* Lets the parent connect to a queue pair of the child's, and write to the child's memory. */
static struct {
    uint32_t parent_qp, child_qp, rkey;
    uint64_t address;
} * meeting;

static void offer_memory_and_exec(void)
{
    struct ibv_qp *qp = add_qp(&there, IBV_QPT_RC);

    raise_to(qp, IBV_QPS_RTS, meeting->parent_qp);
    meeting->child_qp = qp->qp_num;
    meeting->rkey = there.mr->rkey;
    meeting->address = (uintptr_t)there.memory;
    stop_here();

    /* A grandchild keeps every descriptor open, so that closing tells the daemon nothing. */
    if (!fork())
        pause();
    execlp("sh", "sh", "-c", "kill -STOP $$", NULL);
}

TEST(a_key_does_not_reach_the_program_that_its_owner_executes)
{
    meeting = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    here.qp = add_qp(&here, IBV_QPT_RC);
    meeting->parent_qp = here.qp->qp_num;

    pid_t child = start_client(offer_memory_and_exec);

    await_stop(child);
    path.timeout = 12;
    raise_to(here.qp, IBV_QPS_RTS, meeting->child_qp);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, meeting->address, meeting->rkey, PAGE));
    assert_done(kill(child, SIGCONT));
    await_stop(child);
    post(keyed_work(IBV_WR_RDMA_WRITE, meeting->address, meeting->rkey, PAGE));
    ck_assert_int_eq(next_completion(here.send_cq).status, IBV_WC_RETRY_EXC_ERR);
    kill_client(child);
}

static void fork_and_stop(void)
{
    if (!fork())
        pause();
    stop_here();
}

static int count_contexts(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command. */
    return WEXITSTATUS(system("exit $(rnicctl -j resource show ctx | jq length)"));
}

TEST(a_killed_clients_objects_go_although_its_child_holds_the_socket)
{
    pid_t child = start_client(fork_and_stop);

    await_stop(child);
    ck_assert_int_eq(count_contexts(), 4);
    kill_client(child);
    wait_for(count_contexts() == 2);
}
