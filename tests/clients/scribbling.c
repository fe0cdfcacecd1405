/* A client that writes rubbish over its own queues and doorbell slots. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "victim.h"

#define MAX_PAGES 1024

/* How far into a mapping to look for pages in use. An arena is far larger, and sparse. */
#define SEARCHED_PAGES 16384

TEST_FIXTURE(connect_rc, destroy_all);

static uint32_t *pages[MAX_PAGES];
static size_t page_count;

static void add_resident_pages(uint8_t *start, size_t count)
{
    static unsigned char resident[SEARCHED_PAGES];

    count = MIN(count, SEARCHED_PAGES);
    assert_done(mincore(start, count * PAGE, resident));
    for (size_t i = 0; i < count && page_count < MAX_PAGES; i++) {
        if (resident[i] & 1)
            pages[page_count++] = (uint32_t *)(start + i * PAGE);
    }
}

static void find_shared_pages(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *rest;

    ck_assert_ptr_nonnull(maps);
    while (maps && fgets(line, sizeof(line), maps)) {
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, NULL, 16);

        if (strstr(line, " rw-s ") && strstr(line, "memfd:"))
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives addresses as text. */
            add_resident_pages((uint8_t *)start, (end - start) / PAGE);
    }
    ck_assert(maps && !fclose(maps));
    ck_assert_uint_ge(page_count, 4);
}

static void wake_adapter(void)
{
    for (int fd = 0; fd < 64; fd++) {
        char name[32], target[32] = "";

        snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
        if (readlink(name, target, sizeof(target) - 1) > 0 && strstr(target, "eventfd"))
            eventfd_write(fd, 1);
    }
}

/* Mostly near the words in use and near their values, which reaches deeper than noise does. */
static void scribble(void)
{
    uint32_t *page = pages[rng_below(&rng, page_count)];
    volatile uint32_t *word = &page[rng_size(&rng, PAGE / sizeof(*word) - 1)];

    switch (rng_below(&rng, 8)) {
    case 0:
        rng_fill(&rng, page, rng_size(&rng, PAGE));
        break;
    case 1:
        *word = UINT32_MAX;
        break;
    case 2:
    case 3:
        *word += 32 * rng_below(&rng, 8);
        break;
    default:
        *word ^= 1U << rng_below(&rng, 32);
    }
}

static void scribble_under_traffic(void)
{
    const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
                                          IBV_WR_RDMA_READ};

    assert_connection_works();

    /* With no receive posted, these wait in the queue while it is spoiled. */
    for (int id = 0; id < QUEUE_DEPTH / 2; id++)
        post(work(opcodes[id % 3], id, rng_size(&rng, 3 * PAGE)));
    find_shared_pages();
    for (int round = 0; round < 200; round++) {
        scribble();
        if (round % 16 == 15)
            try_receive(there.qp, 1, segment(&there, 0, 3 * PAGE));
        wake_adapter();
        sched_yield();
    }
    stop_here();
}

TEST(scribbling_on_queues_and_doorbells_harms_no_other_client)
{
    for (int round = 0; round < 25; round++) {
        pid_t child = start_client(scribble_under_traffic);

        await_stop(child);
        assert_unharmed();
        kill_client(child);
        rng_next(&rng);
    }
}
