/*
 * The process's leases, and the threads that copy under them.
 *
 * Memory is unmapped from anywhere: under malloc's locks, under an engine's, in a signal handler,
 * in a thread that has all but ended. So nothing here allocates, calls the C library, or takes any
 * lock but its own, under which signals are blocked.
 */
#pragma once

#include "engine/queue/lease.h"
#include "memory/range_tree.h"

struct lease_record {
    struct lease lease;
    struct range_node node;
    uint64_t change; /* that made its latest hole */
    bool undoable;   /* that hole is the last in its list, and no other change counts on it */
};

/* Gives them a zeroed page that a forked child finds zeroed again. Until then there are none. */
void leases_open(void *page, size_t page_size);

void leases_add(struct lease_record *record);
void leases_remove(struct lease_record *record);

/* A thread is listed before it enters a lease, and until it ends. */
void leases_add_user(struct lease_user *user);
void leases_remove_user(struct lease_user *user);

bool leases_exist(void);

/* The whole pages that hold these bytes. */
struct range leases_pages(uintptr_t start, size_t length);

/* Whether a lease has a byte in the range, with or without a hole there. */
bool leases_overlap(struct range range);

/*
 * Makes a hole in each lease that has bytes in the range. When it returns no copy is under way
 * there, and no peer can store there. Returns a number for the change, or 0 if there was none.
 */
uint64_t leases_revoke(struct range range);

/* Takes a change back, because the pages have stayed after all. Harmless for 0. */
void leases_restore(struct range range, uint64_t change);
