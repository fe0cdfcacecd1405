/* A client that writes rubbish over all the memory that it shares: queues, status and rings. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "victim.h"

#define MAX_PAGES 1024

/* How far into a mapping to look for pages in use. They are sparse. */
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
        sched_yield();
    }
    stop_here();
}

TEST(scribbling_on_its_own_queues_harms_no_other_client)
{
    for (int round = 0; round < 25; round++) {
        pid_t child = start_client(scribble_under_traffic);

        await_stop(child);
        assert_unharmed();
        kill_client(child);
        rng_next(&rng);
    }
}

static void scribble_when_asked(void)
{
    wait_for(peer->step);
    find_shared_pages();
    for (int round = 0; round < 2000; round++) {
        scribble();
        if (round % 16 == 0)
            sched_yield();
    }
    peer->step++;
    stay_idle();
}

static bool has_scribbled(void)
{
    siginfo_t end = {0};

    waitid(P_PID, peer->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    return peer->step == 2 || end.si_pid;
}

TEST(a_peer_that_scribbles_on_our_ring_harms_only_the_connection_to_it)
{
    for (int round = 0; round < 10; round++) {
        struct ibv_wc wc;

        start_peer(IBV_QPT_RC, NULL, scribble_when_asked);
        continue_peer();
        post_to_peer(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE);
        expect(here.recv_cq, 1, IBV_WC_SUCCESS);
        peer->step++;
        while (!has_scribbled()) {
            try_post(peer->qp, keyed_work(IBV_WR_RDMA_WRITE, peer->address, peer->rkey,
                                          rng_size(&rng, 3 * PAGE)));
            ck_assert_int_ge(ibv_poll_cq(here.recv_cq, 1, &wc), 0);
            assert_connection_works();
        }
        memset(there.memory, 0, MEMORY_SIZE);
        assert_unharmed();
        assert_done(destroy(peer->qp));
        while (ibv_poll_cq(here.recv_cq, 1, &wc) > 0)
            continue;
        kill_client(peer->pid);
    }
}
