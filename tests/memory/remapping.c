/* Each way to put other memory at a region's addresses, and those that only seem to. */
#include <signal.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pages.h"

TEST_FIXTURE(connect_and_settle, destroy_all);

/* More follows it, so it cannot grow in place. */
static uint8_t *private_pages(void)
{
    return map_pages(NULL, BYTES + PAGE, ANONYMOUS);
}

static uint8_t *shared_pages(void)
{
    return map_pages(NULL, BYTES, MAP_SHARED | MAP_ANONYMOUS);
}

static uint8_t *attach(void *address, int flags)
{
    int id = shmget(IPC_PRIVATE, BYTES, 0600);
    void *segment = shmat(id, address, flags);

    assert_done(shmctl(id, IPC_RMID, NULL));
    ck_assert_int_ne((intptr_t)segment, -1);
    return segment;
}

static uint8_t *segment_pages(void)
{
    return attach(NULL, 0);
}

/* The second page of a mapping. */
static uint8_t *tail_pages(void)
{
    return map_pages(NULL, PAGE + BYTES, ANONYMOUS) + PAGE;
}

static void unmap(uint8_t *pages)
{
    assert_done(munmap(pages, BYTES));
    map_unseen(pages, BYTES);
}

static void unmap_by_number(uint8_t *pages)
{
    assert_done(syscall(SYS_munmap, pages, BYTES));
    map_unseen(pages, BYTES);
}

static void map_over(uint8_t *pages)
{
    map_pages(pages, BYTES, ANONYMOUS | MAP_FIXED);
}

/* By number, since UCX's hook on mremap() drops the last argument. */
static void move_pages(uint8_t *from, uint8_t *to)
{
    ck_assert_int_eq(syscall(SYS_mremap, from, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, to),
                     (long)to);
}

static void move_away(uint8_t *pages)
{
    move_pages(pages, private_pages());
    map_unseen(pages, BYTES);
}

static void move_over(uint8_t *pages)
{
    move_pages(private_pages(), pages);
}

static void outgrow(uint8_t *pages)
{
    void *moved = mremap(pages, BYTES, 2 * BYTES, MREMAP_MAYMOVE);

    ck_assert(moved != pages && moved != MAP_FAILED);
    map_unseen(pages, BYTES);
}

static void shrink(uint8_t *pages)
{
    ck_assert_ptr_eq(mremap(pages - PAGE, PAGE + BYTES, PAGE, 0), pages - PAGE);
    map_unseen(pages, BYTES);
}

static void attach_over(uint8_t *pages)
{
    attach(pages, SHM_REMAP);
}

static void discard(uint8_t *pages)
{
    assert_done(madvise(pages, BYTES, MADV_DONTNEED));
}

static void punch(uint8_t *pages)
{
    assert_done(madvise(pages, BYTES, MADV_REMOVE));
}

static const struct way {
    uint8_t *(*make)(void);
    void (*replace)(uint8_t *pages);
} ways[] = {
    {private_pages, unmap},    {shared_pages, unmap},      {private_pages, unmap_by_number},
    {private_pages, map_over}, {private_pages, move_away}, {private_pages, move_over},
    {private_pages, outgrow},  {tail_pages, shrink},       {private_pages, discard},
};

static void lose_in_each_use(const struct way *way)
{
    for (enum use use = 0; use < USES; use++) {
        adopt_memory(end_of(use), way->make(), BYTES, 0);
        ck_assert_int_eq(try_use(use), IBV_WC_SUCCESS);
        way->replace(end_of(use)->memory);
        assert_out_of_reach(use);
        destroy_all();
        connect_and_settle();
    }
}

TEST_EACH(a_region_does_not_reach_what_replaces_its_pages, ways)
{
    lose_in_each_use(&ways[_i]);
}

static void detach(uint8_t *pages)
{
    assert_done(mprotect(pages - PAGE, PAGE, PROT_READ)); /* so that it is in two pieces */
    assert_done(shmdt(pages - PAGE));
    map_unseen(pages, PAGE);
}

