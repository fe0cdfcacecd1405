/* Many threads on one context, one queue pair and one CQ. */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

enum {
    THREADS = 4,
    EACH = 1000,
    TOTAL = THREADS * EACH
};

static atomic_int next_thread, completed, failures;
static atomic_int completions[TOTAL];

static void run_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        assert_done(pthread_create(&threads[i], NULL, body, NULL));
    for (int i = 0; i < THREADS; i++)
        assert_done(pthread_join(threads[i], NULL));
    ck_assert_int_eq(failures, 0);
}

static void take_completions(void)
{
    struct ibv_wc batch[4];
    int count = ibv_poll_cq(here.send_cq, 4, batch);

    for (int i = 0; i < count; i++) {
        if (batch[i].status != IBV_WC_SUCCESS || batch[i].wr_id >= TOTAL)
            failures++;
        else
            completions[batch[i].wr_id]++;
        completed++;
    }
}

static void *post_and_poll(void *unused)
{
    int first = EACH * next_thread++;
    time_t started = time(NULL);

    for (size_t id = first; id < (size_t)first + EACH; id++) {
        struct work request = work(IBV_WR_RDMA_WRITE, id, 8);
        struct ibv_send_wr *refused;
        int error;

        request.sge.addr += 8 * id;
        request.wr.wr.rdma.remote_addr += 8 * id;
        while ((error = ibv_post_send(here.qp, chain(&request, 1), &refused)) == ENOMEM) {
            take_completions();
            keep_waiting(AT, started, "room in the queue");
        }
        failures += error != 0;
    }
    for (; completed < TOTAL; keep_waiting(AT, started, "completions"))
        take_completions();
    return unused;
}

TEST(threads_that_share_a_queue_pair_and_a_cq_see_each_completion_once)
{
    run_threads(post_and_poll);
    for (int id = 0; id < TOTAL; id++)
        failures += completions[id] != 1;
    ck_assert_int_eq(failures, 0);
    assert_delivered((size_t)8 * TOTAL);
}

static void *make_and_destroy(void *unused)
{
    for (int round = 0; round < 25; round++) {
        struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
        struct ibv_mr *mr = ibv_reg_mr(here.pd, here.memory + round, PAGE, READ_WRITE);
        struct ibv_qp *qp = ibv_create_qp(here.pd, &shape);

        failures += !mr || ibv_dereg_mr(mr);
        failures += !qp || ibv_destroy_qp(qp);
    }
    return unused;
}

static void *work_or_churn(void *unused)
{
    if (next_thread++)
        return make_and_destroy(unused);
    for (int id = 0; id < EACH; id++)
        succeed(work(IBV_WR_RDMA_WRITE, id, 8));
    return unused;
}

TEST(objects_come_and_go_while_another_thread_polls_their_cq)
{
    run_threads(work_or_churn);
    assert_connection_works();
}
