/* Doorbell pages: who holds them, and the shared slots that stand in for them. */
#include "pci/doorbell.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "pci/crowding.h"

enum {
    /* A busy loop stops polling slots that have been quiet for this many turns. */
    QUIET_TURNS = 1024,
    /* A sleep counts as so many. Slots that were busy just before one are polled again after it. */
    SLEEP_TURNS = 256,
};

struct page {
    struct doorbells *doorbells;
    bool allocated;
    uint32_t receive_waiters;
    struct ext_doorbell_slots *slots; /* or NULL */
    struct loop_watch wake;
    struct list awake; /* on the list while the slots are polled */
    uint32_t quiet_turns;
    uint32_t turns_alone;
    struct linger_score score;
};

struct doorbells {
    struct loop *loop;
    struct queues *queues;
    struct loop_poller poller;
    struct list awake;
    bool slept; /* the pages in `awake` have been told so */
    uint32_t last_allocated;
    struct crowding crowding;
    struct page pages[DOORBELL_PAGES];
};

static const struct {
    enum mana_doorbell offset;
    enum mana_queue_type type;
} kinds[EXT_DOORBELL_KINDS] = {
    [EXT_DOORBELL_SQ] = {MANA_DOORBELL_SQ, MANA_QUEUE_SQ},
    [EXT_DOORBELL_RQ] = {MANA_DOORBELL_RQ, MANA_QUEUE_RQ},
    [EXT_DOORBELL_PSN] = {MANA_DOORBELL_PSN, MANA_QUEUE_RQ},
    [EXT_DOORBELL_CQ] = {MANA_DOORBELL_CQ, MANA_QUEUE_CQ},
    [EXT_DOORBELL_EQ] = {MANA_DOORBELL_EQ, MANA_QUEUE_EQ},
};

static void ring(void *owner, enum ext_doorbell_kind kind, uint64_t value)
{
    struct page *page = owner;
    struct doorbells *doorbells = page->doorbells;
    struct queue *queue = queues_find(doorbells->queues, kinds[kind].type,
                                      (uint32_t)MANA_GET(MANA_DOORBELL_QUEUE, value));

    if (queue && queue->rung && &doorbells->pages[queue->doorbell_page] == page)
        queue->rung(queue, kinds[kind].offset, value);
}

void doorbells_write(struct doorbells *doorbells, uint32_t page, uint32_t offset, uint64_t value)
{
    for (enum ext_doorbell_kind kind = 0; kind < EXT_DOORBELL_KINDS; kind++)
        if (kinds[kind].offset == offset)
            ring(&doorbells->pages[page], kind, value);
}

static bool poll_page(struct page *page)
{
    if (!ext_doorbell_collect(page->slots, false, ring, page))
        return false;
    crowding_note(&page->doorbells->crowding, page->slots, &page->turns_alone);
    crowding_avoid(&page->doorbells->crowding, page->slots, &page->score);
    page->quiet_turns = 0;
    loop_credit(page->doorbells->loop, &page->score);
    return true;
}

static void start_polling(struct page *page)
{
    page->quiet_turns = 0;
    if (list_is_empty(&page->awake))
        list_append(&page->doorbells->awake, &page->awake);
}

/* Hands the watching of a page to its eventfd, unless a doorbell came meanwhile. */
static bool hand_over(struct page *page)
{
    atomic_store(&page->slots->asleep, 1);
    if (poll_page(page)) {
        atomic_store(&page->slots->asleep, 0);
        return false;
    }
    if (page->quiet_turns >= QUIET_TURNS)
        list_remove(&page->awake);
    return true;
}

/* Takes the watching back, which saves the program a system call, and says where we run. */
static void take_back(struct page *page)
{
    atomic_store_explicit(&page->slots->adapter_cpu, (uint32_t)sched_getcpu() + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&page->slots->asleep, 0, memory_order_relaxed);
}

static void end_sleep(struct doorbells *doorbells)
{
    if (!doorbells->slept)
        return;
    doorbells->slept = false;
    list_for_each (page, &doorbells->awake, struct page, awake)
        take_back(page);
}

/* The eventfd is edge-triggered and never read, which saves a system call for each wake. */
static void woken(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct page *page = container_of(watch, struct page, wake);

    start_polling(page);
    take_back(page);
    poll_page(page);
}