TEST(a_region_does_not_reach_what_replaces_a_detached_segment)
{
    adopt_memory(&there, segment_pages() + PAGE, PAGE, 0);
    detach(there.memory);
    assert_out_of_reach(WRITE_TO);
}

TEST(a_region_does_not_reach_a_segment_that_is_attached_over_it)
{
    lose_in_each_use(&(struct way){private_pages, attach_over});
}

TEST(a_region_does_not_reach_what_replaces_a_hole_in_shared_memory)
{
    lose_in_each_use(&(struct way){shared_pages, punch});
}

TEST(the_pages_that_a_region_has_kept_still_work)
{
    adopt_memory(&there, map_pages(NULL, 17 * PAGE, ANONYMOUS), 17 * PAGE, 0);
    for (size_t page = 1; page < 17; page += 2)
        map_pages(there.memory + page * PAGE, PAGE, ANONYMOUS | MAP_FIXED);
    for (size_t page = 0; page < 17; page += 2) {
        write_at(page * PAGE, PAGE, IBV_WC_SUCCESS);
        ck_assert_mem_eq(there.memory + page * PAGE, here.memory, PAGE);
    }
    write_at(PAGE - 1, 2, IBV_WC_REM_ACCESS_ERR);
    ck_assert(is_zero(there.memory + PAGE, PAGE));
}

TEST(no_hole_is_forgotten_among_many)
{
    const size_t holes = 20;
    uint8_t *pages = map_pages(NULL, 2 * holes * PAGE, ANONYMOUS);

    adopt_memory(&there, pages, 2 * holes * PAGE, 0);
    for (size_t i = 0; i < holes; i++)
        map_pages(pages + 2 * (i * 7 % holes) * PAGE, PAGE, ANONYMOUS | MAP_FIXED);
    for (size_t i = 0; i < holes; i++) {
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        write_at(2 * i * PAGE, 1, IBV_WC_REM_ACCESS_ERR);
    }
}

TEST(every_region_on_the_pages_loses_them_and_a_new_one_has_the_new)
{
    uint8_t *pages = private_pages();

    adopt_memory(&there, pages, BYTES, 0);
    adopt_memory(&here, pages, PAGE, 0);
    assert_done(destroy(make_mr(there.pd, pages, BYTES, READ_WRITE)));
    struct ibv_mr *old = there.mr, *old_here = here.mr;

    unmap(pages);
    adopt_memory(&there, pages, BYTES, 0);
    adopt_memory(&here, private_pages(), BYTES, 0);
    write_at(0, PAGE, IBV_WC_SUCCESS);
    there.mr = old;
    assert_out_of_reach(WRITE_TO);

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    adopt_memory(&there, private_pages(), BYTES, 0);
    here.memory = pages;
    here.mr = old_here;
    assert_out_of_reach(SEND_FROM);
}

TEST(a_window_loses_the_pages_with_its_region)
{
    if (!extended)
        return;
    adopt_memory(&there, private_pages(), BYTES, IBV_ACCESS_MW_BIND);
    struct ibv_mw *window = make_mw(there.pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind bind = {
        1, IBV_SEND_SIGNALED, {there.mr, (uintptr_t)there.memory, PAGE, IBV_ACCESS_REMOTE_WRITE}};

    assert_done(ibv_bind_mw(there.qp, window, &bind));
    expect(there.send_cq, 1, IBV_WC_SUCCESS);
    struct work request = keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory, window->rkey, 8);

    succeed(request);
    map_over(there.memory);
    perform(request, IBV_WC_REM_ACCESS_ERR);
    ck_assert(is_zero(there.memory, PAGE));
}

TEST(only_a_new_translation_gives_a_region_the_new_pages)
{
    if (!extended)
        return;
    adopt_memory(&there, private_pages(), BYTES, 0);
    map_over(there.memory);
    assert_done(ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, READ_WRITE));
    assert_out_of_reach(WRITE_TO);

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    assert_done(
        ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, there.memory, BYTES, 0));
    write_at(0, PAGE, IBV_WC_SUCCESS);
    map_over(there.memory);
    assert_out_of_reach(WRITE_TO);
}

