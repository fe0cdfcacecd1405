/* What each byte of a region must hold before and after a transfer. */
#include "contents.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

size_t first_difference(const uint8_t *found, const uint8_t *expected, size_t length)
{
    size_t at = 0;

    if (!memcmp(found, expected, length))
        return length;
    while (at < length && found[at] == expected[at])
        at++;
    return at;
}

static uint8_t *allocate(size_t size)
{
    uint8_t *bytes = malloc(size ? size : 1);

    if (!bytes)
        err(1, "malloc");
    return bytes;
}

/* Writes the transfer's data into an image of its placement, which starts at `at->start`. */
static void scatter(const struct transfer *transfer, const struct placement *at, uint8_t *image)
{
    struct rng rng = {transfer->data_seed};
    uint8_t *data = allocate(transfer->length);
    size_t used = 0;

    rng_fill(&rng, data, transfer->length);
    for (unsigned i = 0; i < at->count; i++) {
        memcpy(image + (at->segments[i].offset - at->start), data + used, at->segments[i].length);
        used += at->segments[i].length;
    }
    free(data);
}

uint64_t contents_atomic_before(const struct transfer *transfer)
{
    struct rng rng = {transfer->data_seed};

    return rng_next(&rng);
}

/* A compare-and-swap matches when its operand is odd. */
static uint64_t atomic_after(const struct transfer *transfer)
{
    uint64_t before = contents_atomic_before(transfer);

    if (transfer->operation == OP_FETCH_ADD)
        return before + transfer->operand;
    return transfer->operand % 2 ? transfer->operand : before;
}

void contents_prepare(const struct endpoint *endpoint, const struct transfer *transfer)
{
    const struct placement *at = &transfer->at[endpoint->side];

    if ((transfer->requester == endpoint->side) != is_fetch(transfer->operation))
        scatter(transfer, at, endpoint->region + at->start);
}

void contents_check(const struct endpoint *endpoint, const struct transfer *transfer)
{
    const struct placement *at = &transfer->at[endpoint->side];
    bool requester = transfer->requester == endpoint->side;
    uint8_t *found = endpoint->region + at->start;
    size_t size = at->end - at->start;
    uint8_t *expected = memset(allocate(size), BACKGROUND, size);

    scatter(transfer, at, expected);
    if (is_atomic(transfer->operation) && !requester) {
        uint64_t after = atomic_after(transfer);

        memcpy(expected + (at->segments[0].offset - at->start), &after, sizeof(after));
    }

    size_t wrong = first_difference(found, expected, size);

    if (wrong < size) {
        for (unsigned i = 0; i < at->count; i++)
            warnx("segment %u: offset %" PRIu64 ", length %u", i, at->segments[i].offset,
                  at->segments[i].length);
        errx(1, "wrong byte at the %s of a %s of %u bytes: offset %" PRIu64 " is %#x, not %#x",
             requester ? "requester" : "responder", operation_names[transfer->operation],
             transfer->length, at->start + wrong, found[wrong], expected[wrong]);
    }
    memset(found, BACKGROUND, size);
    free(expected);
}
