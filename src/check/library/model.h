/* The checker's record of a program's verbs objects and requests. One lock guards all of it. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>

#include "base/list.h"
#include "base/lock.h"
#include "base/map.h"
#include "board/board.h"
#include "contract/check.h"

/* A call stack of the program's. There is one of these for each, which is never freed. */
struct site {
    struct trace trace;
    uint64_t uses;
};

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_QP,
    OBJECT_SRQ,
    OBJECT_CQ,
    OBJECT_CHANNEL,
    OBJECT_AH,
    OBJECT_MW,
    OBJECT_REGION,
    OBJECT_PD,
    OBJECT_KINDS,
};

/* The start of each object's record. */
struct object {
    enum object_kind kind;
    void *handle; /* what the program holds */
    uint32_t number;
    struct context *context;
    struct site *created;
    struct list link; /* in its context */
    uint64_t dice;
};

struct context {
    struct object object;
    struct verbs_context real; /* the provider's operations */
    struct list objects;
    struct map qps;     /* by number */
    struct map regions; /* by local key */
};

struct pd {
    struct object object;
    struct shadow *spare[32]; /* by the logarithm of their size */
    struct slab *slabs;
    uint32_t shadows_used;
};

struct region {
    struct object object;
    struct ibv_pd *pd;
    uintptr_t address;
    uint64_t iova, length;
    uint32_t rkey, access;
    uint32_t users; /* buffers of requests */
};

struct channel {
    struct object object;
    pthread_t keeper;     /* the last thread to arm a CQ, or its maker */
    uint64_t arms;        /* that no event has answered */
    struct site *armed;   /* the last of them */
    struct list doubtful; /* CQs that may hold a completion from before their arming */
};

struct cq {
    struct object object;
    uint32_t size;
    bool may_overrun, has_timestamps;
    uint32_t due;    /* completions that requests will bring, but for shared receives */
    uint32_t sends;  /* those of them that are of sends */
    struct srq *srq; /* one whose receives all complete here */

    struct lock pulling; /* around the provider's poll; taken before the checker's lock */
    struct list entries; /* taken from the device, and not yet given to the program */
    uint32_t count;
    int error;         /* of the provider's poll, to be told once the entries are gone */
    uint32_t withheld; /* polls that are yet to find nothing */
    uint64_t withheld_until_ns, completions;
    uint64_t shake;                 /* the world's count when the CQ was last empty */
    uint64_t timestamp, wall_clock; /* of the entry last given */
    uint64_t (*read_timestamp)(struct ibv_cq_ex *cq), (*read_wall_clock)(struct ibv_cq_ex *cq);

    struct channel *channel;
    struct site *armed, *event_taken;
    pthread_t armer, event_taker, poller;
    uint64_t arms;
    bool has_poller;
    bool unpolled;  /* since an arming that a completion could have come before */
    bool announced; /* by an event, and not polled since */
    uint32_t stale; /* entries from before the arming */
    struct list doubt_link;
    uint64_t events, acknowledged;
};

/* The receives of a queue pair or an SRQ. */
struct receives {
    struct list requests;
    struct ibv_pd *pd;
    uint32_t count, depth, max_sge;
    bool inexact; /* the device may have dropped some */
};

struct srq {
    struct object object;
    struct receives receives;
    struct cq *cq; /* the receive CQ of all its queue pairs, or NULL */
    bool attached;
};

struct qp {
    struct object object;
    struct ibv_qp *verbs;
    struct ibv_qp_cap cap;
    struct cq *send_cq, *receive_cq;
    struct srq *srq;
    struct receives receives;
    bool sends_known, receives_known; /* else they are passed through */
    bool signals_all;
    bool failed;
    struct batch *batch; /* for the ibv_wr_* calls */

