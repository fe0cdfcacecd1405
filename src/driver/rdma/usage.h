/* What each user holds, over all their contexts, and the limits on that. */
#pragma once

#include "explain/refusal.h"

#include <stdbool.h>
#include <sys/types.h>

enum usage_kind {
    USAGE_CONTEXTS,
    USAGE_OBJECTS,
    USAGE_REGISTERED_BYTES,
    USAGE_QUEUE_BYTES,
    USAGE_KINDS,
};

struct usage;

uint64_t usage_default_limit(enum usage_kind kind);
uint64_t usage_limit(enum usage_kind kind);

/* Sets the limit for each user. What they already hold stays. */
void usage_set_limit(enum usage_kind kind, uint64_t limit);

/* Returns a reference to the user's account, or NULL without memory. */
struct usage *usage_get(uid_t uid);
void usage_put(struct usage *usage);

/* Adds to what the user holds, or refuses with -ENOMEM and names the limit. */
int usage_charge(struct usage *usage, enum usage_kind kind, uint64_t amount, struct refusal *why);
void usage_credit(struct usage *usage, enum usage_kind kind, uint64_t amount);

/* Returns whether the user may have one more explanation kept: 1,000 at once, then 100 a second. */
bool usage_admit_explanation(struct usage *usage);
