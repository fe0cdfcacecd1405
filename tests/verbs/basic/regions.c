/* Registration: which memory and flags it takes, and how keys name the bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

static uint8_t *map_pages(size_t count, int protection)
{
    void *pages = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert_ptr_ne(pages, MAP_FAILED);
    return pages;
}

TEST(a_region_reports_what_was_registered)
{
    struct ibv_mr *mr = make_mr(here.pd, here.memory + 5, 1000, READ_WRITE);

    ck_assert_ptr_eq(mr->addr, here.memory + 5);
    ck_assert_uint_eq(mr->length, 1000);
    ck_assert_ptr_eq(mr->pd, here.pd);
    ck_assert_ptr_eq(mr->context, here.context);
    ck_assert_uint_ne(mr->lkey, here.mr->lkey);
    ck_assert_uint_ne(mr->rkey, here.mr->rkey);
}

TEST(illegal_access_flags_are_refused)
{
    assert_refused(ibv_reg_mr(here.pd, here.memory, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    assert_refused(ibv_reg_mr(here.pd, here.memory, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
    assert_refused(ibv_reg_mr(here.pd, here.memory, PAGE, 1 << 15), EINVAL);
}

TEST(optional_access_flags_are_ignored)
{
    there.mr = make_mr(there.pd, there.memory, PAGE,
                       READ_WRITE | IBV_ACCESS_RELAXED_ORDERING | IBV_ACCESS_OPTIONAL_FIRST << 5);
    succeed(work(IBV_WR_RDMA_WRITE, 1, PAGE));
    assert_delivered(PAGE);
}

TEST(a_range_with_a_hole_is_refused_at_once)
{
    uint8_t *pages = map_pages(3, PROT_READ | PROT_WRITE);

    assert_done(munmap(pages + PAGE, PAGE));
    assert_refused(ibv_reg_mr(here.pd, pages + PAGE, PAGE, 0), EFAULT);
    assert_refused(ibv_reg_mr(here.pd, pages, 3 * PAGE, READ_WRITE), EFAULT);
    assert_refused(ibv_reg_mr(here.pd, pages, PAGE + 1, READ_WRITE), EFAULT);
    assert_refused(ibv_reg_mr(here.pd, NULL, PAGE, 0), EFAULT);
    assert_refused(ibv_reg_mr(here.pd, map_pages(1, PROT_NONE), PAGE, 0), EFAULT);
    make_mr(here.pd, pages, PAGE, READ_WRITE);
}

TEST(a_range_that_wraps_is_refused)
{
    assert_refused(ibv_reg_mr(here.pd, here.memory, SIZE_MAX, 0), EINVAL);
    assert_refused(ibv_reg_mr_iova2(here.pd, here.memory, 2 * PAGE, -PAGE, READ_WRITE), EINVAL);
}

TEST(an_empty_region_needs_the_extensions)
{
    if (extended)
        make_mr(here.pd, here.memory + 1, 0, READ_WRITE);
    else
        assert_refused(ibv_reg_mr(here.pd, here.memory, 0, READ_WRITE), EINVAL);
}

TEST(read_only_memory_can_be_sent_but_not_registered_for_writing)
{
    static const char text[] = "bytes in a read-only segment";
    struct work request = work(IBV_WR_RDMA_WRITE, 1, sizeof(text));
    uint8_t *pages = map_pages(2, PROT_READ | PROT_WRITE);

    assert_done(mprotect(pages + PAGE, PAGE, PROT_READ));
    assert_refused(ibv_reg_mr(here.pd, pages, PAGE + 1, IBV_ACCESS_LOCAL_WRITE), EFAULT);
    assert_refused(ibv_reg_mr(here.pd, (void *)text, sizeof(text), READ_WRITE), EFAULT);

    struct ibv_mr *mr = make_mr(here.pd, (void *)text, sizeof(text), IBV_ACCESS_REMOTE_READ);

    request.sge = (struct ibv_sge){(uintptr_t)text, sizeof(text), mr->lkey};
    succeed(request);
    ck_assert_str_eq((char *)there.memory, text);
}

TEST(overlapping_regions_are_independent)
{
    struct ibv_mr *first = make_mr(there.pd, there.memory, 2 * PAGE + 7, READ_WRITE);
    struct ibv_mr *second = make_mr(there.pd, there.memory, 3 * PAGE, READ_WRITE);

    assert_done(destroy(first));
    assert_done(destroy(there.mr));
    there.mr = second;
    succeed(work(IBV_WR_RDMA_WRITE, 1, 3 * PAGE));
    assert_delivered(3 * PAGE);
}

TEST(a_region_spans_mappings_of_different_kinds)
{
    uint8_t *pages = map_pages(3, PROT_READ | PROT_WRITE);

    ck_assert_ptr_eq(mmap(pages + PAGE, PAGE, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                     pages + PAGE);

    struct ibv_mr *mr = make_mr(there.pd, pages, 3 * PAGE, READ_WRITE);

    succeed(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)pages, mr->rkey, 3 * PAGE));
    ck_assert(!memcmp(pages, here.memory, 3 * PAGE));
}

TEST(registration_needs_no_locked_memory)
{
    const size_t size = 32 << 20;

    assert_done(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}));
    connect_rc();
    make_mr(here.pd, make_memory(size), size, READ_WRITE);
    assert_connection_works();
}

/* The region starts 100 bytes into a page. Linux asks the same of a chosen address, but for 0. */
static const uint64_t chosen_addresses[] = {100, 0x7000000064, 0xfffffffffff00064, 0};

