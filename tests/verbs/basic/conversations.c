/* Messages that are answered at once: each ACK may wait for the answer, and none may be lost to
 * that. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

enum {
    EXCHANGES = 200,
    LENGTH = 8,
};

#define require_done(call) ((call) ? ck_abort_msg("%s failed", #call) : (void)0)

enum ending {
    EXITS,
    SLEEPS,
    POLLS
};

struct meeting {
    uint32_t parent_qp;
    _Atomic uint32_t child_qp;
};

/* With one CQ for both sides, so that the order of its completions shows. */
static void make_talker(struct end *end)
{
    struct ibv_qp_init_attr shape = qp_shape(end, IBV_QPT_RC);

    shape.send_cq = shape.recv_cq = end->send_cq = make_cq(end->context, 8, NULL);
    end->qp = make_qp(end->pd, &shape);
}

static void listen_at(struct end *end)
{
    require_done(try_receive(end->qp, IBV_WC_RECV, segment(end, 0, LENGTH)));
}

static void say(struct end *end)
{
    struct ibv_sge sge = segment(end, PAGE, LENGTH);
    struct ibv_send_wr *refused, wr = {IBV_WC_SEND, .sg_list = &sge, .num_sge = 1,
                                       .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};

    require_done(ibv_post_send(end->qp, &wr, &refused));
}

/* It spins, and Check's assertions would take too long for an answer to count as prompt. */
static void hear(struct end *end, enum ibv_wc_opcode opcode)
{
    time_t started = time(NULL);
    struct ibv_wc wc;

    while (!ibv_poll_cq(end->send_cq, 1, &wc)) {
        if (time(NULL) - started > DEADLINE_SECONDS)
            ck_abort_msg("no completion came for %d", opcode);
    }
    /* MANA reports sends only when it is asked, so in its own mode they may come later. */
    if (wc.status || (extended && wc.wr_id != opcode))
        ck_abort_msg("completion %d came with status %d, in place of %d", (int)wc.wr_id, wc.status,
                     opcode);
}

static void answer(struct meeting *meeting, enum ending ending)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    open_ends();
    make_talker(&there);
    raise_to(there.qp, IBV_QPS_RTS, meeting->parent_qp);
    listen_at(&there);
    listen_at(&there);
    meeting->child_qp = there.qp->qp_num;
    hear(&there, IBV_WC_RECV);
    for (int i = 0; i < EXCHANGES; i++) {
        say(&there);
        listen_at(&there);
        hear(&there, IBV_WC_SEND);
        hear(&there, IBV_WC_RECV);
    }
    if (ending == EXITS)
        exit(0);
    for (struct ibv_wc wc;;)
        ending == POLLS ? ibv_poll_cq(there.send_cq, 1, &wc) : pause();
}

static const enum ending endings[] = {EXITS, SLEEPS, POLLS};

TEST_EACH(a_send_completes_before_its_answer_and_also_when_none_comes, endings)
{
    struct meeting *meeting =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    make_talker(&here);
    meeting->parent_qp = here.qp->qp_num;
    pid_t child = check_fork();

    if (!child)
        answer(meeting, endings[_i]);
    wait_for(meeting->child_qp);
    raise_to(here.qp, IBV_QPS_RTS, meeting->child_qp);
    listen_at(&here);
    for (int i = 0; i < EXCHANGES; i++) {
        say(&here);
        listen_at(&here);
        hear(&here, IBV_WC_SEND);
        hear(&here, IBV_WC_RECV);
    }
    say(&here);
    hear(&here, IBV_WC_SEND);
    kill(child, SIGKILL);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}
