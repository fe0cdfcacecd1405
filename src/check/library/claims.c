/* A tree of disjoint ranges. Buffers that overlap share one, which lasts until the last is gone. */
#include "library/claims.h"

#include <search.h>
#include <stdlib.h>

struct claim {
    uintptr_t start, end;
    struct claim *into; /* the wider claim that has replaced it in the tree */
    uint32_t references;
    uint64_t buffers, writers, diverted;
};

static void *tree;

static int compare(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return a->end <= b->start ? -1 : a->start >= b->end;
}

struct claim *claim_take(const void *bytes, size_t length, bool inbound)
{
    struct claim *claim = must_allocate(sizeof(*claim));

    *claim = (struct claim){(uintptr_t)bytes, (uintptr_t)bytes + length, NULL, 1, 1, inbound, 0};
    for (;;) {
        struct claim **node = tsearch(claim, &tree, compare);

        if (!node)
            out_of_memory();
        struct claim *met = *node;

        if (met == claim)
            return claim;
        if (met->start <= claim->start && met->end >= claim->end) {
            met->references++;
            met->buffers++;
            met->writers += inbound;
            free(claim);
            return met;
        }
        tdelete(met, &tree, compare);
        met->into = claim;
        claim->references++;
        claim->buffers += met->buffers;
        claim->writers += met->writers;
        claim->diverted += met->diverted;
        claim->start = MIN(claim->start, met->start);
        claim->end = MAX(claim->end, met->end);
    }
}

void claim_drop(struct claim *claim)
{
    for (struct claim *into; claim && !--claim->references; claim = into) {
        into = claim->into;
        if (!into)
            tdelete(claim, &tree, compare);
        free(claim);
    }
}

static const struct claim *widest(const struct claim *claim)
{
    while (claim->into)
        claim = claim->into;
    return claim;
}

uint64_t claim_writers(const struct claim *claim)
{
    return widest(claim)->writers;
}

void claim_divert(struct claim *claim)
{
    while (claim->into)
        claim = claim->into;
    claim->diverted++;
}

uint64_t claim_diverted(const struct claim *claim)
{
    return widest(claim)->diverted;
}

bool claim_is_alone(const struct claim *claim)
{
    return widest(claim)->buffers == 1;
}

bool claims_touch(const void *bytes, size_t length)
{
    return tfind(&(struct claim){.start = (uintptr_t)bytes, .end = (uintptr_t)bytes + length},
                 &tree, compare);
}

void claims_forget(void)
{
    tree = NULL;
}