TEST_EACH(keys_name_a_region_by_its_chosen_address, chosen_addresses)
{
    const size_t length = 2 * PAGE;
    uint64_t address = chosen_addresses[_i];
    uint8_t *start = there.memory + (address ? 100 : 0);
    struct ibv_mr *mr =
        own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, start, length + 9, address, READ_WRITE));

    succeed(keyed_work(IBV_WR_RDMA_WRITE, address + 9, mr->rkey, length));
    ck_assert(!memcmp(start + 9, here.memory, length));
    ck_assert(is_zero(there.memory, start + 9 - there.memory));

    assert_done(try_receive(there.qp, 1, (struct ibv_sge){address, 9, mr->lkey}));
    succeed(work(IBV_WR_SEND, 1, 9));
    expect_received(1);
    ck_assert_mem_eq(start, here.memory, 9);

    perform(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)start, mr->rkey, 1), IBV_WC_REM_ACCESS_ERR);
}

TEST(a_zero_based_region_is_named_by_offsets)
{
    uint8_t *start = there.memory + PAGE;
    struct ibv_mr *mr = make_mr(there.pd, start, 2 * PAGE, READ_WRITE | IBV_ACCESS_ZERO_BASED);

    succeed(keyed_work(IBV_WR_RDMA_WRITE, PAGE - 3, mr->rkey, 100));
    ck_assert_mem_eq(start + PAGE - 3, here.memory, 100);
    perform(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)start, mr->rkey, 1), IBV_WC_REM_ACCESS_ERR);
}

TEST(two_regions_may_choose_the_same_address)
{
    struct ibv_mr *first =
        own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, there.memory, 8, 0, READ_WRITE));
    struct ibv_mr *second =
        own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, there.memory + PAGE, 8, 0, READ_WRITE));

    succeed(keyed_work(IBV_WR_RDMA_WRITE, 0, first->rkey, 8));
    assert_delivered(8);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, 0, second->rkey, 8));
    ck_assert_mem_eq(there.memory + PAGE, here.memory, 8);
}

TEST(a_deregistered_key_is_dead_even_when_its_memory_is_registered_again)
{
    uint32_t old_key = there.mr->rkey;

    succeed(work(IBV_WR_RDMA_WRITE, 1, 1));
    assert_done(destroy(there.mr));
    there.mr = make_mr(there.pd, there.memory, MEMORY_SIZE, READ_WRITE);
    perform(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory, old_key, 100),
            IBV_WC_REM_ACCESS_ERR);
    assert_delivered(1);
}
