/*
 * A region's right to the program's pages, which ends for each page as that is unmapped. This is
 * the side that copies. The host keeps the leases, and makes their holes.
 *
 * A thread says which lease it uses, and then looks for holes. The host adds a hole, makes every
 * thread fence, and then waits for those that use the lease. So one sees the other, and a copy
 * needs no fence of its own.
 */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"

enum {
    LEASE_HOLES = 8 /* a further one is joined to its nearest, with what lies between */
};

struct engine_host;

struct lease {
    atomic_uint hole_count;
    bool warned;              /* its holes are made before the pages go, and not just after */
    struct engine_host *host; /* whose key has it */
    /* Set while in use, by whoever lets another process store to its pages. Ends that. */
    void (*_Atomic recall)(struct lease *lease);
    atomic_uint offering; /* a bit for each of the host's engines that has done so */
    struct lease_hole {
        _Atomic uintptr_t start, end;
    } holes[LEASE_HOLES];
};

struct lease_user {
    const struct lease *_Atomic lease;
    atomic_uint uses; /* tells one use from the next */
    struct lease_user *next;
};

extern _Thread_local struct lease_user lease_user __attribute__((tls_model("initial-exec")));

/* Set while the host learns of an unmapping that has happened already. Copies wait for that. */
extern atomic_bool leases_paused __attribute__((visibility("hidden")));

bool lease_has_hole(const struct lease *lease, const void *start, size_t length);

/* If this returns true the bytes stay the region's until lease_leave(), which must follow anyway.
 */
static inline bool lease_enter(const struct lease *lease, const void *start, size_t length)
{
    atomic_store_explicit(&lease_user.uses,
                          atomic_load_explicit(&lease_user.uses, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&lease_user.lease, lease, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return likely(!leases_paused && !lease->hole_count) || !lease_has_hole(lease, start, length);
}

static inline void lease_leave(void)
{
    atomic_store_explicit(&lease_user.lease, NULL, memory_order_release);
}
