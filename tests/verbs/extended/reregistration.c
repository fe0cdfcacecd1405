/* Changing a region's memory, access and domain in place. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

TEST(a_moved_region_is_named_by_its_new_address_only)
{
    uint8_t *moved = make_memory(3 * PAGE) + 11;

    succeed(work(IBV_WR_RDMA_WRITE, 1, 8));
    assert_done(ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, moved, 2 * PAGE, 0));
    ck_assert(there.mr->addr == moved && there.mr->length == 2 * PAGE);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)moved, there.mr->rkey, 2 * PAGE));
    ck_assert(!memcmp(moved, here.memory, 2 * PAGE));
    perform(work(IBV_WR_RDMA_WRITE, 1, 16), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(8);
}

TEST(a_change_of_access_keeps_the_chosen_address)
{
    const uint64_t base = 0x7000000;
    struct ibv_mr *mr = own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, there.memory, PAGE, base, 0));

    assert_done(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, READ_WRITE));
    succeed(keyed_work(IBV_WR_RDMA_WRITE, base, mr->rkey, 8));
    assert_done(
        ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ));
    succeed(keyed_work(IBV_WR_RDMA_READ, base, mr->rkey, 8));
    perform(keyed_work(IBV_WR_RDMA_WRITE, base, mr->rkey, 16), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(8);
}

TEST(a_region_moves_between_domains)
{
    struct ibv_pd *first = make_pd(there.context);
    struct ibv_pd *last = make_pd(there.context);

    there.mr = make_mr(first, there.memory, PAGE, READ_WRITE);
    assert_done(ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_PD, there.pd, NULL, 0, 0));
    ck_assert_ptr_eq(there.mr->pd, there.pd);
    assert_done(destroy(first));
    succeed(work(IBV_WR_RDMA_WRITE, 1, 8));
    assert_done(ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_PD, last, NULL, 0, 0));
    ck_assert_int_eq(destroy(last), EBUSY);
    perform(work(IBV_WR_RDMA_WRITE, 1, 16), IBV_WC_REM_ACCESS_ERR);
}

TEST(a_refused_change_leaves_the_region_working)
{
    struct ibv_mr *mr = there.mr;
    const int access = IBV_REREG_MR_CHANGE_ACCESS, translation = IBV_REREG_MR_CHANGE_TRANSLATION;

    ck_assert_int_eq(ibv_rereg_mr(mr, 1 << 10, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_INPUT);
    ck_assert_int_eq(ibv_rereg_mr(mr, translation, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_INPUT);
    ck_assert_int_ne(ibv_rereg_mr(mr, access, NULL, NULL, 0, IBV_ACCESS_REMOTE_WRITE), 0);
    ck_assert_int_ne(ibv_rereg_mr(mr, translation, NULL, there.memory, (size_t)1 << 40, 0), 0);
    ck_assert_int_ne(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, here.pd, NULL, 0, 0), 0);
    succeed(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
    assert_delivered(MEMORY_SIZE);
}

TEST(read_only_memory_cannot_be_made_writable)
{
    static const char text[] = "read-only";
    struct ibv_mr *mr = make_mr(there.pd, (void *)text, sizeof(text), 0);

    ck_assert_int_ne(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, READ_WRITE), 0);
    ck_assert_int_eq(errno, EFAULT);
}
