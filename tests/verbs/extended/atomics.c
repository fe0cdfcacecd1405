/* Fetch-and-add and compare-and-swap. */
#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

#define RESULTS ((uint64_t *)here.memory)
#define TARGET (*(uint64_t *)there.memory)

static struct work atomic(enum ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap)
{
    struct work request = work(opcode, 1, 8);

    request.wr.wr.atomic.compare_add = compare_add;
    request.wr.wr.atomic.swap = swap;
    return request;
}

TEST(fetch_and_add_returns_the_old_value_and_wraps)
{
    TARGET = 0xfffffffefffffff0;

    struct ibv_wc wc = succeed(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 0x100000020, 0));

    ck_assert(wc.opcode == IBV_WC_FETCH_ADD && wc.byte_len == 8);
    ck_assert_uint_eq(RESULTS[0], 0xfffffffefffffff0);
    ck_assert_uint_eq(TARGET, 0x10);
    ck_assert(is_zero(there.memory + 8, 8));
}

TEST(compare_and_swap_swaps_only_when_all_64_bits_match)
{
    TARGET = 0x1122334455667788;
    succeed(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 0x55667788, 1));
    ck_assert(RESULTS[0] == 0x1122334455667788 && TARGET == RESULTS[0]);

    struct ibv_wc wc = succeed(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, TARGET, 0x0102030405060708));

    ck_assert(wc.opcode == IBV_WC_COMP_SWAP && wc.byte_len == 8);
    ck_assert(RESULTS[0] == 0x1122334455667788 && TARGET == 0x0102030405060708);
}

TEST(additions_from_many_queue_pairs_each_see_a_value_of_their_own)
{
    enum {
        QPS = 8,
        BATCH = QPS * QUEUE_DEPTH,
        TOTAL = 8 * BATCH
    };
    static bool seen[TOTAL];
    struct ibv_qp *qps[QPS];

    for (int i = 0; i < QPS; i++)
        connect_qps(qps[i] = add_qp(&here, IBV_QPT_RC), add_qp(&there, IBV_QPT_RC));
    for (size_t i = 0; i < TOTAL; i++) {
        struct work request = atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);

        request.sge.addr += 8 * i;
        assert_done(try_post(qps[i % QPS], request));
        for (int left = (i + 1) % BATCH ? 0 : BATCH; left; left--)
            expect_sent(1);
    }
    ck_assert_uint_eq(TARGET, TOTAL);
    for (int i = 0; i < TOTAL; i++) {
        ck_assert(RESULTS[i] < TOTAL && !seen[RESULTS[i]]);
        seen[RESULTS[i]] = true;
    }
}

TEST(a_misaligned_atomic_is_an_invalid_request)
{
    struct work request = atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);

    request.wr.wr.atomic.remote_addr += 4;
    perform(request, IBV_WC_REM_INV_REQ_ERR);
    assert_delivered(0);
    ck_assert_ptr_eq(expect_event(there.context, IBV_EVENT_QP_REQ_ERR).element.qp, there.qp);
}

TEST(an_atomic_needs_the_regions_right)
{
    there.mr = make_mr(there.pd, there.memory, PAGE, READ_WRITE);
    perform(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
}

TEST(an_atomic_must_lie_wholly_inside_its_region)
{
    there.mr = make_mr(there.pd, there.memory, 7, READ_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    perform(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 0, UINT64_MAX), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
}

TEST(an_atomic_needs_room_for_its_result)
{
    struct work request = atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);
    uint64_t before = RESULTS[0];

    request.sge.length = 4;
    if (try_post(here.qp, request) == 0)
        expect(here.send_cq, 1, IBV_WC_LOC_LEN_ERR);
    ck_assert_uint_eq(RESULTS[0], before);
}

TEST(an_atomic_needs_a_writable_place_for_its_result)
{
    here.mr = make_mr(here.pd, here.memory, PAGE, 0);
    perform(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0), IBV_WC_LOC_PROT_ERR);
}
