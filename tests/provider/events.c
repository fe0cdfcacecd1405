/* Completion channels, asynchronous events and the daemon's death, in both modes. */
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "provider/expect.h"
#include "verbs/verbs.h"

static const bool modes[] = {false, true};

TEST_FIXTURE(NULL, rig_close);

static void open_without_blocking(bool extended)
{
    rig_open(extended);
    ck_assert_int_eq(fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK), 0);
}

/* Takes and acknowledges events for as long as the descriptor says that there is one. */
static unsigned take_completion_events(void)
{
    struct ibv_cq *cq;
    void *cq_context;
    unsigned count = 0;

    for (; rig_is_readable(rig.channel->fd, 0); count++) {
        if (channel_get_event(rig.channel, &cq, &cq_context) || cq != rig.cq || cq_context != &rig)
            ck_abort_msg("a readable channel gave no event for its CQ");
    }
    ck_assert_int_eq(channel_get_event(rig.channel, &cq, &cq_context), -1);
    ck_assert_int_eq(errno, EAGAIN);
    channel_acknowledge(rig.cq, count);
    return count;
}

TEST_EACH(a_channel_is_readable_until_its_last_event_is_taken, modes)
{
    open_without_blocking(modes[_i]);
    for (int i = 0; i < 3; i++)
        rig_interrupt();
    ck_assert_uint_eq(take_completion_events(), 3);
    ck_assert_uint_eq(rig_take_doorbell(&qp_of(rig.qp)->send.doorbell), 0);
    if (!modes[_i])
        ck_assert_uint_eq(rig_take_doorbell(&channel_of(rig.channel)->doorbell) >> 32,
                          1U << 31 | (256 + 3));
}

TEST_WITH(no_extended_event_is_lost_however_often_the_eq_is_lapped, 10, TEST_DEFAULT_SECONDS)
{
    open_without_blocking(true);
    unsigned count = (unsigned)_i * channel_of(rig.channel)->ring.entries + 5;

    for (unsigned i = 0; i < count; i++)
        rig_interrupt();
    ck_assert_uint_eq(take_completion_events(), count);
    rig_interrupt();
    ck_assert_uint_eq(take_completion_events(), 1);
}

TEST_EACH(a_destroyed_object_takes_its_undelivered_events_with_it, modes)
{
    open_without_blocking(modes[_i]);
    rig_interrupt();
    stand_in_raise(IBV_EVENT_COMM_EST, rig.qp->handle);
    ck_assert(rig_is_readable(rig.context->async_fd, WAIT_MS));
    ck_assert_int_eq(qp_destroy(rig.qp), 0);
    ck_assert_int_eq(cq_destroy(rig.cq), 0);
    ck_assert(!rig_is_readable(rig.context->async_fd, 0));
    ck_assert(!rig_is_readable(rig.channel->fd, 0));
}

TEST(an_event_for_an_unknown_handle_is_dropped)
{
    rig_open(true);
    stand_in_raise(IBV_EVENT_QP_FATAL, 12345);
    stand_in_raise(IBV_EVENT_PORT_ACTIVE, 1);
    ck_assert_int_eq(expect_event(IBV_EVENT_PORT_ACTIVE).element.port_num, 1);
}

static atomic_bool acknowledged;

static void *destroy_qp(void *unused UNUSED)
{
    return qp_destroy(rig.qp) == 0 && acknowledged ? &rig : NULL;
}

TEST(destroying_waits_until_a_delivered_event_is_acknowledged)
{
    struct ibv_async_event event;
    pthread_t thread;
    void *waited;

    rig_open(true);
    stand_in_raise(IBV_EVENT_SQ_DRAINED, rig.qp->handle);
    ck_assert_int_eq(async_get(rig.context, &event), 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, destroy_qp, NULL), 0);
    stand_in_await("qp.destroy");
    /* Time for a destroy that does not wait to get ahead. */
    for (int i = 0; i < 50; i++)
        ck_assert_int_eq(pd_destroy(pd_create(rig.context)), 0);
    acknowledged = true;
    async_acknowledge(&event);
    pthread_join(thread, &waited);
    ck_assert_ptr_nonnull(waited);
}

TEST(a_fatal_event_flushes_a_native_queue_pair)
{
    open_without_blocking(false);
    ck_assert_int_eq(rig_receive(rig.qp, 1, 1), 0);
    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
    stand_in_raise(IBV_EVENT_QP_FATAL, rig.qp->handle);
    ck_assert_ptr_eq(expect_event(IBV_EVENT_QP_FATAL).element.qp, rig.qp);
    ck_assert(rig_is_readable(rig.channel->fd, WAIT_MS));
    expect_completion(1, IBV_WC_WR_FLUSH_ERR);
}