static void poll_slots(struct loop_poller *poller)
{
    struct doorbells *doorbells = container_of(poller, struct doorbells, poller);

    end_sleep(doorbells);
    list_for_each_safe (page, &doorbells->awake, struct page, awake) {
        if (!poll_page(page) && ++page->quiet_turns >= QUIET_TURNS)
            hand_over(page);
    }
}

static bool prepare_to_sleep(struct loop_poller *poller)
{
    struct doorbells *doorbells = container_of(poller, struct doorbells, poller);

    doorbells->slept = true;
    list_for_each_safe (page, &doorbells->awake, struct page, awake) {
        page->quiet_turns += SLEEP_TURNS;
        if (!hand_over(page))
            return false;
    }
    return true;
}

int doorbells_create(struct loop *loop, struct queues *queues, struct doorbells **created)
{
    struct doorbells *doorbells = calloc(1, sizeof(*doorbells));

    if (!doorbells)
        return -ENOMEM;
    doorbells->loop = loop;
    doorbells->queues = queues;
    doorbells->poller = (struct loop_poller){poll_slots, prepare_to_sleep};
    list_init(&doorbells->awake);
    for (uint32_t page = 0; page < DOORBELL_PAGES; page++)
        doorbells->pages[page].doorbells = doorbells;
    doorbells_reset(doorbells);
    loop_set_poller(loop, &doorbells->poller);
    *created = doorbells;
    return 0;
}

void doorbells_destroy(struct doorbells *doorbells)
{
    if (!doorbells)
        return;
    loop_set_poller(doorbells->loop, NULL);
    free(doorbells);
}

void doorbells_reset(struct doorbells *doorbells)
{
    for (uint32_t page = 0; page < DOORBELL_PAGES; page++)
        doorbells->pages[page].allocated = page == DOORBELL_DRIVER_PAGE;
}

int doorbells_allocate_page(struct doorbells *doorbells, uint32_t first)
{
    for (uint32_t step = 1; step <= DOORBELL_PAGES; step++) {
        uint32_t number = (doorbells->last_allocated + step) % DOORBELL_PAGES;
        struct page *page = &doorbells->pages[number];

        if (number >= first && !page->allocated && !page->slots) {
            page->allocated = true;
            doorbells->last_allocated = number;
            return (int)number;
        }
    }
    return -ENOSPC;
}

void doorbells_free_page(struct doorbells *doorbells, uint32_t page)
{
    doorbells->pages[page].allocated = false;
}

bool doorbells_page_is_allocated(const struct doorbells *doorbells, uint32_t page)
{
    return page < DOORBELL_PAGES && doorbells->pages[page].allocated;
}

static void publish_receive_wish(struct page *page)
{
    if (page->slots)
        atomic_store(&page->slots->wants_receives, page->receive_waiters != 0);
}

int doorbells_attach(struct doorbells *doorbells, uint32_t number, struct ext_doorbell_slots *slots,
                     int wake_fd)
{
    if (number >= DOORBELL_PAGES)
        return -EINVAL;

    struct page *page = &doorbells->pages[number];

    if (page->slots)
        return -EEXIST;
    page->wake = (struct loop_watch){wake_fd, woken};

    int error = loop_watch(doorbells->loop, &page->wake, EPOLLIN | EPOLLET);

    if (error)
        return error;
    page->slots = slots;
    list_init(&page->awake);
    start_polling(page);
    publish_receive_wish(page);
    return 0;
}

void doorbells_detach(struct doorbells *doorbells, uint32_t number)
{
    struct page *page = &doorbells->pages[number];

    loop_unwatch(doorbells->loop, &page->wake);
    list_remove(&page->awake);
    crowding_forget(&doorbells->crowding, page->slots);
    page->slots = NULL;
}

void doorbells_collect(struct doorbells *doorbells, uint32_t page)
{
    if (doorbells->pages[page].slots)
        ext_doorbell_collect(doorbells->pages[page].slots, true, ring, &doorbells->pages[page]);
}

void doorbells_expect_packets(struct doorbells *doorbells, uint32_t page)
{
    if (doorbells->pages[page].slots)
        crowding_expect_packets(doorbells->pages[page].slots);
}

void doorbells_want_receives(struct doorbells *doorbells, uint32_t number, bool wanted)
{
    struct page *page = &doorbells->pages[number];

    if (wanted ? page->receive_waiters++ == 0 : --page->receive_waiters == 0)
        publish_receive_wish(page);
}
