/* Copies between every two kinds of memory, and what happens when one of them fails. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "extension/copier.h"
#include "party.h"

enum {
    BOUNCE_BYTES = 100000,
    UNTOUCHED = 0x5a,
    HALF = PARTY_BYTES / 2,
};

static struct rng rng;
static struct party parties[2];
static struct dma_relay relay;
static uint8_t sent[PARTY_BYTES], expected[PARTY_BYTES], found[PARTY_BYTES], bounce[BOUNCE_BYTES];

static void stop_parties(void)
{
    party_stop(&parties[DMA_READ]);
    party_stop(&parties[DMA_WRITE]);
}

TEST_FIXTURE(NULL, stop_parties);

static void fill_source(void)
{
    rng_fill(&rng, sent, PARTY_BYTES);
    party_copy(&parties[DMA_READ], DMA_WRITE, sent, PARTY_BYTES);
}

static void start_parties(enum party_kind source, enum party_kind sink, bool scattered)
{
    rng.state = test_seed();
    party_start(&parties[DMA_READ], source, scattered ? &rng : NULL);
    party_start(&parties[DMA_WRITE], sink, scattered ? &rng : NULL);
    relay.bounce = (struct iovec){bounce, sizeof(bounce)};
    fill_source();
}

static void list(enum dma_direction side, uint64_t offset, uint32_t length)
{
    struct dma_ranges *ranges = &relay.sides[side];

    ranges->items[ranges->count++] = (struct dma_range){parties[side].region, offset, length, true};
}

static int copy_all(void)
{
    for (enum dma_direction side = DMA_READ; side <= DMA_WRITE; side++) {
        relay.sides[side].count = 0;
        list(side, 0, PARTY_BYTES);
    }
    memset(bounce, UNTOUCHED, sizeof(bounce));
    return dma_relay_run(&relay);
}

static void assert_sink_holds(const uint8_t *bytes, size_t length)
{
    party_copy(&parties[DMA_WRITE], DMA_READ, found, length);
    ck_assert(!memcmp(found, bytes, length));
}

static bool was_bounced(void)
{
    return bounce[0] != UNTOUCHED || memcmp(bounce, bounce + 1, sizeof(bounce) - 1) != 0;
}

/* A file is found only after some traffic, and a copier on a busy machine may come too late. */
static void copy_until_direct(void)
{
    do {
        parties[relay.asker].process.copier_resting_ns = 0;
        ck_assert_int_eq(copy_all(), 0);
    } while (was_bounced());
}

TEST_WITH(random_ranges_arrive_in_order_between_any_two_memories, PARTY_KINDS *PARTY_KINDS, 60)
{
    start_parties(_i / PARTY_KINDS, _i % PARTY_KINDS, true);
    for (int round = 0; round < 16; round++) {
        uint64_t total = 0;

        relay.sides[DMA_READ].count = relay.sides[DMA_WRITE].count = 0;
        relay.asker = round % 2;
        for (uint64_t left = rng_between(&rng, 1, 12); left; left--) {
            uint32_t length = (uint32_t)rng_size(&rng, HALF) + 2;
            uint32_t cut = (uint32_t)rng_between(&rng, 1, length - 1);
            uint64_t from = rng_below(&rng, PARTY_BYTES - length);
            uint64_t to = rng_below(&rng, PARTY_BYTES - length);

            list(DMA_READ, from, cut);
            list(DMA_READ, from + cut, length - cut);
            list(DMA_WRITE, to, length);
            memcpy(expected + to, sent + from, length);
            total += length;
        }
        ck_assert_int_eq(dma_relay_run(&relay), 0);
        ck_assert_uint_eq(relay.done, total);
        assert_sink_holds(expected, PARTY_BYTES);
    }
}

static const struct {
    enum party_kind source, sink;
    enum dma_direction asker;
} direct_pairs[] = {
    {PARTY_WITH_COPIER, PARTY_BY_PID, DMA_READ},      {PARTY_BY_PID, PARTY_WITH_COPIER, DMA_WRITE},
    {PARTY_SHARED_FILE, PARTY_BY_PID, DMA_READ},      {PARTY_BY_PID, PARTY_SHARED_FILE, DMA_READ},
    {PARTY_SHARED_FILE, PARTY_SHARED_FILE, DMA_READ},
};

TEST_EACH(one_copy_is_enough_with_a_copier_or_a_file, direct_pairs)
{
    start_parties(direct_pairs[_i].source, direct_pairs[_i].sink, false);
    relay.asker = direct_pairs[_i].asker;
    copy_until_direct();
    fill_source();
    copy_until_direct();
    assert_sink_holds(sent, PARTY_BYTES);
}

TEST_WITH(a_fault_names_its_side_after_the_bytes_before_it, 4, 60)
{
    enum dma_direction side = _i % 2;

    start_parties(PARTY_WITH_COPIER, PARTY_WITH_COPIER, false);
    relay.asker = _i / 2;
    party_do(&parties[side], PARTY_UNMAP_SECOND_HALF);
    ck_assert_int_eq(copy_all(), -EFAULT);
    ck_assert_int_eq(relay.failed, side);
    ck_assert_uint_eq(relay.done, HALF);
    assert_sink_holds(sent, HALF);
}

