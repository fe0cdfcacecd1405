/* 10,000 queue pairs, 100,000 regions and 256 clients, all at once and all in use. */
#include <signal.h>

#include "victim.h"

enum {
    CLIENTS = 256,
    CONNECTIONS = 5000,
    REGIONS = 100000
};

TEST_FIXTURE(connect_rc, destroy_all);

static void work_before_and_after_a_stop(void)
{
    assert_connection_works();
    stop_here();
    assert_connection_works();
}

/* Region N is byte N of the other end's memory. */
static void write_each_region(struct ibv_qp **qps, const uint32_t *keys)
{
    enum {
        BATCH = 500
    };

    for (size_t i = 0; i < REGIONS; i++) {
        struct work request =
            keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory + i, keys[i], 1);

        request.sge.addr += i;
        assert_done(try_post(qps[i % CONNECTIONS], request));
        for (int left = (i + 1) % BATCH ? 0 : BATCH; left; left--)
            expect_sent(0);
    }
    assert_delivered(REGIONS);
}

TEST_WITH(many_queue_pairs_regions_and_clients_work_at_once, 1, 900)
{
    static struct ibv_qp *qps[CONNECTIONS];
    static uint32_t keys[REGIONS];
    pid_t clients[CLIENTS];

    for (int i = 0; i < CLIENTS; i++)
        await_stop(clients[i] = start_client(work_before_and_after_a_stop));
    for (int i = 0; i < CONNECTIONS; i++)
        connect_qps(qps[i] = add_qp(&here, IBV_QPT_RC), add_qp(&there, IBV_QPT_RC));
    for (int i = 0; i < REGIONS; i++) {
        struct ibv_mr *mr = make_mr(there.pd, there.memory + i, 1, READ_WRITE);

        keys[i] = mr->rkey;
    }
    write_each_region(qps, keys);
    for (int i = 0; i < CLIENTS; i++)
        assert_done(kill(clients[i], SIGCONT));
    for (int i = 0; i < CLIENTS; i++)
        finish_client(clients[i]);
}
