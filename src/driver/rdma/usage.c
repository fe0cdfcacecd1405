/* Keeps an account for each user with a context, and refuses what would pass a limit. */
#include "rdma/usage.h"

#include "base/clock.h"
#include "base/map.h"

#include <inttypes.h>
#include <stdlib.h>

/* One user's flood must neither fill the log nor push others' explanations out of the journal. */
#define EXPLANATION_NS (10 * NS_PER_MS)
#define EXPLANATIONS_AT_ONCE 1000

struct usage {
    uid_t uid;
    unsigned int references;
    uint64_t held[USAGE_KINDS];
    uint64_t explained_until_ns; /* when the explanations so far will have been paid for */
};

static const struct {
    const char *name;
    const char *unit;
    uint64_t default_limit;
} kinds[USAGE_KINDS] = {
    [USAGE_CONTEXTS] = {"max_contexts", "contexts", 1024},
    [USAGE_OBJECTS] = {"max_objects", "objects", 1 << 18},
    [USAGE_REGISTERED_BYTES] = {"max_registered_bytes", "registered bytes", 1ULL << 40},
    [USAGE_QUEUE_BYTES] = {"max_queue_bytes", "bytes of queues", 32ULL << 30},
};

static struct {
    bool set;
    uint64_t value;
} limits[USAGE_KINDS];

static struct map accounts;

uint64_t usage_default_limit(enum usage_kind kind)
{
    return kinds[kind].default_limit;
}

uint64_t usage_limit(enum usage_kind kind)
{
    return limits[kind].set ? limits[kind].value : kinds[kind].default_limit;
}

void usage_set_limit(enum usage_kind kind, uint64_t limit)
{
    limits[kind].set = true;
    limits[kind].value = limit;
}

struct usage *usage_get(uid_t uid)
{
    struct usage *usage = map_get(&accounts, uid);

    if (!usage) {
        usage = calloc(1, sizeof(*usage));
        if (!usage || map_add(&accounts, uid, usage)) {
            free(usage);
            return NULL;
        }
        usage->uid = uid;
    }
    usage->references++;
    return usage;
}

void usage_put(struct usage *usage)
{
    /* One in debt is kept, or closing and opening the device would pay for its explanations. */
    if (--usage->references || usage->explained_until_ns > clock_now_ns())
        return;
    map_remove(&accounts, usage->uid);
    free(usage);
    if (!accounts.count)
        map_clear(&accounts);
}

int usage_charge(struct usage *usage, enum usage_kind kind, uint64_t amount, struct refusal *why)
{
    uint64_t limit = usage_limit(kind);

    if (!range_contains(0, limit, usage->held[kind], amount))
        return refuse(why, -ENOMEM,
                      "user %u holds %" PRIu64 " %s and asks for %" PRIu64
                      " more, over the daemon's limit %s = %" PRIu64,
                      usage->uid, usage->held[kind], kinds[kind].unit, amount, kinds[kind].name,
                      limit);
    usage->held[kind] += amount;
    return 0;
}

bool usage_admit_explanation(struct usage *usage)
{
    uint64_t now = clock_now_ns();
    uint64_t until = MAX(usage->explained_until_ns, now) + EXPLANATION_NS;

    if (until - now > EXPLANATIONS_AT_ONCE * EXPLANATION_NS)
        return false;
    usage->explained_until_ns = until;
    return true;
}

void usage_credit(struct usage *usage, enum usage_kind kind, uint64_t amount)
{
    usage->held[kind] -= amount;
}
