/* Takes completions early, matches them with their requests, and gives them out late and mixed. */
#include "library/completions.h"

#include <stdlib.h>

#include "base/clock.h"
#include "library/dice.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/requests.h"

enum {
    PULL_BATCH = 32,
    MOST_POLLS_WITHHELD = 16,
    LONGEST_WITHHOLDING_NS = 1000000,
    MOST_PLACES_JUMPED = 8,
};

struct entry {
    struct list link;
    struct ibv_wc wc;
    uint64_t timestamp, wall_clock;
    struct list requests; /* those that it gives back; the last is its own */
};

void completions_expect(struct cq *cq, const struct request *request)
{
    if (!cq)
        return;
    cq->due += request->owner->kind == OBJECT_QP;
    cq->sends += request->kind != REQUEST_RECEIVE;
    uint32_t due = cq->due + (cq->srq && !cq->srq->receives.inexact ? cq->srq->receives.count : 0);

    if (due > cq->size && !cq->may_overrun)
        report(RULE_CQ_OVERRUN, cq->object.created, request->posted,
               "CQ %u has room for %u completions, but " REQUEST_FORMAT
               " makes %u that can come before the next poll",
               cq->object.number, cq->size, REQUEST_WORDS(request), due);
}

void completions_retire(struct request *request)
{
    struct qp *qp = (struct qp *)request->owner;

    if (request->kind == REQUEST_RECEIVE)
        map_remove(&world.receives, request->sequence);
    if (request->owner->kind == OBJECT_SRQ) {
        ((struct srq *)request->owner)->receives.count--;
    } else if (request->kind == REQUEST_RECEIVE) {
        qp->receives.count--;
        qp->receive_cq->due--;
    } else {
        qp->outstanding--;
        qp->signalled -= request->signalled;
        qp->two_sided -= request->two_sided;
        qp->send_cq->due -= request->signalled;
        qp->send_cq->sends -= request->signalled;
    }
    request_free(request);
}

static void move_request(struct request *request, struct entry *entry)
{
    list_remove(&request->link);
    list_append(&entry->requests, &request->link);
    request->completed = entry->wc.status == IBV_WC_SUCCESS;
}

/* A completion gives back the unsignalled sends before its own too. */
static void match_sends(struct qp *qp, struct entry *entry)
{
    struct request *own = NULL;

    list_for_each (request, &qp->sends, struct request, link) {
        if (request->held)
            break;
        if (request->wr_id == entry->wc.wr_id && (request->signalled || entry->wc.status)) {
            own = request;
            break;
        }
    }
    for (struct request *first = NULL; own && first != own; move_request(first, entry))
        first = list_first(&qp->sends, struct request, link);
    if (own && entry->wc.status == IBV_WC_RNR_RETRY_EXC_ERR && !qp->attr.rnr_retry &&
        !qp->rnr_reported)
        report(RULE_RECEIVER_NOT_READY, qp->connected, own->posted,
               REQUEST_FORMAT " found no receive at QP %u, and rnr_retry is 0", REQUEST_WORDS(own),
               qp->attr.dest_qp_num);
}

/* Returns false for a receive of a queue pair that another thread has just destroyed. */
static bool match(struct cq *cq, struct entry *entry)
{
    struct qp *qp = map_get(&cq->object.context->qps, entry->wc.qp_num);

    if (qp && entry->wc.status)
        qp->failed = true;
    if (!(entry->wc.opcode & IBV_WC_RECV)) {
        if (qp)
            match_sends(qp, entry);
        return true;
    }
    struct request *receive = map_get(&world.receives, entry->wc.wr_id);

    if (!receive)
        return (entry->wc.wr_id & RECEIVE_ID_MASK) != RECEIVE_ID_MARK;
    entry->wc.wr_id = receive->wr_id;
    move_request(receive, entry);
    return true;
}

/* Only the completions of one queue pair have an order. */
static void enqueue(struct cq *cq, struct entry *entry)
{
    bool late = dice_say_late(&cq->object, ++cq->completions <= FRESH_USES, STALE_ODDS / 16);
    uint32_t jumps = late ? dice_roll(&cq->object, MOST_PLACES_JUMPED) : 0;
    uint32_t polls = late ? 1 + dice_roll(&cq->object, MOST_POLLS_WITHHELD) : 0;
    struct list *before = &cq->entries;

    for (jumps = MIN(jumps, cq->count - cq->stale); jumps; jumps--, before = before->prev) {
        if (container_of(before->prev, struct entry, link)->wc.qp_num == entry->wc.qp_num)
            break;
    }
    list_append(before, &entry->link);
    if (!cq->count++) {
        cq->withheld = polls;
        cq->withheld_until_ns = 0;
    }
    if (entry->wc.status)
        cq->withheld = 0;
}

static void accept(struct cq *cq, const struct ibv_wc *wc)
{
    struct entry *entry = must_allocate(sizeof(*entry));

    entry->wc = *wc;
    list_init(&entry->requests);
    if (cq->has_timestamps) {
        entry->timestamp = cq->read_timestamp(cq->object.handle);
        entry->wall_clock = cq->read_wall_clock(cq->object.handle);
    }
    if (match(cq, entry))
        enqueue(cq, entry);
    else
        free(entry);
}

