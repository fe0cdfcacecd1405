/* Rings as a driver sees them: owner bits, arming, wrapping, ids and doorbell pages. */
#include <errno.h>

#include "adapter/support/rig.h"
#include "engine/link/directory.h"
#include "support/test.h"

enum {
    ENTRIES = MANA_PAGE_SIZE / sizeof(struct mana_cqe),
    VECTOR = 2,
};

static struct rig_ring eq, ring;
static struct cq_ring cq;
static uint32_t page;

static void start(void)
{
    rig_start();
    page = rig_allocate_doorbell();
    eq = rig_create_eq(page, VECTOR);
    ring = rig_new_ring(MANA_PAGE_SIZE);
    cq_ring_init(
        &cq, dma_region_memory(dma_regions_take(&rig.function->shared.regions, rig_region(&ring))),
        ring.size, eq_ring_of(eq_get(&rig.function->shared.queues, eq.id)));
    MUST(queues_add_new(&rig.function->shared.queues, &cq.queue, page) == 0);
}

static void stop(void)
{
    queues_remove(&rig.function->shared.queues, &cq.queue);
    eq_put(eq_of(cq.eq));
    dma_region_destroy(cq.queue.memory.base);
    rig_stop();
}

TEST_FIXTURE(start, stop);

static void complete(uint32_t word)
{
    MUST(cq_ring_post(&cq, (uint32_t[MANA_CQE_DATA_WORDS]){word}, 0x123456, true) == 0);
}

static void arm_cq(uint32_t on_page, uint32_t consumed)
{
    rig_ring(on_page, MANA_DOORBELL_CQ,
             mana_doorbell_consumer(cq.queue.id, ENTRIES + consumed, ENTRIES, true));
}

static int completion_events(void)
{
    struct mana_eqe event;
    int count = 0;

    for (; rig_poll(&eq, &event, sizeof(event)); count++) {
        ck_assert_uint_eq(MANA_GET(MANA_EQE_TYPE, event.info), MANA_EQE_COMPLETION);
        ck_assert_uint_eq(event.data[0], cq.queue.id);
    }
    return count;
}

TEST(owner_bits_start_at_one_and_count_laps_modulo_eight)
{
    const uint32_t *words = rig_at(ring.iova);

    for (uint32_t lap = 1; lap <= 10; lap++) {
        for (uint32_t i = 0; i < ENTRIES; i++)
            complete(lap);
        ck_assert_uint_eq(words[0], lap);
        ck_assert_uint_eq(words[15], lap % 8 << 29 | 0x1123456);
    }
}

TEST(a_cq_starts_unarmed_and_one_arming_gives_one_event)
{
    complete(0);
    arm_cq(page, 1);
    ck_assert_int_eq(completion_events(), 0);
    complete(0);
    complete(0);
    ck_assert_int_eq(completion_events(), 1);
}

TEST(arming_behind_the_producer_fires_at_once_across_the_index_wrap)
{
    for (uint32_t i = 0; i < 7 * ENTRIES; i++)
        complete(0);
    arm_cq(page, 7 * ENTRIES - 1);
    ck_assert_int_eq(completion_events(), 1);
}

TEST(arming_ahead_of_the_producer_waits_for_the_next_entry)
{
    arm_cq(page, 1);
    ck_assert_int_eq(completion_events(), 0);
    complete(0);
    ck_assert_int_eq(completion_events(), 1);
}

TEST(a_doorbell_on_another_page_is_ignored)
{
    complete(0);
    arm_cq(rig_allocate_doorbell(), 0);
    arm_cq(DOORBELL_DRIVER_PAGE, 0);
    ck_assert_int_eq(completion_events(), 0);
}

TEST(an_eq_starts_armed_and_interrupts_again_if_armed_with_entries_unread)
{
    const uint32_t entries = MANA_PAGE_SIZE / sizeof(struct mana_eqe);

    eq_post(eq_of(cq.eq), MANA_EQE_TEST, 0, 0);
    eq_post(eq_of(cq.eq), MANA_EQE_TEST, 0, 0);
    ck_assert_uint_eq(rig_interrupts(VECTOR), 1);
    rig_ring(page, MANA_DOORBELL_EQ, mana_doorbell_consumer(eq.id, entries + 1, entries, true));
    ck_assert_uint_eq(rig_interrupts(VECTOR), 1);
    rig_ring(page, MANA_DOORBELL_EQ, mana_doorbell_consumer(eq.id, entries + 2, entries, true));
    ck_assert_uint_eq(rig_interrupts(VECTOR), 0);
    eq_post(eq_of(cq.eq), MANA_EQE_TEST, 0, 0);
    ck_assert_uint_eq(rig_interrupts(VECTOR), 1);
}

