/* Gives a call one more descriptor at a time, in the program, the daemon or the adapter. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "victim.h"

enum {
    ENOUGH = 32
};

static struct rdma_event_channel *events;
static struct rdma_cm_id *listener;

static void set_up(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    connect_rc();
    events = rdma_create_event_channel();
    ck_assert_ptr_nonnull(events);
    assert_done(rdma_create_id(events, &listener, NULL, RDMA_PS_TCP));
    assert_done(rdma_bind_addr(listener, (struct sockaddr *)&address));
}

static void tear_down(void)
{
    assert_done(rdma_destroy_id(listener));
    rdma_destroy_event_channel(events);
    destroy_all();
}

TEST_FIXTURE(set_up, tear_down);

/* Each makes something and destroys it, and returns 0 or the errno of the making. */

static int list_devices(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);

    if (!list)
        return errno;
    ck_assert_ptr_nonnull(list[0]);
    ibv_free_device_list(list);
    return 0;
}

static int open_device(void)
{
    struct ibv_context *context = ibv_open_device(here.context->device);

    return context ? ibv_close_device(context) : errno;
}

/* A channel that is granted must work. */
static int open_channel(void)
{
    struct ibv_comp_channel *channel = ibv_create_comp_channel(here.context);

    if (!channel)
        return errno;
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct ibv_cq *cq = shape.recv_cq = make_cq(here.context, CQ_DEPTH, channel);
    struct ibv_qp *qp = make_qp(here.pd, &shape);

    raise_to(qp, IBV_QPS_RTS, NO_SUCH_QP);
    assert_done(ibv_req_notify_cq(cq, 0));
    assert_done(try_receive(qp, 1, segment(&here, 0, 8)));
    move(qp, IBV_QPS_ERR);
    expect_notice(cq);
    assert_done(destroy(qp));
    assert_done(destroy(cq));
    return ibv_destroy_comp_channel(channel);
}

static int open_cm_channel(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();

    if (!channel)
        return errno;
    rdma_destroy_event_channel(channel);
    return 0;
}

static int register_memory(void)
{
    struct ibv_mr *mr = ibv_reg_mr(here.pd, here.memory, PAGE, READ_WRITE);

    return mr ? ibv_dereg_mr(mr) : errno;
}

static bool is_open(pid_t pid, int fd)
{
    struct stat status;
    char link[64];

    snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, fd);
    return lstat(link, &status) == 0;
}

static int count_open(pid_t pid)
{
    int count = 0;

    for (int fd = 0; fd < 512; fd++)
        count += is_open(pid, fd);
    return count;
}

/* The limit under which exactly `room` numbers are free. */
static rlim_t limit_with_room(pid_t pid, int room)
{
    int fd = 0;

    while (is_open(pid, fd) || room--)
        fd++;
    return (rlim_t)fd;
}

/* Returns how many times the call was refused before it had room. */
static int starve(pid_t pid, int (*call)(void))
{
    struct rlimit usual;
    int room = 0;

    assert_done(prlimit(pid, RLIMIT_NOFILE, NULL, &usual));
    assert_unharmed();
    for (int before = count_open(pid);; room++) {
        struct rlimit low = {limit_with_room(pid, room), usual.rlim_max};

        ck_assert_int_lt(room, ENOUGH);
        assert_done(prlimit(pid, RLIMIT_NOFILE, &low, NULL));
        int error = call();

        assert_done(prlimit(pid, RLIMIT_NOFILE, &usual, NULL));
        ck_assert_msg(!error || error == EMFILE, "with room for %d: %s", room, strerror(error));
        wait_for(count_open(pid) <= before);
        assert_unharmed();
        assert_done(rdma_listen(listener, 1));
        if (!error)
            return room;
    }
}

static const struct {
    int (*call)(void);
    bool needs_descriptor;
} calls[] = {
    {list_devices, true},    {open_device, true},      {open_channel, true},
    {open_cm_channel, true}, {register_memory, false},
};

TEST_EACH(a_program_at_its_limit_gets_emfile_and_keeps_what_it_has, calls)
{
    pid_t daemon = pid_from("DAEMON_PID");
    int before = count_open(daemon);

    ck_assert_int_eq(starve(getpid(), calls[_i].call) > 0, calls[_i].needs_descriptor);
    wait_for(count_open(daemon) <= before);
}

TEST_EACH(a_daemon_at_its_limit_gives_emfile_and_keeps_what_it_has, calls)
{
    ck_assert_int_eq(starve(pid_from("DAEMON_PID"), calls[_i].call) > 0,
                     calls[_i].needs_descriptor);
}

TEST(an_adapter_at_its_limit_gives_emfile_and_keeps_what_it_has)
{
    ck_assert_int_gt(starve(pid_from("ADAPTER_PID"), open_device), 0);
    ck_assert_int_gt(starve(pid_from("ADAPTER_PID"), open_channel), 0);
}