/* Takes completions until the device has no more, or `wanted` are waiting. */
static void pull(struct cq *cq, uint32_t wanted)
{
    int room = cq->has_timestamps ? 1 : PULL_BATCH; /* the provider keeps only the last one's */
    struct ibv_wc wc[PULL_BATCH];
    bool more = true;

    lock_take(&cq->pulling);
    while (more) {
        int count = cq->object.context->real.context.ops.poll_cq(cq->object.handle, room, wc);

        if (!count)
            break;
        LOCKED();
        for (int i = 0; i < count; i++)
            accept(cq, &wc[i]);
        if (count < 0)
            cq->error = count;
        more = count == room && cq->count < wanted;
    }
    lock_release(&cq->pulling);
}

void completions_pull(struct cq *cq)
{
    if (cq)
        pull(cq, UINT32_MAX);
}

static void discard(struct cq *cq, struct entry *entry)
{
    list_for_each_safe (request, &entry->requests, struct request, link)
        completions_retire(request);
    list_remove(&entry->link);
    free(entry);
    cq->count--;
    cq->stale -= cq->stale > 0;
}

/* ibv_poll_cq(3) promises only wr_id, status, qp_num and vendor_err of a failed completion. */
static void spoil(struct cq *cq, struct ibv_wc *wc)
{
    struct ibv_wc kept = *wc;

    for (size_t i = 0; i < sizeof(*wc); i++)
        ((uint8_t *)wc)[i] = (uint8_t)(1 + dice_roll(&cq->object, UINT8_MAX));
    wc->wr_id = kept.wr_id;
    wc->status = kept.status;
    wc->qp_num = kept.qp_num;
    wc->vendor_err = kept.vendor_err;
}

static void hand_over(struct cq *cq, struct entry *entry, struct ibv_wc *wc)
{
    *wc = entry->wc;
    cq->timestamp = entry->timestamp;
    cq->wall_clock = entry->wall_clock;
    list_for_each (request, &entry->requests, struct request, link) {
        if (!request->completed)
            continue;
        if (request->kind == REQUEST_RECEIVE)
            request_land(request, wc->opcode == IBV_WC_RECV ? wc->byte_len : 0);
        else if (request->kind == REQUEST_READ)
            request_land(request, request->length);
        else
            request_verify(request);
    }
    if (wc->status)
        spoil(cq, wc);
    else if (wc->opcode & IBV_WC_RECV)
        requests_answer();
    discard(cq, entry);
}

/* A program that uses events, or has just changed a state, has been promised what is there. */
static bool withholds(struct cq *cq)
{
    if (!cq->withheld || cq->armed || cq->shake != world.shakes)
        return false;
    uint64_t now = clock_now_ns();

    if (!cq->withheld_until_ns)
        cq->withheld_until_ns = now + LONGEST_WITHHOLDING_NS;
    cq->withheld = now < cq->withheld_until_ns ? cq->withheld - 1 : 0;
    return now < cq->withheld_until_ns;
}

static int give_out(struct cq *cq, int room, struct ibv_wc *wc, uint64_t shakes)
{
    int count = 0;

    LOCKED();
    if (!cq->count) {
        count = cq->error;
        cq->error = 0;
        cq->shake = shakes;
    } else if (!withholds(cq)) {
        list_for_each_safe (entry, &cq->entries, struct entry, link) {
            if (count == room)
                break;
            hand_over(cq, entry, &wc[count++]);
        }
    }
    return count;
}

int checked_poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *wc)
{
    const struct context *context;
    struct cq *cq;
    uint64_t shakes;
    bool enough = false;

    {
        LOCKED();
        cq = record_of(verbs);
        context = cq ? cq->object.context : record_of(verbs->context);
        shakes = world.shakes;
        held_note_poll();
        if (cq) {
            cq->unpolled = cq->announced = false;
            cq->poller = pthread_self();
            cq->has_poller = true;
            enough = cq->count >= (uint32_t)room && !cq->withheld;
        }
    }
    if (!cq || room < 0)
        return context->real.context.ops.poll_cq(verbs, room, wc);
    if (!enough)
        pull(cq, (uint32_t)room);
    return give_out(cq, room, wc, shakes);
}

void completions_purge(struct cq *cq, const struct qp *qp)
{
    if (!cq)
        return;
    list_for_each_safe (entry, &cq->entries, struct entry, link) {
        if (!qp || entry->wc.qp_num == qp->object.number)
            discard(cq, entry);
    }
}

static uint64_t read_timestamp(struct ibv_cq_ex *verbs)
{
    LOCKED();
    const struct cq *cq = record_of(verbs);

    return cq ? cq->timestamp : 0;
}

static uint64_t read_wall_clock(struct ibv_cq_ex *verbs)
{
    LOCKED();
    const struct cq *cq = record_of(verbs);

    return cq ? cq->wall_clock : 0;
}

void completions_keep_time(struct cq *cq)
{
    struct ibv_cq_ex *verbs = cq->object.handle;

    cq->has_timestamps = true;
    cq->read_timestamp = verbs->read_completion_ts;
    cq->read_wall_clock = verbs->read_completion_wallclock_ns;
    verbs->read_completion_ts = read_timestamp;
    verbs->read_completion_wallclock_ns = read_wall_clock;
}
