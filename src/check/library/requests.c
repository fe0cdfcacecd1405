/* A checksum stands for a send's bytes. A read or receive lands in a shadow, so its sum holds too.
 */
#include "library/requests.h"

#include <isa-l/crc.h>
#include <stdlib.h>

#include "library/claims.h"
#include "library/dice.h"
#include "library/findings.h"
#include "library/peers.h"
#include "library/shadows.h"
#include "library/sites.h"

enum {
    LEAST_PIECE = 64,
    CHEAP_SHADOW = 4096, /* bytes */
    SHADOW_ODDS = 32,    /* against a larger one, for a call stack that is not fresh */
    FOLLOWING_SHADOW = 16 << 10,
    MOST_SEGMENTS = 64,
};

struct summing {
    const struct request *request;
    uint64_t length; /* what lies after this is taken from the shadow, to the end of its piece */
    uint32_t sums[REQUEST_SUMS];
};

struct landing {
    const struct request *request;
    uint64_t length;
};

static bool find_buffer(const struct context *context, const struct ibv_pd *pd, bool inbound,
                        const struct ibv_sge *sge, struct buffer *buffer)
{
    struct region *region = map_get(&context->regions, sge->lkey);

    if (!region || region->pd != pd || (inbound && !(region->access & IBV_ACCESS_LOCAL_WRITE)) ||
        !range_contains(region->iova, region->length, sge->addr, sge->length))
        return false;
    *buffer = (struct buffer){pointer_to(region->address + (sge->addr - region->iova)), sge->length,
                              region, NULL};
    return true;
}

struct request *request_new(struct object *owner, struct ibv_pd *pd, enum request_kind kind,
                            const struct ibv_sge *sges, int count)
{
    bool inbound = kind != REQUEST_SEND, known = true;

    if (kind == REQUEST_OTHER || count < 0 || count > MOST_SEGMENTS)
        count = 0;
    struct request *request = must_allocate(sizeof(*request) + count * sizeof(struct buffer));

    request->kind = kind;
    request->owner = owner;
    list_init(&request->link);
    list_init(&request->kind_link);
    list_append(&world.requests, &request->all_link);
    for (int i = 0; i < count && known; i++) {
        if (sges[i].length)
            known = find_buffer(owner->context, pd, inbound, &sges[i],
                                &request->buffers[request->buffer_count++]);
    }
    if (!known)
        request->buffer_count = 0;
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        struct buffer *buffer = &request->buffers[i];

        buffer->claim = claim_take(buffer->bytes, buffer->length, inbound);
        buffer->region->users++;
        request->length += buffer->length;
    }
    return request;
}

void request_free(struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        claim_drop(request->buffers[i].claim);
        if (request->buffers[i].region)
            request->buffers[i].region->users--;
    }
    if (request->shadow)
        shadow_drop(request->shadow);
    list_remove(&request->link);
    list_remove(&request->all_link);
    list_remove(&request->kind_link);
    free(request);
}

/* Each sum is of one piece of the message, so that a report can say roughly where it changed. */
static uint64_t piece_size(const struct request *request)
{
    return align_up((request->length + REQUEST_SUMS - 1) / REQUEST_SUMS, LEAST_PIECE);
}

static void add_up(void *argument)
{
    struct summing *summing = argument;
    const struct request *request = summing->request;
    uint64_t piece = piece_size(request), room = piece, left = summing->length;
    uint32_t *sum = summing->sums;

    for (const struct buffer *buffer = request->buffers; left; buffer++) {
        for (uint64_t done = 0, step; left && done < buffer->length; done += step) {
            if (!room) {
                room = piece;
                sum++;
            }
            step = MIN(MIN(room, left), buffer->length - done);
            *sum = crc32_iscsi(buffer->bytes + done, (int)step, *sum);
            room -= step;
            left -= step;
        }
    }
    if (room && summing->length < request->length)
        *sum = crc32_iscsi(request->shadow->bytes + summing->length,
                           (int)MIN(room, request->length - summing->length), *sum);
}

static void copy_in(void *argument)
{
    const struct request *request = argument;
    uint8_t *end = request->shadow->bytes;

    for (uint32_t i = 0; i < request->buffer_count; i++)
        end = mempcpy(end, request->buffers[i].bytes, request->buffers[i].length);
}