TEST(a_disabled_eq_that_a_cq_still_holds_is_written_no_more)
{
    ck_assert_uint_eq(RIG_CALL(MANA_CMD_DISABLE_QUEUE, MANA_DEVICE_RDMA, mana_disable_queue_request,
                               .type = MANA_QUEUE_EQ, .id = eq.id, .release = 1),
                      0);
    arm_cq(page, 0);
    complete(0);
    ck_assert_int_eq(completion_events(), 0);
    ck_assert_uint_eq(rig_interrupts(VECTOR), 0);
}

TEST(a_wqe_may_straddle_the_end_of_its_ring)
{
    const struct mana_sge sges[] = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
    struct wq wq = {.queue = {.type = MANA_QUEUE_SQ, .memory = cq.queue.memory, .size = ring.size}};
    struct wqe wqe;

    wq.consumer = ring.count = -MANA_WQE_UNIT;
    rig_post(&ring, 0, NULL, 8, sges, ARRAY_SIZE(sges));
    wq.producer = ring.count;
    ck_assert_int_eq(wq_fetch(&wq, &wqe), 0);
    ck_assert_uint_eq(wqe.sge_count, ARRAY_SIZE(sges));
    ck_assert_mem_eq(wqe.sges, sges, sizeof(sges));
    ck_assert_int_eq(wq_fetch(&wq, &wqe), -EAGAIN);
}

static const struct {
    uint32_t flags, producer;
} impossible[] = {
    {0x0201, 16},        /* not a whole unit */
    {0x0201, 4096 + 32}, /* more than the ring holds */
    {0x0301, 32},        /* no such OOB size */
    {0x0202, 32},        /* longer than what was posted */
    {0x0210, 1024},      /* longer than an RQ's WQE may be */
};

TEST_EACH(an_impossible_wqe_or_position_is_not_taken, impossible)
{
    struct wq wq = {.queue = {.type = MANA_QUEUE_RQ, .memory = cq.queue.memory, .size = ring.size},
                    .producer = impossible[_i].producer};
    struct wqe wqe;

    ((struct mana_wqe_header *)rig_at(ring.iova))->flags = impossible[_i].flags;
    ck_assert_int_eq(wq_fetch(&wq, &wqe), -EBADMSG);
    ck_assert_uint_eq(wq.consumer, 0);
}

TEST(ids_rotate_and_never_repeat_one_in_use)
{
    uint32_t last = 0, repeats = 0;

    for (uint32_t i = 0; i < 2 * QUEUE_CQ_ID_LIMIT; i++) {
        uint32_t id = queues_next_id(&rig.function->shared.queues, MANA_QUEUE_CQ);

        repeats +=
            !id || id >= QUEUE_CQ_ID_LIMIT || id == last || id == cq.queue.id || id == rig.cq.id;
        last = id;
    }
    ck_assert_uint_eq(repeats, 0);
    ck_assert_uint_eq(
        queues_next_id(&rig.function->shared.queues, MANA_QUEUE_RQ) % MANA_QP_ID_BLOCK, 0);
}

TEST(numbers_in_use_never_share_an_entry_of_the_directory)
{
    static struct directory directory;
    struct queues *queues = &rig.function->shared.queues;
    struct queue first = {.type = MANA_QUEUE_RQ};

    MUST(queues_add_new(queues, &first, page) == 0);
    directory_set_qp(&directory, first.id, (struct directory_qp){.engine = 1});
    for (uint32_t i = 0; i <= DIRECTORY_QPS; i++) {
        uint32_t id = queues_next_id(queues, MANA_QUEUE_RQ);

        MUST(!directory_find_qp(&directory, id).engine);
        directory_set_qp(&directory, id, (struct directory_qp){.engine = 2});
    }
    ck_assert_uint_eq(directory_find_qp(&directory, first.id).engine, 1);
    queues_remove(queues, &first);
}
