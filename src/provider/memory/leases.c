/* Makes holes in leases, and waits for the copies that have not seen them. */
#include "memory/leases.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <signal.h>

#include "base/clock.h"
#include "memory/kernel.h"

#define COPY_WAIT_NS (10 * NS_PER_S) /* for a copy that is itself waiting for a page */

enum lock_state {
    FREE,
    HELD,
    WANTED,
};

static struct table {
    _Atomic uint32_t lock;
    struct range_node *_Atomic root;
    struct lease_user *users;
    uint64_t changes;
} * _Atomic table;

static size_t page_bytes;

void leases_open(void *page, size_t page_size)
{
    page_bytes = page_size;
    table = page;
}

/* Returns the signal mask, for unlock(). */
static uint64_t lock(void)
{
    uint64_t all = UINT64_MAX, mask = 0;
    uint32_t expected = FREE;

    kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&mask, sizeof(mask));
    if (!atomic_compare_exchange_strong(&table->lock, &expected, HELD)) {
        while (atomic_exchange(&table->lock, WANTED) != FREE)
            kernel_call(SYS_futex, (long)&table->lock, FUTEX_WAIT_PRIVATE, WANTED);
    }
    return mask;
}

static void unlock(uint64_t mask)
{
    if (atomic_exchange(&table->lock, FREE) == WANTED)
        kernel_call(SYS_futex, (long)&table->lock, FUTEX_WAKE_PRIVATE, 1);
    kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof(mask));
}

void leases_add(struct lease_record *record)
{
    uint64_t mask = lock();

    table->root = range_tree_add(table->root, &record->node);
    unlock(mask);
}

void leases_remove(struct lease_record *record)
{
    uint64_t mask = lock();

    table->root = range_tree_remove(table->root, &record->node);
    unlock(mask);
}

void leases_add_user(struct lease_user *user)
{
    uint64_t mask = lock();

    user->next = table->users;
    table->users = user;
    unlock(mask);
}

void leases_remove_user(struct lease_user *user)
{
    uint64_t mask = lock();
    struct lease_user **link = &table->users;

    while (*link && *link != user)
        link = &(*link)->next;
    if (*link)
        *link = user->next;
    unlock(mask);
}

bool leases_exist(void)
{
    return table && table->root;
}

struct range leases_pages(uintptr_t start, size_t length)
{
    return (struct range){align_down(start, page_bytes), align_up(start + length, page_bytes)};
}

static void note_found(struct range_node *node UNUSED, void *found)
{
    *(bool *)found = true;
}

bool leases_overlap(struct range range)
{
    uint64_t mask = lock();
    bool found = false;

    range_tree_visit(table->root, range, note_found, &found);
    unlock(mask);
    return found;
}

struct change {
    struct range range;
    uint64_t number;
    bool made_hole;
};

static uintptr_t gap_between(const struct lease_hole *hole, struct range range)
{
    return hole->end < range.start   ? range.start - hole->end
           : range.end < hole->start ? hole->start - range.end
                                     : 0;
}

static void make_hole(struct range_node *node, void *argument)
{
    struct change *change = argument;
    struct lease_record *record = container_of(node, struct lease_record, node);
    struct lease *lease = &record->lease;
    struct range lost = {MAX(change->range.start, node->range.start),
                         MIN(change->range.end, node->range.end)};
    struct lease_hole *nearest = lease->holes, *unused = lease->holes + lease->hole_count;

    record->undoable = false;
    for (struct lease_hole *hole = lease->holes; hole < unused; hole++) {
        if (hole->start <= lost.start && lost.end <= hole->end)
            return;
        if (gap_between(hole, lost) < gap_between(nearest, lost))
            nearest = hole;
    }
    if (lease->hole_count == LEASE_HOLES || (lease->hole_count && !gap_between(nearest, lost))) {
        nearest->start = MIN(nearest->start, lost.start);
        nearest->end = MAX(nearest->end, lost.end);
    } else {
        unused->start = lost.start;
        unused->end = lost.end;
        lease->hole_count++;
        record->undoable = true;
    }
    record->change = change->number;
    change->made_hole = true;
}

static void pause_for(uint64_t span_ns)
{
    kernel_call(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = (long)span_ns});
}

/* Pairs with lease_enter(). Registering takes milliseconds, so it is left until it is needed. */
static void fence_all_threads(void)
{
    if (kernel_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return;
    /* Where the call is forbidden, time does it: no processor holds a store back for so long. */
    if (kernel_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) < 0 ||
        kernel_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED) < 0)
        pause_for(NS_PER_MS);
}

static uint64_t now_ns(void)
{
    struct timespec now = {0};

    kernel_call(SYS_clock_gettime, CLOCK_MONOTONIC, (long)&now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static void await_copy(const struct lease_user *user, uint64_t change)
{
    const struct lease *lease = user->lease;
    unsigned uses = user->uses;

    /* This thread is in a copy only if a signal has interrupted that. */
    if (!lease || user == &lease_user ||
        container_of(lease, struct lease_record, lease)->change != change)
        return;
    for (uint64_t deadline = now_ns() + COPY_WAIT_NS;
         user->lease == lease && user->uses == uses && now_ns() < deadline;)
        pause_for(10 * NS_PER_US);
}

static void recall_offers(struct range_node *node, void *argument)
{
    struct lease_record *record = container_of(node, struct lease_record, node);

    if (record->change == ((struct change *)argument)->number && record->lease.recall)
        record->lease.recall(&record->lease);
}

uint64_t leases_revoke(struct range range)
{
    if (!leases_exist() || range.start >= range.end)
        return 0;
    uint64_t mask = lock();
    struct change change = {range, ++table->changes, false};

    range_tree_visit(table->root, range, make_hole, &change);
    if (change.made_hole) {
        fence_all_threads();
        for (const struct lease_user *user = table->users; user; user = user->next)
            await_copy(user, change.number);
        range_tree_visit(table->root, range, recall_offers, &change);
    }
    unlock(mask);
    return change.made_hole ? change.number : 0;
}

static void fill_hole(struct range_node *node, void *change)
{
    struct lease_record *record = container_of(node, struct lease_record, node);

    if (record->undoable && record->change == *(uint64_t *)change)
        record->lease.hole_count--;
}

void leases_restore(struct range range, uint64_t change)
{
    if (!change)
        return;
    uint64_t mask = lock();

    range_tree_visit(table->root, range, fill_hole, &change);
    unlock(mask);
}