static void take_sums(struct request *request)
{
    struct summing summing = {request, request->length, {0}};

    request->summed =
        request->length && request->length <= UINT32_MAX && world.services->guard(add_up, &summing);
    memcpy(request->sums, summing.sums, sizeof(request->sums));
}

/* The part of a buffer that holds the start of a piece. */
static struct buffer piece_at(const struct request *request, unsigned index)
{
    uint64_t offset = index * piece_size(request);
    const struct buffer *buffer = request->buffers;

    for (; offset >= buffer->length; buffer++)
        offset -= buffer->length;
    uint64_t wanted = piece_size(request);

    return (struct buffer){.bytes = buffer->bytes + offset,
                           .length = (uint32_t)MIN(wanted, buffer->length - offset)};
}

/* Whether another of the program's reads or receives has shared its memory. */
static bool is_contested(const struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        if (claim_writers(request->buffers[i].claim) > (request->kind != REQUEST_SEND))
            return true;
    }
    return false;
}

static bool is_alone(const struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        if (!claim_is_alone(request->buffers[i].claim))
            return false;
    }
    return true;
}

static bool is_open_to_peers(const struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        if (peers_may_have_written(&request->buffers[i]))
            return true;
    }
    return false;
}

static bool has_failed(const struct request *request)
{
    return request->owner->kind == OBJECT_QP && ((const struct qp *)request->owner)->failed;
}

static void report_change(const struct request *request, unsigned index, const struct site *found)
{
    struct buffer piece = piece_at(request, index);

    if (request->kind == REQUEST_RECEIVE && !is_alone(request))
        report(RULE_SHARED_BUFFER, request->posted, found,
               "the program sent from the %u bytes at %p while " REQUEST_FORMAT
               " had them, which is safe only if its message cannot come before that send",
               piece.length, piece.bytes, REQUEST_WORDS(request));
    else if (request->kind != REQUEST_SEND)
        report(
            RULE_BUFFER_WRITTEN, request->posted, found,
            "the program wrote among the %u bytes at %p before the completion of " REQUEST_FORMAT,
            piece.length, piece.bytes, REQUEST_WORDS(request));
    else if (request->answered)
        report(RULE_UNCONFIRMED_SEND, request->posted, found,
               "the %u bytes at %p changed before the completion of " REQUEST_FORMAT
               ", which is safe only if a message since then proved that it had arrived",
               piece.length, piece.bytes, REQUEST_WORDS(request));
    else
        report(RULE_BUFFER_CHANGED, request->posted, found,
               "the %u bytes at %p changed while " REQUEST_FORMAT " was using them", piece.length,
               piece.bytes, REQUEST_WORDS(request));
}

/*
 * Returns false if the first `length` bytes are not as they were, whoever changed them. The rest of
 * a receive is not judged: UCX's reach into the header of the next, where no message does.
 */
static bool compare_sums(struct request *request, uint64_t length)
{
    struct summing summing = {request, length, {0}};
    unsigned pieces = (unsigned)((length - 1) / piece_size(request)) + 1;
    bool mapped = world.services->guard(add_up, &summing);
    unsigned index = 0;

    while (index < pieces && summing.sums[index] == request->sums[index])
        index++;
    if (mapped && index == pieces)
        return true;
    request->summed = false;
    if (!mapped && !request->answered)
        report(RULE_REGION_UNMAPPED, request->posted, NULL,
               "the memory at %p was unmapped or freed while " REQUEST_FORMAT " was using it",
               request->buffers[0].bytes, REQUEST_WORDS(request));
    else if (mapped && !is_contested(request) && !is_open_to_peers(request))
        report_change(request, index, site_here());
    return false;
}

void request_watch(struct request *request)
{
    if (!is_contested(request))
        take_sums(request);
    if (request->buffer_count)
        list_append(&world.unanswered, &request->kind_link);
}

/* Data for the same memory lands in order only if all of it goes through shadows, or none. */
static bool follows_a_shadow(const struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        if (claim_diverted(request->buffers[i].claim))
            return request->length <= FOLLOWING_SHADOW;
    }
    return false;
}

static bool uses(const struct request *request, const struct region *region, uintptr_t start,
                 uint64_t length)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        const struct buffer *buffer = &request->buffers[i];

        if (region ? buffer->region == region
                   : ranges_overlap(start, length, (uintptr_t)buffer->bytes, buffer->length))
            return true;
    }
    return false;
}

/* Whether it holds data that came with no shadow, and whose completion the program has yet to get.
 */
