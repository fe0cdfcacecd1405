/*
 * Verbs that change a queue or a region while other threads post and poll. Each test checks that
 * every request completes once; under ThreadSanitizer it also shows any race in the provider.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture/expect.h"

TEST_FIXTURE(open_ends, destroy_all);

enum {
    MESSAGES = 600,
    SLOT = 8, /* small enough to come in a completion entry */
};

static atomic_int seen[MESSAGES];
static atomic_int received;

static pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    assert_done(pthread_create(&thread, NULL, body, argument));
    return thread;
}

static void finish(pthread_t thread)
{
    assert_done(pthread_join(thread, NULL));
}

/* Returns the id of a receive that has completed with this status, or -1 if none has. */
static int take(struct ibv_cq *cq, enum ibv_wc_status status)
{
    struct ibv_wc wc;
    int count = ibv_poll_cq(cq, 1, &wc);

    if (count == 0)
        return -1;
    ck_assert(count == 1 && wc.status == status && wc.wr_id < MESSAGES);
    ck_assert_int_eq(seen[wc.wr_id]++, 0);
    received++;
    return (int)wc.wr_id;
}

static void *send_all(void *unused)
{
    for (int id = 0; id < MESSAGES; id++) {
        struct work request = work(IBV_WR_SEND, id, SLOT);

        request.sge.addr += (size_t)id * SLOT;
        succeed(request);
    }
    return unused;
}

static void *poll_all(void *cq)
{
    wait_for((take(cq, IBV_WC_SUCCESS), received == MESSAGES));
    return NULL;
}

TEST(a_cq_is_resized_armed_and_searched_by_deregistrations_while_it_is_polled)
{
    struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);
    struct ibv_mr *inbox = make_mr(there.pd, there.memory, MEMORY_SIZE, IBV_ACCESS_LOCAL_WRITE);

    shape.cap.max_recv_wr = MESSAGES;
    there.qp = make_qp(there.pd, &shape);
    connect_ends(IBV_QPT_RC);
    for (size_t id = 0; id < MESSAGES; id++)
        assert_done(
            try_receive(there.qp, id,
                        (struct ibv_sge){(uintptr_t)there.memory + id * SLOT, SLOT, inbox->lkey}));
    pthread_t sender = start(send_all, NULL), poller = start(poll_all, there.recv_cq);

    for (int round = 0; round < 40; round++) {
        assert_done(ibv_resize_cq(there.recv_cq, MESSAGES << (round % 3)));
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        assert_done(
            ibv_rereg_mr(inbox, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE));
    }
    finish(sender);
    finish(poller);
    assert_delivered((size_t)MESSAGES * SLOT);
}

static struct ibv_srq *srq;

static void *fill_srq(void *unused)
{
    struct ibv_sge sge = segment(&there, 0, SLOT);

    for (int id = 0; id < MESSAGES; id++) {
        struct ibv_recv_wr *bad, wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};

        wait_for(ibv_post_srq_recv(srq, &wr, &bad) == 0);
    }
    return unused;
}

TEST(two_cqs_are_polled_for_one_srq_while_it_is_filled)
{
    struct ibv_srq_init_attr init = {.attr = {.max_wr = 64, .max_sge = 1}};
    struct ibv_qp *senders[2];
    pthread_t pollers[2];

    srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &init));
    for (int i = 0; i < 2; i++) {
        struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);

        shape.srq = srq;
        shape.recv_cq = make_cq(there.context, MESSAGES, NULL);
        senders[i] = add_qp(&here, IBV_QPT_RC);
        connect_qps(senders[i], make_qp(there.pd, &shape));
        pollers[i] = start(poll_all, shape.recv_cq);
    }
    pthread_t filler = start(fill_srq, NULL);

    for (int id = 0; id < MESSAGES; id++) {
        assert_done(try_post(senders[id % 2], work(IBV_WR_SEND, id, SLOT)));
        expect_sent(id);
    }
    finish(filler);
    finish(pollers[0]);
    finish(pollers[1]);
}

static void *post_receives(void *unused)
{
    for (int id = 0; id < MESSAGES; id++)
        wait_for(try_receive(there.qp, id, segment(&there, 0, SLOT)) == 0);
    return unused;
}

TEST(a_queue_pair_fails_while_receives_are_posted_and_polled)
{
    connect_ends(IBV_QPT_RC);
    pthread_t poster = start(post_receives, NULL);

    assert_done(
        ibv_modify_qp(there.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    wait_for((take(there.recv_cq, IBV_WC_WR_FLUSH_ERR), received == MESSAGES));
    finish(poster);
}