TEST_WITH(a_file_cut_short_is_a_fault_and_no_signal, 2, 60)
{
    start_parties(PARTY_SHARED_FILE, PARTY_SHARED_FILE, false);
    while (!parties[DMA_READ].alias.pages || !parties[DMA_WRITE].alias.pages)
        ck_assert_int_eq(copy_all(), 0);
    ck_assert_int_eq(ftruncate(parties[_i].file, HALF), 0);
    ck_assert_int_eq(copy_all(), -EFAULT);
    ck_assert_int_eq(relay.failed, _i);
    ck_assert_uint_eq(relay.done, HALF);
}

TEST(a_file_that_is_no_longer_open_is_reached_by_pid)
{
    start_parties(PARTY_SHARED_FILE, PARTY_BY_PID, false);
    party_do(&parties[DMA_READ], PARTY_CLOSE_FILE);
    while (!parties[DMA_READ].alias.tried)
        ck_assert_int_eq(copy_all(), 0);
    ck_assert_ptr_null(parties[DMA_READ].alias.pages);
    assert_sink_holds(sent, PARTY_BYTES);
}

TEST(a_stopped_copier_holds_nothing_up_and_copies_nothing_late)
{
    start_parties(PARTY_WITH_COPIER, PARTY_BY_PID, false);
    pid_t pid = parties[DMA_READ].process.pid;

    copy_until_direct();
    fill_source();
    ck_assert(!kill(pid, SIGSTOP) && waitpid(pid, NULL, WUNTRACED) == pid);
    ck_assert_int_eq(copy_all(), 0);
    assert_sink_holds(sent, PARTY_BYTES);
    memcpy(expected, sent, PARTY_BYTES);
    fill_source();
    kill(pid, SIGCONT);
    party_do(&parties[DMA_READ], PARTY_CLOSE_FILE);
    assert_sink_holds(expected, PARTY_BYTES);
    copy_until_direct();
}

TEST(a_copier_stopped_at_any_moment_loses_no_byte)
{
    start_parties(PARTY_WITH_COPIER, PARTY_BY_PID, false);
    pid_t pid = parties[DMA_READ].process.pid, teaser = fork();

    if (!teaser) {
        for (int i = 0; !kill(pid, i % 2 ? SIGCONT : SIGSTOP); i++)
            usleep(i % 2 ? 500 : 3000);
        _exit(0);
    }
    for (int round = 0; round < 100; round++) {
        parties[DMA_READ].process.copier_resting_ns = 0;
        fill_source();
        ck_assert_int_eq(copy_all(), 0);
        assert_sink_holds(sent, PARTY_BYTES);
    }
    kill(teaser, SIGKILL);
    waitpid(teaser, NULL, 0);
}

/* Writes of 1 to 24 bytes, up to the middle of the sink and `beyond` it, until a copier made them.
 */
static int scatter(unsigned beyond, uint64_t *done_by_middle, struct dma_batch *batch)
{
    struct dma_process *process = &parties[DMA_WRITE].process;

    do {
        process->copier_resting_ns = 0;
        dma_batch_start(batch, DMA_WRITE);
        for (uint64_t at = HALF - 100 * 64; at < HALF + beyond * 64; at += 64) {
            uint64_t offset = at + rng_below(&rng, 32), length = rng_between(&rng, 1, 24);

            dma_batch_add(batch, parties[DMA_WRITE].region, offset, sent + at, length, true);
            memcpy(expected + offset, sent + at, length);
            *done_by_middle = at < HALF ? batch->added : *done_by_middle;
        }
        dma_batch_finish(batch);
    } while (!process->copier->result);
    return batch->error;
}

TEST_WITH(the_targets_copier_scatters_small_writes_up_to_a_fault, 2, 60)
{
    struct dma_batch batch;
    uint64_t done = 0;

    start_parties(PARTY_OURS, PARTY_WITH_COPIER, false);
    party_do(&parties[DMA_WRITE], PARTY_UNMAP_SECOND_HALF);
    ck_assert_int_eq(scatter(_i * 5, &done, &batch), _i ? -EFAULT : 0);
    ck_assert_uint_eq(batch.done, done);
    assert_sink_holds(expected, HALF);
}

/* The new program's stack stands in for registered memory that it happens to have mapped. */
TEST(nothing_reaches_a_program_that_took_the_pid_by_exec)
{
    struct dma_batch batch;
    char path[32], line[256];
    uint64_t stack = 0;

    start_parties(PARTY_OURS, PARTY_BY_PID, false);
    struct dma_process *process = &parties[DMA_WRITE].process;

    party_do(&parties[DMA_WRITE], PARTY_EXEC);
    snprintf(path, sizeof(path), "/proc/%d/maps", process->pid);
    FILE *maps = fopen(path, "r");

    while (fgets(line, sizeof(line), maps))
        stack = strstr(line, "[stack]") ? strtoull(line, NULL, 16) : stack;
    fclose(maps);
    for (int anchored = 1; anchored >= 0; anchored--) {
        process->copier->address *= (uint64_t)anchored;
        dma_batch_start(&batch, DMA_WRITE);
        dma_batch_add_at(&batch, process, stack, sent, 8, 8);
        ck_assert_int_eq(dma_batch_finish(&batch), anchored ? -EFAULT : 0);
    }
}
