/* Asynchronous events: who gets them, the descriptor, and acknowledgement. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static void break_responder(void)
{
    perform(keyed_work(IBV_WR_RDMA_WRITE, 0, 0, 8), IBV_WC_REM_ACCESS_ERR);
    ck_assert(is_readable(there.context->async_fd, DEADLINE_SECONDS * 1000));
}

TEST(a_responder_hears_of_an_access_error_and_no_one_else_does)
{
    break_responder();

    /* MANA's own event gives no reason. */
    struct ibv_async_event event =
        expect_event(there.context, extended ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_FATAL);

    ck_assert_ptr_eq(event.element.qp, there.qp);
    let_device_run();
    ck_assert(!is_readable(there.context->async_fd, 0));
    ck_assert(!is_readable(here.context->async_fd, 0));
}

TEST(the_event_descriptor_works_with_epoll_and_without_blocking)
{
    struct epoll_event ready = {.events = EPOLLIN};
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct ibv_async_event event;

    assert_done(fcntl(there.context->async_fd, F_SETFL, O_NONBLOCK));
    assert_done(epoll_ctl(epoll, EPOLL_CTL_ADD, there.context->async_fd, &ready));
    ck_assert(ibv_get_async_event(there.context, &event) == -1 && errno == EAGAIN);
    break_responder();
    ck_assert_int_eq(epoll_wait(epoll, &ready, 1, 0), 1);
    assert_done(ibv_get_async_event(there.context, &event));
    ibv_ack_async_event(&event);
    ck_assert_int_eq(epoll_wait(epoll, &ready, 1, 0), 0);
    close(epoll);
}

TEST(an_event_that_was_never_taken_goes_with_its_queue_pair)
{
    struct ibv_async_event event;

    break_responder();
    assert_done(destroy(there.qp));
    add_qp(&there, IBV_QPT_RC);
    assert_done(fcntl(there.context->async_fd, F_SETFL, O_NONBLOCK));
    ck_assert(ibv_get_async_event(there.context, &event) == -1 && errno == EAGAIN);
}

TEST(events_that_wait_unread_are_all_kept_in_order)
{
    enum {
        COUNT = 400
    };
    struct ibv_qp *responders[COUNT];

    for (int i = 0; i < COUNT; i++) {
        responders[i] = add_qp(&there, IBV_QPT_RC);
        move(here.qp, IBV_QPS_RESET);
        connect_qps(here.qp, responders[i]);
        break_responder();
    }
    for (int i = 0; i < COUNT; i++) {
        enum ibv_event_type type = extended ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_FATAL;

        ck_assert_ptr_eq(expect_event(there.context, type).element.qp, responders[i]);
    }
}

static atomic_bool destroyed;

static void *destroy_qp(void *qp)
{
    destroyed = ibv_destroy_qp(qp) == 0;
    return NULL;
}

TEST(destroying_a_queue_pair_waits_until_its_events_are_acknowledged)
{
    struct ibv_qp_init_attr shape = qp_shape(&there, IBV_QPT_RC);
    struct ibv_async_event event;
    pthread_t thread;

    here.qp = NULL;
    there.qp = ibv_create_qp(there.pd, &shape);
    connect_ends(IBV_QPT_RC);
    break_responder();
    assert_done(ibv_get_async_event(there.context, &event));
    assert_done(pthread_create(&thread, NULL, destroy_qp, there.qp));
    let_device_run();
    ck_assert(!destroyed);

    /* The wait must not hold up the context's other calls. */
    make_pd(there.context);
    ibv_ack_async_event(&event);
    assert_done(pthread_join(thread, NULL));
    ck_assert(destroyed);
}
