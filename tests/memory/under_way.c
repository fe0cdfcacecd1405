/* What needs a warning before the pages go: copies that have begun, and a peer's own stores. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "base/thread_state.h"
#include "memory/kernel.h"
#include "pages.h"

TEST_FIXTURE(connect_and_settle, destroy_all);

static _Atomic pid_t mapper;
static atomic_bool mapped;

static void *map_over(void *unused)
{
    mapper = gettid();
    map_pages(there.memory, there.mr->length, ANONYMOUS | MAP_FIXED);
    mapped = true;
    return unused;
}

TEST(a_stream_of_writes_leaves_no_byte_in_a_mapping_that_cuts_into_it)
{
    for (int round = 0; round < 20; round++) {
        pthread_t thread;

        adopt_memory(&there, map_pages(NULL, MEMORY_SIZE, ANONYMOUS), MEMORY_SIZE, 0);
        for (int i = 0; i < QUEUE_DEPTH / 2; i++)
            post(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
        assert_done(pthread_create(&thread, NULL, map_over, NULL));
        wait_for(next_completion(here.send_cq).status != IBV_WC_SUCCESS ||
                 try_post(here.qp, work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE)));
        assert_done(pthread_join(thread, NULL));
        ck_assert(is_zero(there.memory, MEMORY_SIZE));
        assert_done(munmap(there.memory, MEMORY_SIZE));
        destroy_all();
        connect_rc();
    }
}

/* It shows too that a program can have its own userfaultfd on a region. */
TEST(a_mapping_waits_for_a_copy_that_is_stalled_in_its_pages)
{
    int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffd_msg fault;
    pthread_t thread;

    if (faults < 0)
        test_skip("there is no userfaultfd here");
    int file = memfd_create("region", MFD_CLOEXEC);

    assert_done(ftruncate(file, PAGE));
    adopt_memory(&there, mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), PAGE, 0);
    assert_done(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE));
    assert_done(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
    assert_done(ioctl(faults, UFFDIO_REGISTER,
                      &(struct uffdio_register){.range = {(uintptr_t)there.memory, PAGE},
                                                .mode = UFFDIO_REGISTER_MODE_MISSING}));
    post(work(IBV_WR_RDMA_WRITE, 1, 64));
    ck_assert_int_eq(read(faults, &fault, sizeof(fault)), sizeof(fault));
    assert_done(pthread_create(&thread, NULL, map_over, NULL));
    wait_for(mapped || (mapper && thread_state(getpid(), mapper) == 'S'));
    assert_done(close(faults));
    assert_done(pthread_join(thread, NULL));
    expect_sent(1);
    ck_assert(is_zero(there.memory, PAGE));
    ck_assert_mem_eq(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), here.memory, 64);
}

static atomic_int stores;
static bool maps_before_store;

/* The provider calls this in place of the C library's. */
ssize_t process_vm_writev(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                          const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    pthread_t thread;

    stores++;
    if (maps_before_store && pthread_create(&thread, NULL, map_over, NULL) == 0)
        pthread_join(thread, NULL);
    return syscall(SYS_process_vm_writev, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

/* The pause lets the target's thread fall asleep, which is when it offers its page. */
static enum ibv_wc_status write_alone(void)
{
    usleep(200);
    post(work(IBV_WR_RDMA_WRITE, 1, 8));
    return next_completion(here.send_cq).status;
}

TEST_WITH(a_peer_that_was_offered_the_page_stores_nothing_in_its_successor, 2, TEST_DEFAULT_SECONDS)
{
    adopt_memory(&there, map_pages(NULL, PAGE, ANONYMOUS), PAGE, 0);
    wait_for(write_alone() == IBV_WC_SUCCESS && stores);
    if (_i)
        maps_before_store = true;
    else
        map_over(NULL);
    wait_for(write_alone() == IBV_WC_REM_ACCESS_ERR);
    ck_assert(is_zero(there.memory, PAGE));
}

TEST(an_unmapping_that_no_hook_saw_is_noticed_as_the_addresses_are_used_again)
{
    adopt_memory(&there, map_pages(NULL, BYTES, ANONYMOUS), BYTES, 0);
    assert_done(kernel_call(SYS_munmap, (long)there.memory, BYTES));
    ck_assert_ptr_eq(map_pages(there.memory, BYTES, ANONYMOUS), there.memory);
    assert_out_of_reach(WRITE_TO);
}

static volatile sig_atomic_t ticks;

static void map_and_unmap(int signal)
{
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): plain system calls, and the point
    munmap(mmap(NULL, PAGE, PROT_READ, ANONYMOUS, -1, 0), PAGE);
    ticks += signal == SIGPROF;
}

TEST(a_signal_handler_may_map_memory_in_the_midst_of_anything)
{
    signal(SIGPROF, map_and_unmap);
    assert_done(setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL));
    while (ticks < 20) {
        adopt_memory(&there, map_pages(NULL, PAGE, ANONYMOUS), PAGE, 0);
        write_at(0, PAGE, IBV_WC_SUCCESS);
        for (int i = 0; i < 100; i++)
            map_and_unmap(0);
        assert_done(munmap(there.memory, PAGE));
        assert_done(destroy(there.mr));
    }
    assert_done(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL));
}

static void *write_once(void *unused)
{
    write_at(0, 8, IBV_WC_SUCCESS);
    return unused;
}

TEST(threads_that_have_copied_and_ended_are_forgotten)
{
    const size_t size = 4 << 20;

    for (int i = 0; i < 4; i++) {
        void *stack = map_pages(NULL, size, ANONYMOUS);
        pthread_attr_t attributes;
        pthread_t thread;

        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, size);
        assert_done(pthread_create(&thread, i % 2 ? &attributes : NULL, write_once, NULL));
        assert_done(pthread_join(thread, NULL));
        pthread_attr_destroy(&attributes);
        assert_done(mprotect(stack, size, PROT_NONE));
    }
    adopt_memory(&there, map_pages(NULL, PAGE, ANONYMOUS), PAGE, 0);
    map_over(NULL);
    assert_out_of_reach(WRITE_TO);
}
