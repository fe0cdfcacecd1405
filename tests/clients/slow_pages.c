/* A peer whose page comes only when the test says so. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

enum step {
    STALLED = 1,
    RELEASED
};

static int faults;

/* Only a privileged program hears of the faults that the kernel takes on its memory. */
static int open_faults(void)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

    return fd >= 0 ? fd : (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
}

static void *hold_the_page(void *unused)
{
    struct uffd_msg fault;

    ck_assert_int_eq(read(faults, &fault, sizeof(fault)), sizeof(fault));
    peer->step = STALLED;
    wait_for(peer->step == RELEASED);
    close(faults);
    return unused;
}

static void offer_slow_page(void)
{
    pthread_t thread;
    int file = memfd_create("page", MFD_CLOEXEC);

    assert_done(ftruncate(file, PAGE));
    there.memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    there.mr = make_mr(there.pd, there.memory, PAGE, READ_WRITE);
    receive(1, PAGE);
    assert_done(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE));
    faults = open_faults();
    assert_done(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
    assert_done(ioctl(faults, UFFDIO_REGISTER,
                      &(struct uffdio_register){.range = {(uintptr_t)there.memory, PAGE},
                                                .mode = UFFDIO_REGISTER_MODE_MISSING}));
    assert_done(pthread_create(&thread, NULL, hold_the_page, NULL));
}

static void start_slow_peer(void (*body)(void))
{
    if (close(open_faults()) < 0)
        test_skip("there is no userfaultfd here");
    start_peer(IBV_QPT_RC, offer_slow_page, body);
}

static void sit_out_the_stall(void)
{
    wait_for(peer->step == STALLED);
    outlast_retries();
    assert_unharmed();
    expect_empty(here.recv_cq);
    peer->step = RELEASED;
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
}

static const struct {
    enum ibv_wr_opcode opcode;
    size_t length;
} transfers[] = {{IBV_WR_SEND, PAGE},
                 {IBV_WR_RDMA_WRITE, 8},
                 {IBV_WR_RDMA_WRITE, PAGE},
                 {IBV_WR_RDMA_READ, PAGE}};

TEST_EACH(a_responders_slow_page_delays_only_the_request_for_it, transfers)
{
    start_slow_peer(stay_idle);
    continue_peer();
    post_to_peer(IBV_WR_RDMA_WRITE, 1, 0);
    expect(here.recv_cq, 1, IBV_WC_SUCCESS);
    post_to_peer(transfers[_i].opcode, 1, transfers[_i].length);
    sit_out_the_stall();
    post_to_peer(IBV_WR_RDMA_WRITE, 2, PAGE);
    expect(here.recv_cq, 2, IBV_WC_SUCCESS);
    kill_client(peer->pid);
}

static void send_the_slow_page(void)
{
    struct work request = work(IBV_WR_SEND, 1, PAGE);

    request.sge = segment(&there, 0, PAGE);
    assert_done(try_post(there.qp, request));
    expect(there.send_cq, 1, IBV_WC_SUCCESS);
    ck_assert(!is_readable(there.context->async_fd, 0));
}

TEST(a_requesters_slow_page_delays_only_the_requester)
{
    start_slow_peer(send_the_slow_page);
    assert_done(try_receive(peer->qp, 1, segment(&here, 0, PAGE)));
    continue_peer();
    sit_out_the_stall();
    ck_assert(is_zero(here.memory, PAGE));
    finish_client(peer->pid);
}