/* The channel gives one event, and then stays readable and gives EIO. */
static void expect_last_event(void)
{
    struct ibv_cq *cq;
    void *cq_context;

    ck_assert_int_eq(channel_get_event(rig.channel, &cq, &cq_context), 0);
    channel_acknowledge(cq, 1);
    ck_assert_int_eq(channel_get_event(rig.channel, &cq, &cq_context), -1);
    ck_assert_int_eq(errno, EIO);
    ck_assert(rig_is_readable(rig.channel->fd, 0));
}

enum {
    RACING_SENDS = 2000
};

static void *send_through_the_death(void *unused)
{
    for (int id = 0; id < RACING_SENDS; id++) {
        if (id == RIG_DEPTH / 2)
            stand_in_die();
        while (rig_send(rig.qp, id, IBV_WR_SEND, 0, 1) == ENOMEM)
            sched_yield();
    }
    return unused;
}

TEST_EACH(sends_that_race_with_the_daemons_death_are_each_flushed_once_in_order, modes)
{
    pthread_t sender;

    rig_open(modes[_i]);
    ck_assert_int_eq(pthread_create(&sender, NULL, send_through_the_death, NULL), 0);
    for (uint64_t id = 0; id < RACING_SENDS; id++) {
        struct ibv_wc wc;

        while (ibv_poll_cq(rig.cq, 1, &wc) == 0)
            sched_yield();
        ck_assert(wc.wr_id == id && wc.status == IBV_WC_WR_FLUSH_ERR);
    }
    ck_assert_int_eq(pthread_join(sender, NULL), 0);
    expect_poll(0);
}

TEST(when_the_daemon_dies_each_shared_receive_is_flushed_once)
{
    struct ibv_srq_init_attr init = {.attr = {.max_wr = 8, .max_sge = 1}};

    rig_open(true);
    struct ibv_srq *srq = srq_create(rig.pd, &init);
    struct ibv_qp *first = rig_add_qp(rig.pd, IBV_QPT_RC, srq);
    struct ext_cqe second_used = rig_receive_entry(rig_add_qp(rig.pd, IBV_QPT_RC, srq), 1);

    for (int id = 0; id < 3; id++)
        ck_assert_int_eq(rig_receive(first, id, 8), 0);
    rig_write_cqe(&second_used);
    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
    stand_in_die();
    expect_event(IBV_EVENT_DEVICE_FATAL);
    expect_last_event();
    expect_completion(1, IBV_WC_SUCCESS);
    expect_completion(0, IBV_WC_WR_FLUSH_ERR);
    expect_completion(2, IBV_WC_WR_FLUSH_ERR);
    ck_assert_int_eq(rig_receive(first, 3, 8), EINVAL);
    expect_poll(0);
}

TEST_EACH(when_the_daemon_dies_work_is_flushed_sleepers_wake_and_objects_can_be_destroyed, modes)
{
    open_without_blocking(modes[_i]);
    ck_assert_int_eq(rig_send(rig.qp, 1, IBV_WR_SEND, 0, 1) | rig_receive(rig.qp, 2, 1), 0);
    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
    stand_in_die();
    expect_event(IBV_EVENT_DEVICE_FATAL);
    expect_last_event();
    expect_completion(1, IBV_WC_WR_FLUSH_ERR);
    expect_completion(2, IBV_WC_WR_FLUSH_ERR);
    expect_poll(0);

    ck_assert_int_eq(ibv_req_notify_cq(rig.cq, 0), 0);
    ck_assert_int_eq(rig_send(rig.qp, 3, IBV_WR_SEND, 0, 1), 0);
    expect_last_event();
    expect_completion(3, IBV_WC_WR_FLUSH_ERR);

    ck_assert_ptr_null(pd_create(rig.context));
    ck_assert_int_eq(errno, EIO);
    ck_assert_int_eq(pd_destroy(rig.pd), EBUSY);
    ck_assert_int_eq(qp_destroy(rig.qp), 0);
    ck_assert_int_eq(cq_destroy(rig.cq), 0);
    ck_assert_int_eq(channel_destroy(rig.channel), 0);
    ck_assert_int_eq(mr_destroy(rig.mr), 0);
    ck_assert_int_eq(pd_destroy(rig.pd), 0);
}

TEST_EACH(a_forked_child_reaches_neither_the_queues_nor_the_daemon, modes)
{
    int status;

    rig_open(modes[_i]);
    size_t calls = stand_in_call_count();
    pid_t child = fork();

    if (child == 0) {
        rig_send(rig.qp, 1, IBV_WR_SEND, 0, 1);
        _exit(rig_move(rig.qp, IBV_QPS_ERR) != EPERM || pd_create(rig.context) ||
              context_close(rig.context));
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(stand_in_call_count(), calls);
    ck_assert_uint_eq(rig_take_doorbell(&qp_of(rig.qp)->send.doorbell), 0);
    EXPECT_WORDS(qp_of(rig.qp)->send.ring, 0, 0, 0, 0);
}