TEST(unmapping_before_deregistering_or_closing_is_harmless)
{
    struct ibv_context *context = ibv_open_device(here.context->device);
    uint8_t *pages = private_pages();
    struct ibv_mr *mr = make_mr(there.pd, pages, BYTES, READ_WRITE);

    ck_assert(ibv_reg_mr(ibv_alloc_pd(context), pages, BYTES, READ_WRITE));
    assert_done(munmap(pages, PAGE));
    assert_done(destroy(mr));
    assert_done(ibv_close_device(context));
    assert_done(munmap(pages, BYTES));
    assert_connection_works();
}

TEST(a_call_that_fails_or_moves_nothing_leaves_the_region_whole)
{
    uint8_t *pages = map_pages(NULL, 2 * BYTES, ANONYMOUS);

    adopt_memory(&there, pages, BYTES, 0);
    assert_done(munmap(pages + BYTES, BYTES));
    ck_assert_ptr_eq(mremap(pages, BYTES, 2 * BYTES, MREMAP_MAYMOVE), pages);
    ck_assert_ptr_eq(mremap(pages, 2 * BYTES, BYTES, MREMAP_MAYMOVE), pages);
    ck_assert_ptr_eq(mremap(pages, BYTES, (size_t)1 << 60, MREMAP_MAYMOVE), MAP_FAILED);
    ck_assert_ptr_eq(mmap(pages, BYTES, PROT_READ, MAP_SHARED | MAP_FIXED, -1, 0), MAP_FAILED);
    ck_assert_int_eq(errno, EBADF);
    ck_assert_int_eq(munmap(pages + 1, PAGE), -1);
    ck_assert_int_eq(errno, EINVAL);
    assert_done(madvise(pages, BYTES, MADV_DONTFORK));
    write_at(0, BYTES, IBV_WC_SUCCESS);
    ck_assert_mem_eq(pages, here.memory, BYTES);
}

TEST(shared_memory_is_the_same_after_madv_dontneed)
{
    adopt_memory(&there, shared_pages(), BYTES, 0);
    discard(there.memory);
    write_at(0, BYTES, IBV_WC_SUCCESS);
    ck_assert_mem_eq(there.memory, here.memory, BYTES);
}

TEST(a_childs_unmapping_takes_nothing_from_its_parent)
{
    int status;

    adopt_memory(&there, private_pages(), BYTES, 0);
    pid_t child = fork();

    if (!child)
        _exit(munmap(there.memory, BYTES));
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    write_at(0, BYTES, IBV_WC_SUCCESS);
}

static volatile sig_atomic_t signals;

static void count_and_unprotect(int signal)
{
    signals += signal == SIGSEGV ? 1 : 100;
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a plain system call
    mprotect(there.memory, BYTES, PROT_READ | PROT_WRITE);
}

TEST(protected_or_truncated_pages_fail_with_no_signal_and_work_once_they_are_back)
{
    int file = memfd_create("region", MFD_CLOEXEC);

    assert_done(ftruncate(file, BYTES));
    adopt_memory(&there, mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), BYTES, 0);
    signal(SIGSEGV, count_and_unprotect);
    signal(SIGBUS, count_and_unprotect);
    for (int truncates = 0; truncates < 2; truncates++) {
        assert_done(truncates ? ftruncate(file, 0) : mprotect(there.memory, BYTES, PROT_READ));
        write_at(0, PAGE, IBV_WC_REM_ACCESS_ERR);
        ck_assert_int_eq(signals, truncates);
        assert_done(ftruncate(file, BYTES));
        *(volatile uint8_t *)there.memory = 1;
        ck_assert_int_eq(signals, 1);
        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        write_at(0, PAGE, IBV_WC_SUCCESS);
    }
}
