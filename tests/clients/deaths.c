/* What a program sees when the adapter or the daemon dies or stops. */
#include <signal.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

static void leave_work_outstanding(void)
{
    for (int id = 0; id < 4; id++) {
        post(work(IBV_WR_SEND, id, 8));
        assert_done(try_receive(here.qp, 10 + id, segment(&here, 0, 8)));
    }
    assert_done(ibv_req_notify_cq(here.recv_cq, 0));
}

static void expect_clean_failure(void)
{
    expect_notice(here.recv_cq);
    for (int id = 0; id < 4; id++) {
        expect(here.send_cq, id, IBV_WC_WR_FLUSH_ERR);
        expect(here.recv_cq, 10 + id, IBV_WC_WR_FLUSH_ERR);
    }
    expect_event(here.context, IBV_EVENT_DEVICE_FATAL);
    expect_event(there.context, IBV_EVENT_DEVICE_FATAL);

    /* Calls fail or flush, and everything can still be destroyed. */
    if (try_post(there.qp, work(IBV_WR_SEND, 1, 0)) == 0)
        expect(there.send_cq, 1, IBV_WC_WR_FLUSH_ERR);
    ck_assert_ptr_null(ibv_alloc_pd(here.context));
    destroy_all();
}

static bool device_is_listed(void)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);

    if (list)
        ibv_free_device_list(list);
    return count > 0;
}

static void expect_recovery(void)
{
    wait_for(device_is_listed());
    connect_rc();
    assert_connection_works();
}

TEST(the_adapters_death_is_fatal_to_contexts_and_the_device_comes_back)
{
    leave_work_outstanding();
    assert_done(kill(pid_from("ADAPTER_PID"), SIGKILL));
    expect_clean_failure();
    expect_recovery();
}

/* The bats file starts the next daemon. */
TEST(the_daemons_death_is_fatal_to_contexts_and_the_next_one_serves_the_same_program)
{
    leave_work_outstanding();
    assert_done(kill(pid_from("DAEMON_PID"), SIGKILL));
    expect_clean_failure();
    expect_recovery();
}

TEST(objects_are_destroyed_although_the_adapter_does_not_answer)
{
    struct ibv_cq *cq = make_cq(here.context, 8, NULL);
    struct ibv_pd *pd = make_pd(here.context);

    assert_done(kill(pid_from("ADAPTER_PID"), SIGSTOP));
    assert_done(destroy(cq));
    assert_done(destroy(pd));

    /* It was reset, so that it could not write to the CQ's memory. */
    expect_event(here.context, IBV_EVENT_DEVICE_FATAL);
    destroy_all();
    expect_recovery();
}

TEST(traffic_and_completion_events_go_on_while_the_daemon_is_stopped)
{
    pid_t daemon = pid_from("DAEMON_PID");

    assert_done(kill(daemon, SIGSTOP));
    for (int round = 0; round < 200; round++) {
        assert_done(ibv_req_notify_cq(there.recv_cq, 0));
        assert_connection_works();
        expect_notice(there.recv_cq);
    }
    assert_done(kill(daemon, SIGCONT));
}
