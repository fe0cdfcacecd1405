/* Puts files of the program's at the numbers of the library's descriptors, and carries on. */
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "victim.h"

enum {
    FIRST = 32, /* the library's lowest number */
    END = 96,   /* and past its highest */
    MOST = 24,  /* descriptors that it holds */
    CONTENT = 0x1234,
};

/* Each holds CONTENT, so that a read shows as well as a write. */
static const enum kind {
    REGULAR,
    EVENTFD,
    SOCKET,
} kinds[] = {REGULAR, EVENTFD, SOCKET};

static enum kind kind;
static int file, far_end;
static bool replaced[END];
static struct rdma_event_channel *events;
static struct rdma_cm_id *id;

static bool is_open(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

static void open_file(void)
{
    const uint64_t content = CONTENT;
    int ends[2];

    if (kind == SOCKET) {
        assert_done(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
        file = ends[0];
        far_end = ends[1];
    } else {
        file = far_end = kind == EVENTFD ? eventfd(0, EFD_NONBLOCK) : memfd_create("log", 0);
    }
    ck_assert_int_eq(write(far_end, &content, sizeof(content)), sizeof(content));
    lseek(file, 0, SEEK_SET);
}

static void assert_still_open(void)
{
    for (int fd = FIRST; fd < END; fd++)
        ck_assert_msg(!replaced[fd] || is_open(fd), "descriptor %d was closed", fd);
}

static void assert_untouched(void)
{
    uint64_t content[2];

    assert_still_open();
    ck_assert_int_eq(read(file, content, sizeof(content)), sizeof(content[0]));
    ck_assert_uint_eq(content[0], CONTENT);
    if (kind == SOCKET)
        ck_assert(!is_readable(far_end, 0)); /* neither written to nor shut down */
}

static void open_everything(void)
{
    open_file();
    while (!is_open(FIRST - 1))
        ck_assert_int_ge(open("/dev/null", O_RDONLY), 0);
    ck_assert(!is_open(FIRST));
    connect_rc();
    events = rdma_create_event_channel();
    ck_assert_ptr_nonnull(events);
    assert_done(rdma_create_id(events, &id, NULL, RDMA_PS_TCP));
    ck_assert(!is_open(END));

    assert_done(fcntl(events->fd, F_SETFL, O_NONBLOCK));
    assert_done(fcntl(here.channel->fd, F_SETFL, O_NONBLOCK));
    assert_done(fcntl(here.context->async_fd, F_SETFL, O_NONBLOCK));
    assert_done(ibv_req_notify_cq(here.send_cq, 0));
}

static void replace(int fd)
{
    ck_assert_int_eq(dup2(file, fd), fd);
    replaced[fd] = true;
}

static void take_events(void)
{
    struct ibv_async_event event;
    struct rdma_cm_event *cm_event;
    struct ibv_cq *cq;
    void *cq_context;

    if (ibv_get_cq_event(here.channel, &cq, &cq_context) == 0)
        ibv_ack_cq_events(cq, 1);
    if (ibv_get_async_event(here.context, &event) == 0)
        ibv_ack_async_event(&event);
    if (rdma_get_cm_event(events, &cm_event) == 0)
        rdma_ack_cm_event(cm_event);
}

/* A call may fail, but each request completes and everything can be destroyed. */
static void carry_on(void)
{
    pid_t child = check_fork();

    if (!child) {
        assert_still_open();
        _exit(0);
    }
    finish_client(child);
    post(work(IBV_WR_RDMA_WRITE, 1, PAGE));
    if (next_completion(here.send_cq).status == IBV_WC_SUCCESS)
        assert_delivered(PAGE);
    if (!ibv_query_port(here.context, PORT, &port))
        ck_assert_int_eq(port.state, IBV_PORT_ACTIVE);
    take_events();
    rdma_destroy_id(id);
    rdma_destroy_event_channel(events);
    destroy_all();
    assert_untouched();
}

TEST_EACH(files_opened_after_closefrom_are_never_touched, kinds)
{
    kind = kinds[_i];
    open_everything();
    closefrom(FIRST);
    for (int fd = FIRST; fd < END; fd++)
        replace(fd);
    carry_on();
}

static void replace_one(int index)
{
    int fd = FIRST;

    open_everything();
    while (fd < END && (!is_open(fd) || index--))
        fd++;
    if (fd < END)
        replace(fd);
    carry_on();
}

/* A process for each of the library's descriptors, and at least one that replaces none. */
TEST_EACH(a_file_put_over_any_one_descriptor_is_never_touched, kinds)
{
    pid_t children[MOST + 1];

    kind = kinds[_i];
    for (int i = 0; i <= MOST; i++) {
        children[i] = check_fork();
        if (!children[i]) {
            replace_one(i);
            ck_assert(i < MOST || !memchr(replaced, true, sizeof(replaced)));
            _exit(0);
        }
    }
    for (int i = 0; i <= MOST; i++)
        finish_client(children[i]);
}

TEST(a_device_opened_after_closefrom_outlives_the_one_before)
{
    open_everything();
    struct ibv_context *lost[] = {here.context, there.context};

    closefrom(FIRST);
    here = there = (struct end){0};
    connect_rc();
    assert_done(ibv_close_device(lost[0]));
    assert_done(ibv_close_device(lost[1]));
    assert_unharmed();
}
