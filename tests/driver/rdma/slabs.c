/* Where the kernel pins memory, small rings share mappings, and no two share a page. */
#include "rdma/slabs.h"

#include "mana/registers.h"
#include "rdma/usage.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <string.h>

enum {
    PIECES = 100,
    STEPS = 3000,
};

static struct peer peer;
static struct context *context;
static struct ring_memory pieces[PIECES];
static unsigned int other_mappings;

static void start(void)
{
    daemon_open();
    script.client_maps = true;
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    context = list_first(&daemon_device()->contexts, struct context, link);
    other_mappings = script.mappings;
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

TEST_FIXTURE(start, stop);

static bool is_all(const struct ring_memory *piece, char byte)
{
    const char *bytes = ring_memory_host(piece);

    return bytes[0] == byte && memcmp(bytes, bytes + 1, piece->length - 1) == 0;
}

static void take(size_t i, uint64_t length)
{
    ck_assert_int_eq(slabs_take(context, length, &pieces[i], NULL), 0);
    ck_assert(is_all(&pieces[i], 0) && pieces[i].offset % MANA_PAGE_SIZE == 0);
    memset(ring_memory_host(&pieces[i]), (int)i + 1, length);
}

static void give(size_t i)
{
    ck_assert(is_all(&pieces[i], (char)(i + 1)));
    slabs_give(context, &pieces[i]);
    pieces[i].mapping = NULL;
}

static void give_all(void)
{
    for (size_t i = 0; i < PIECES; i++)
        if (pieces[i].mapping)
            give(i);
    ck_assert_uint_eq(script.mappings - other_mappings, 1);
}

static void fill_up(UNUSED void *unused)
{
    for (size_t i = 0; i < PIECES; i++)
        take(i, 8ULL * MANA_PAGE_SIZE);
    ck_assert_uint_eq(script.mappings - other_mappings, 13);
    give_all();
}

TEST(eight_rings_of_32_KiB_share_a_mapping_and_one_empty_mapping_is_kept)
{
    daemon_run(fill_up, NULL);
}

static void refill(UNUSED void *unused)
{
    for (size_t i = 0; i < PIECES; i++)
        take(i, 8ULL * MANA_PAGE_SIZE);
    for (size_t i = 0; i < PIECES; i += 2)
        give(i);
    for (size_t i = 0; i < PIECES; i += 2)
        take(i, 8ULL * MANA_PAGE_SIZE);
    ck_assert_uint_eq(script.mappings - other_mappings, 13);
    give_all();
}

TEST(room_that_was_given_back_is_used_before_a_new_mapping)
{
    daemon_run(refill, NULL);
}

static void take_one_page(UNUSED void *unused)
{
    usage_set_limit(USAGE_QUEUE_BYTES, 256 << 10);
    take(0, MANA_PAGE_SIZE);
    ck_assert_int_eq(slabs_take(context, 65 << 10, &pieces[1], NULL), -ENOMEM);
    give(0);
    slabs_clear(context);
    take(1, 256 << 10);
    give(1);
    usage_set_limit(USAGE_QUEUE_BYTES, usage_default_limit(USAGE_QUEUE_BYTES));
}

TEST(the_user_is_charged_for_all_that_is_pinned)
{
    daemon_run(take_one_page, NULL);
}

static void churn(UNUSED void *unused)
{
    struct rng rng = {test_seed()};

    for (int step = 0; step < STEPS; step++) {
        size_t i = rng_below(&rng, PIECES);

        if (pieces[i].mapping)
            give(i);
        else
            take(i, rng_between(&rng, 1, 20ULL * MANA_PAGE_SIZE));
    }
    give_all();
}

TEST(rings_of_any_sizes_come_zeroed_and_never_overlap)
{
    daemon_run(churn, NULL);
}