    struct list sends;      /* whose completion the device has not given */
    uint32_t outstanding;   /* until the program has it */
    uint32_t signalled;     /* of those */
    uint32_t two_sided;     /* of those, the ones that need a receive */
    uint64_t posts, fenced; /* sends so far, and how many came before the last fence */
    struct list held;       /* sends that the device has not been given */
    struct list held_link;
    uint32_t held_polls;

    struct ibv_qp_attr attr;
    struct site *connected;
    uint64_t receives_posted, receives_needed;
    bool compared, reads_compared; /* with the peer */
    struct end *end;               /* on the board, or NULL */
    bool writable;                 /* a peer may write through it */
    bool rnr_reported;
};

enum request_kind {
    REQUEST_OTHER,
    REQUEST_SEND, /* or a write */
    REQUEST_READ, /* or an atomic */
    REQUEST_RECEIVE,
};

enum {
    REQUEST_SUMS = 8
};

struct buffer {
    uint8_t *bytes;
    uint32_t length;
    struct region *region; /* NULL once that is gone */
    struct claim *claim;
};

struct request {
    struct list link; /* in its queue, and then in its completion */
    struct list all_link;
    struct list kind_link; /* among the unanswered sends, or the unfinished reads */
    enum request_kind kind;
    const char *name;
    uint64_t wr_id, sequence;
    struct site *posted;
    struct object *owner; /* a queue pair or SRQ */
    bool signalled, two_sided;
    bool held, completed;
    bool answered; /* a message has come since, which may say that this one arrived */
    bool summed;   /* `sums` is of what the buffers should still hold */
    uint32_t sums[REQUEST_SUMS];
    struct shadow *shadow; /* where the device puts its data, or NULL */
    struct site *lost;     /* where its memory was released */
    enum rule lost_rule;
    uint64_t length;
    uint32_t buffer_count;
    struct buffer buffers[];
};

struct world {
    struct lock lock;
    struct board *board;
    const struct check_services *services;
    uint64_t seed, objects_made;
    bool counted;        /* among the board's processes */
    struct map objects;  /* by handle */
    struct map receives; /* by the id that the device has for them */
    struct list contexts, requests, unanswered, reads, holding, async_events;
    uint64_t shakes;     /* verbs after which a program may expect completions at once */
    bool writer_unknown; /* a peer that we cannot follow has been able to write here */
};

extern struct world world;

#define EMPTY_LIST(name) .name = {&world.name, &world.name}
#define EMPTY_WORLD                                                                                \
    EMPTY_LIST(contexts), EMPTY_LIST(requests), EMPTY_LIST(unanswered), EMPTY_LIST(reads),         \
        EMPTY_LIST(holding), EMPTY_LIST(async_events)

/* How often this thread holds the lock: a memory hook may call a verb from inside our malloc(). */
extern _Thread_local int world_depth __attribute__((tls_model("initial-exec")));

static inline int world_enter(void)
{
    if (!world_depth)
        lock_take(&world.lock);
    return ++world_depth;
}

static inline void world_leave(const int *entered UNUSED)
{
    if (!--world_depth)
        lock_release(&world.lock);
}

/* Gives up after 200 ms, and at once if this thread has the lock. world_leave() follows a success.
 */
bool world_try_enter(void);

/* Holds the lock to the end of the block. */
#define LOCKED() __attribute__((cleanup(world_leave), unused)) const int entered = world_enter()

/* The record of an object of the program's, or NULL. */
#define record_of(handle) map_get(&world.objects, (uintptr_t)(handle))

/* Verbs and the unwinder give addresses as numbers. */
static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static inline bool ranges_overlap(uint64_t a, uint64_t a_length, uint64_t b, uint64_t b_length)
{
    return a >= b ? a - b < b_length : b - a < a_length;
}

/* A checker with no memory can neither go on nor step aside, so it aborts. */
_Noreturn void out_of_memory(void);

/* Returns zeroed memory. */
void *must_allocate(size_t size);

void must_add(struct map *map, uint64_t key, void *value);
