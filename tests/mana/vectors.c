/* Doorbells, the window and queue entries, built with our masks and compared with literal bytes. */
#include "mana/cqe.h"
#include "mana/registers.h"
#include "mana/wqe.h"
#include "support/test.h"

TEST(doorbells)
{
    ck_assert_uint_eq(mana_doorbell_wq(0x123456, 0xfedcba98), 0xfedcba9800123456);
    ck_assert_uint_eq(mana_doorbell_psn(0x21, 0xabcdef), 0x00abcdef01000021);
    ck_assert_uint_eq(mana_doorbell_consumer(7, 8 * 64 + 3, 64, true), 0x8000000300000007);
    ck_assert_uint_eq(mana_doorbell_consumer(7, 8 * 64 - 1, 64, false), 0x000001ff00000007);
}

TEST(the_window_packs_four_frame_numbers_of_fifty_two_bits)
{
    static const uint64_t rings[] = {0x1060504030201000, 0x2000, 0x3000, 0xf000000000004000};
    static const uint8_t bytes[28] = {1, 2, 3, 4, 5, 6, 2, [12] = 3, [18] = 4, [24] = 0x01, 0xf0};
    struct mana_window window = {0};

    for (int ring = 0; ring < MANA_WINDOW_RINGS; ring++)
        mana_window_set_ring(&window, ring, rings[ring]);
    ck_assert_mem_eq(&window, bytes, sizeof(bytes));
    for (int ring = 0; ring < MANA_WINDOW_RINGS; ring++)
        ck_assert_uint_eq(mana_window_ring(&window, ring), rings[ring]);
}

TEST(a_write_with_immediate)
{
    static const uint32_t words[16] = {0,    0x44000701, 0xabcdefc6,  9,    0x11, 0x22, 0x33,
                                       5000, 0x01020304, [12] = 0x66, 0x55, 0x77, 5000};
    const struct {
        struct mana_wqe_header header;
        struct mana_send_oob oob;
        uint64_t gap;
        struct mana_sge sge;
    } wqe = {
        .header.flags = MANA_PUT(MANA_WQE_SGE_COUNT, 1) | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_32) |
                        MANA_PUT(MANA_WQE_DATA_UNIT, 1024) | MANA_WQE_CHECK_SEQUENCE,
        .oob = {.control = MANA_WQE_WRITE_IMMEDIATE | MANA_SEND_SIGNALED | MANA_SEND_SOLICITED |
                           MANA_PUT(MANA_SEND_PSN, 0xabcdef),
                .sequence = 9,
                .rdma = {.address_high = 0x11, .address_low = 0x22, .rkey = 0x33, .length = 5000},
                .write_immediate = 0x01020304},
        .sge = {.address = 0x5500000066, .key = 0x77, .length = 5000},
    };

    ck_assert_uint_eq(mana_wqe_size(MANA_OOB_32, 1), sizeof(words));
    ck_assert_mem_eq(&wqe, words, sizeof(words));
}

TEST(the_largest_wqes_fill_their_limits)
{
    ck_assert_uint_eq(mana_wqe_size(MANA_OOB_24, MANA_SQ_MAX_SGES), 512);
    ck_assert_uint_eq(mana_wqe_size(MANA_OOB_8, MANA_RQ_MAX_SGES), 256);
    ck_assert_uint_eq(mana_wqe_sge_offset(3), 0);
}

TEST(completions)
{
    const union mana_rdma_cqe received = {.data = {4, 100, 0x123456, 0xcafe, 0x40}};
    const union mana_rdma_cqe failed = {.data = {0x0001c622, 0x1f000005, 0x0a000077}};

    ck_assert_uint_eq(MANA_GET(MANA_CQE_TYPE, received.control), MANA_CQE_SEND_IMMEDIATE);
    ck_assert_uint_eq(received.receive.length, 100);
    ck_assert_uint_eq(received.receive.immediate, 0xcafe);
    ck_assert_uint_eq(received.receive.position, 0x40);
    ck_assert_uint_eq(MANA_GET(MANA_CQE_TYPE, failed.control), MANA_CQE_ERROR);
    ck_assert_uint_eq(MANA_GET(MANA_CQE_VENDOR_CODE, failed.control), MANA_ERROR_RETRIES_EXCEEDED);
    ck_assert_uint_eq(MANA_GET(MANA_CQE_SYNDROME, failed.error.acknowledge), 0x1f);
    ck_assert_uint_eq(MANA_GET(MANA_CQE_PSN, failed.error.packet), 0x77);
}

TEST(the_rollback_block_is_signed_in_letters)
{
    ck_assert_mem_eq(&(struct mana_rollback){.signature = MANA_ROLLBACK_SIGNATURE}, "RLBK", 4);
}