static bool holds_later_data(const struct buffer *buffer)
{
    if (claim_writers(buffer->claim) <= claim_diverted(buffer->claim))
        return false;
    list_for_each (other, &world.requests, struct request, all_link) {
        if (other->kind != REQUEST_SEND && other->completed && !other->shadow &&
            uses(other, NULL, (uintptr_t)buffer->bytes, buffer->length))
            return true;
    }
    return false;
}

static bool is_overtaken(const struct request *request)
{
    for (uint32_t i = 0; i < request->buffer_count; i++) {
        if (holds_later_data(&request->buffers[i]))
            return true;
    }
    return false;
}

bool request_divert(struct request *request, struct ibv_pd *pd, struct ibv_sge *sge)
{
    bool fresh = request->length <= CHEAP_SHADOW || site_is_fresh(request->posted);

    bool late = dice_say_late(request->owner, fresh, SHADOW_ODDS);

    if (!request->length || !((late && is_alone(request)) || follows_a_shadow(request)))
        return false;
    struct shadow *shadow = shadow_take(pd, request->length);

    if (!shadow)
        return false;
    request->shadow = shadow;
    if (request->kind == REQUEST_READ || world.services->guard(copy_in, request))
        take_sums(request);
    if (!request->summed) { /* the device is to meet the hole itself */
        shadow_drop(shadow);
        request->shadow = NULL;
        return false;
    }
    for (uint32_t i = 0; i < request->buffer_count; i++)
        claim_divert(request->buffers[i].claim);
    *sge = (struct ibv_sge){(uintptr_t)shadow->bytes, (uint32_t)request->length, shadow->lkey};
    return true;
}

void request_verify(struct request *request)
{
    if (request->kind == REQUEST_SEND && request->summed && !has_failed(request) &&
        !is_contested(request))
        compare_sums(request, request->length);
}

static void copy_out(void *argument)
{
    const struct landing *landing = argument;
    const struct request *request = landing->request;
    uint64_t done = 0;

    for (uint32_t i = 0; i < request->buffer_count && done < landing->length; i++) {
        uint64_t step = MIN(request->buffers[i].length, landing->length - done);

        memcpy(request->buffers[i].bytes, request->shadow->bytes + done, step);
        done += step;
    }
}

static void report_loss(const struct request *request, enum rule rule)
{
    report(rule, request->posted, request->lost,
           "the memory at %p was %s before the completion of " REQUEST_FORMAT,
           request->buffers[0].bytes,
           request->lost_rule == RULE_REGION_UNMAPPED ? "unmapped" : "deregistered",
           REQUEST_WORDS(request));
}

void request_land(struct request *request, uint64_t length)
{
    if (request->lost && request->kind == REQUEST_RECEIVE && length)
        report_loss(request, request->lost_rule);
    if (!request->shadow)
        return;
    length = MIN(length, request->length);
    /* A later request for the same memory may have no shadow, and what it has brought must stay. */
    if (length && !request->lost && (compare_sums(request, length) || !is_overtaken(request)))
        world.services->guard(copy_out, &(struct landing){request, length});
    shadow_drop(request->shadow);
    request->shadow = NULL;
}

void requests_answer(void)
{
    list_for_each_safe (request, &world.unanswered, struct request, kind_link) {
        if (request->held)
            continue;
        request_verify(request);
        request->answered = true;
        list_remove(&request->kind_link);
    }
}

/*
 * Programs end with receives posted that nothing will fill, so one of those is judged only if a
 * message comes. They also end with a send unsignalled, having learnt of its arrival in another
 * way.
 */
void requests_lose(const struct region *region, uintptr_t start, uint64_t length)
{
    list_for_each (request, &world.requests, struct request, all_link) {
        if (request->lost || !uses(request, region, start, length))
            continue;
        request->lost = site_here();
        request->lost_rule = region ? RULE_REGION_DEREGISTERED : RULE_REGION_UNMAPPED;
        request->summed = false;
        if (request->kind == REQUEST_RECEIVE || request->answered || has_failed(request))
            continue;
        report_loss(request, request->signalled || request->held ? request->lost_rule
                                                                 : RULE_UNCONFIRMED_SEND);
    }
}

void requests_forget_region(const struct region *region)
{
    list_for_each (request, &world.requests, struct request, all_link) {
        for (uint32_t i = 0; i < request->buffer_count; i++) {
            if (request->buffers[i].region == region)
                request->buffers[i].region = NULL;
        }
    }
}
