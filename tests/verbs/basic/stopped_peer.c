/* A program at a breakpoint keeps its peers waiting, and fails none of them. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

enum {
    SEND,
    WRITE,
    READ,
    KINDS,
    LENGTH = 60000, /* each kind has so much of the memory */
    TIMEOUT = 14,   /* eight of them are half a second */
};

static const enum ibv_wr_opcode opcodes[KINDS] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

struct meeting {
    uint32_t parent_qps[KINDS], child_qps[KINDS];
    uint64_t address;
    uint32_t rkey;
    atomic_bool finished;
};

/* Its ends are its own, and it draws the same bytes for `here` as its parent. */
static void play_peer(struct meeting *meeting)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    open_ends();
    path.timeout = TIMEOUT;
    for (int kind = 0; kind < KINDS; kind++) {
        there.qp = add_qp(&there, IBV_QPT_RC);
        raise_to(there.qp, IBV_QPS_RTS, meeting->parent_qps[kind]);
        meeting->child_qps[kind] = there.qp->qp_num;
        receive(kind, LENGTH);
    }
    memset(there.memory + (size_t)READ * LENGTH, 'r', LENGTH);
    meeting->address = (uintptr_t)there.memory;
    meeting->rkey = there.mr->rkey;
    raise(SIGSTOP);
    ck_assert_uint_eq(expect_received(SEND).byte_len, LENGTH);
    wait_for(meeting->finished);
    _exit(memcmp(there.memory, here.memory, (size_t)READ * LENGTH) != 0);
}

/* Takes twice the time after which a request gives up on silence. */
static void outlast_retries(void)
{
    path.timeout = TIMEOUT + 1;
    here.qp = add_qp(&here, IBV_QPT_RC);
    raise_to(here.qp, IBV_QPS_RTS, NO_SUCH_QP);
    perform(work(IBV_WR_RDMA_WRITE, KINDS, 8), IBV_WC_RETRY_EXC_ERR);
}

static const int rnr_retries[] = {0, 7};

TEST_EACH(requests_to_a_stopped_program_succeed_when_it_continues, rnr_retries)
{
    struct meeting *meeting =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct ibv_qp *qps[KINDS];
    int status;

    for (int kind = 0; kind < KINDS; kind++) {
        struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

        shape.send_cq = make_cq(here.context, 1, NULL);
        qps[kind] = make_qp(here.pd, &shape);
        meeting->parent_qps[kind] = qps[kind]->qp_num;
    }
    pid_t child = check_fork();

    if (!child)
        play_peer(meeting);
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    path.timeout = TIMEOUT;
    path.rnr_retry = rnr_retries[_i];
    for (int kind = 0; kind < KINDS; kind++) {
        size_t offset = (size_t)kind * LENGTH;
        struct work request =
            keyed_work(opcodes[kind], meeting->address + offset, meeting->rkey, LENGTH);

        request.sge = segment(&here, offset, LENGTH);
        raise_to(qps[kind], IBV_QPS_RTS, meeting->child_qps[kind]);
        assert_done(try_post(qps[kind], request));
    }
    outlast_retries();
    assert_done(kill(child, SIGCONT));
    for (int kind = 0; kind < KINDS; kind++)
        expect(qps[kind]->send_cq, 0, IBV_WC_SUCCESS);
    for (size_t i = 0; i < LENGTH; i++)
        here.memory[(size_t)READ * LENGTH + i] ^= 'r';
    ck_assert(is_zero(here.memory + (size_t)READ * LENGTH, LENGTH));
    meeting->finished = true;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
