/* Judges each request for a send queue, and passes it on now or later. */
#include "library/posts.h"

#include <unistd.h>

#include "base/clock.h"
#include "library/claims.h"
#include "library/completions.h"
#include "library/dice.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/peers.h"
#include "library/requests.h"
#include "library/sites.h"

enum {
    MANA_LONGEST_MESSAGE = 16 << 20,
    FENCE_DEADLINE_S = 30,
    FENCE_PAUSE_US = 20,
    PLAIN_FLAGS = IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE,
};

static const struct operation {
    const char *name;
    enum request_kind kind;
    bool two_sided, writes;
    const char *lacking; /* what MANA would need for it */
} operations[] = {
    [IBV_WR_SEND] = {"send", REQUEST_SEND, true, false, NULL},
    [IBV_WR_SEND_WITH_IMM] = {"send", REQUEST_SEND, true, false, NULL},
    [IBV_WR_SEND_WITH_INV] = {"send", REQUEST_SEND, true, false, "send with invalidate"},
    [IBV_WR_RDMA_WRITE] = {"write", REQUEST_SEND, false, true, NULL},
    [IBV_WR_RDMA_WRITE_WITH_IMM] = {"write", REQUEST_SEND, true, true, NULL},
    [IBV_WR_RDMA_READ] = {"read", REQUEST_READ, false, false, NULL},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {"atomic", REQUEST_READ, false, true, "atomics"},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {"atomic", REQUEST_READ, false, true, "atomics"},
    [IBV_WR_LOCAL_INV] = {"invalidation", REQUEST_OTHER, false, false, "local invalidate"},
    [IBV_WR_BIND_MW] = {"bind", REQUEST_OTHER, false, false, "memory windows"},
};

static const struct operation unknown = {"request", REQUEST_OTHER, false, false, NULL};

static const struct operation *operation_of(const struct ibv_send_wr *wr)
{
    return (unsigned)wr->opcode < ARRAY_SIZE(operations) ? &operations[wr->opcode] : &unknown;
}

static bool is_inline(const struct ibv_send_wr *wr)
{
    return (wr->send_flags & IBV_SEND_INLINE) && operation_of(wr)->kind == REQUEST_SEND;
}

static uint64_t length_of(const struct ibv_send_wr *wr)
{
    uint64_t length = 0;

    for (int i = 0; i < wr->num_sge && operation_of(wr)->kind != REQUEST_OTHER; i++)
        length += wr->sg_list[i].length;
    return length;
}

/* Returns what a device that granted only the sizes asked for would. */
static int refusal(const struct qp *qp, const struct ibv_send_wr *wr, uint32_t ahead,
                   const struct site *site)
{
    const struct ibv_qp_cap *cap = &qp->cap;

    if (operation_of(wr)->kind != REQUEST_OTHER &&
        (uint32_t)wr->num_sge > MAX(cap->max_send_sge, 1)) {
        report(RULE_QUEUE_LIMIT, qp->object.created, site,
               "QP %u refused a request with %d segments, as it asked for max_send_sge %u",
               qp->object.number, wr->num_sge, cap->max_send_sge);
        return EINVAL;
    }
    if (is_inline(wr) && length_of(wr) > cap->max_inline_data) {
        report(RULE_QUEUE_LIMIT, qp->object.created, site,
               "QP %u refused %" PRIu64 " inline bytes, as it asked for max_inline_data %u",
               qp->object.number, length_of(wr), cap->max_inline_data);
        return EINVAL;
    }
    /* Not before it refuses: a program may size its queue for all that it will ever send. */
    if (qp->outstanding >= cap->max_send_wr && !qp->signalled && !qp->failed) {
        report(RULE_NO_SIGNALLED_SEND, container_of(qp->sends.next, struct request, link)->posted,
               site,
               "the %u places of QP %u's send queue all hold unsignalled requests, so no "
               "completion will ever free one",
               qp->outstanding, qp->object.number);
        return ENOMEM;
    }
    if (qp->outstanding + ahead >= cap->max_send_wr) {
        report(RULE_QUEUE_LIMIT, qp->object.created, site,
               "QP %u refused a request, as it asked for max_send_wr %u", qp->object.number,
               cap->max_send_wr);
        return ENOMEM;
    }
    return 0;
}

static bool reads_into(const struct request *read, const uint8_t *bytes, uint64_t length)
{
    for (uint32_t i = 0; i < read->buffer_count; i++) {
        if (ranges_overlap((uintptr_t)read->buffers[i].bytes, read->buffers[i].length,
                           (uintptr_t)bytes, length))
            return true;
    }
    return false;
}

/* A fence orders only its own queue pair, and inline data is taken at the post in spite of one. */
static void check_source(const struct request *send, const uint8_t *bytes, uint64_t length,
                         bool taken_now)
{
    list_for_each (read, &world.reads, struct request, kind_link) {
        const struct qp *reader = (const struct qp *)read->owner;
        bool fenced = read->sequence < reader->fenced, same = read->owner == send->owner;

        /* What follows a fence may have had an answer, from which the program knows of the read. */
        if (reader->failed || (fenced && (same ? !taken_now : !read->signalled)) ||
            !reads_into(read, bytes, length))
            continue;
        report(RULE_UNFENCED_READ, read->posted, send->posted,
               REQUEST_FORMAT " takes the bytes at %p, which " REQUEST_FORMAT
                              " may not yet have brought; %s",
               REQUEST_WORDS(send), bytes, REQUEST_WORDS(read),
               same && !taken_now ? "set IBV_SEND_FENCE, or wait for its completion"
                                  : "wait for its completion");
        return;
    }
}

void sends_take_inline(const void *bytes, size_t length, struct qp *qp, uint64_t wr_id)
{
    if (!length || !claims_touch(bytes, length))
        return;
    claim_drop(claim_take(bytes, length, false)); /* whoever has them has now shared them */
    if (!list_is_empty(&world.reads))
        check_source(
            &(struct request){
                .name = "request", .wr_id = wr_id, .posted = site_here(), .owner = &qp->object},
            bytes, length, true);
}

static void check_sources(struct qp *qp, const struct request *send, const struct ibv_send_wr *wr)
{
    for (int i = 0; i < wr->num_sge && is_inline(wr); i++)
        sends_take_inline(pointer_to(wr->sg_list[i].addr), wr->sg_list[i].length, qp, wr->wr_id);
    for (uint32_t i = 0; i < send->buffer_count; i++) {
        if (claim_writers(send->buffers[i].claim))
            check_source(send, send->buffers[i].bytes, send->buffers[i].length, false);
    }
}

static void note_write(const struct ibv_send_wr *wr)
{
    const struct operation *operation = operation_of(wr);

    if (operation == &unknown)
        peers_note_write(wr->wr.rdma.rkey, 0, UINT64_MAX);
    else if (operation->writes && operation->kind == REQUEST_READ)
        peers_note_write(wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, sizeof(uint64_t));
    else if (operation->writes)
        peers_note_write(wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, length_of(wr));
}

static const char *lacking_on_mana(const struct ibv_send_wr *wr)
{
    if (operation_of(wr)->lacking)
        return operation_of(wr)->lacking;
    if (is_inline(wr) && length_of(wr))
        return "inline data";
    return length_of(wr) > MANA_LONGEST_MESSAGE ? "messages above 16 MiB" : NULL;
}

/* Whether the provider is sure to accept it. A datagram's address handle may go before then. */
static bool can_wait(const struct qp *qp, const struct ibv_send_wr *wr)
{
    const struct operation *operation = operation_of(wr);

    return qp->verbs->state == IBV_QPS_RTS && !qp->failed && operation->kind != REQUEST_OTHER &&
           !operation->lacking && !(wr->send_flags & ~PLAIN_FLAGS) &&
           length_of(wr) <= MANA_LONGEST_MESSAGE &&
           (qp->verbs->qp_type == IBV_QPT_RC ||
            (qp->verbs->qp_type == IBV_QPT_UC && operation->kind == REQUEST_SEND));
}

static bool has_fence(const struct ibv_send_wr *wr)
{
    for (; wr; wr = wr->next) {
        if (wr->send_flags & IBV_SEND_FENCE)
            return true;
    }
    return false;
}

static int pass_on(struct qp *qp, struct request *request, const struct ibv_send_wr *wr)
{
    struct ibv_send_wr copy = *wr, *bad;
    struct ibv_sge shadow;

    copy.next = NULL;
    /* A later fence has to wait for a diverted read, so nothing before it may wait for the peer. */
    if (request->kind == REQUEST_READ && request->signalled && !qp->two_sided &&
        qp->verbs->state == IBV_QPS_RTS && (wr->opcode == IBV_WR_RDMA_READ || wr->num_sge == 1) &&
        !has_fence(wr->next) && request_divert(request, qp->verbs->pd, &shadow)) {
        copy.sg_list = &shadow;
        copy.num_sge = 1;
    }
    bool late = dice_say_late(&qp->object, site_is_fresh(request->posted), STALE_ODDS);

    if ((late || !list_is_empty(&qp->held)) && can_wait(qp, wr)) {
        held_add(qp, request, &copy);
        return 0;
    }
    held_release(qp);
    return qp->object.context->real.context.ops.post_send(qp->verbs, &copy, &bad);
}

static void count_in(struct qp *qp, struct request *request)
{
    list_append(&qp->sends, &request->link);
    qp->outstanding++;
    qp->signalled += request->signalled;
    qp->two_sided += request->two_sided;
    if (request->kind == REQUEST_READ)
        list_append(&world.reads, &request->kind_link);
    if (request->signalled)
        completions_expect(qp->send_cq, request);
}

static int post_one(struct qp *qp, const struct ibv_send_wr *wr, struct site *site)
{
    const struct operation *operation = operation_of(wr);
    struct request *request = request_new(&qp->object, qp->verbs->pd, operation->kind, wr->sg_list,
                                          is_inline(wr) ? 0 : wr->num_sge);

    site->uses++;
    request->name = operation->name;
    request->wr_id = wr->wr_id;
    request->posted = site;
    request->sequence = qp->posts++;
    request->signalled = qp->signals_all || (wr->send_flags & IBV_SEND_SIGNALED);
    request->two_sided = operation->two_sided;
    if (wr->send_flags & IBV_SEND_FENCE)
        qp->fenced = request->sequence;
    if (operation->kind == REQUEST_SEND) {
        check_sources(qp, request, wr);
        request_watch(request);
    }
    note_write(wr);
    peers_check_send(qp, request); /* before the peer can act on it */
    int error = pass_on(qp, request, wr);

    if (error) {
        qp->receives_needed -= request->two_sided;
        request_free(request);
        return error;
    }
    if (lacking_on_mana(wr))
        report_not_on_mana(site, lacking_on_mana(wr));
    count_in(qp, request);
    return 0;
}

/* Returns true once no read of the queue pair's has data that is still to reach its buffers. */
static bool land_reads(struct qp *qp)
{
    bool landed = true;

    LOCKED();
    held_release(qp);
    list_for_each (read, &world.reads, struct request, kind_link) {
        if (read->owner != &qp->object || !read->shadow)
            continue;
        if (read->completed)
            request_land(read, read->length);
        else
            landed = qp->failed;
    }
    return landed;
}

/* The device honours a fence by the shadows, so we have to honour it by the buffers. */
static void honour_fence(struct qp *qp)
{
    uint64_t deadline = clock_now_ns() + FENCE_DEADLINE_S * NS_PER_S;

    for (unsigned tries = 0; !land_reads(qp) && clock_now_ns() < deadline; tries++) {
        if (tries)
            usleep(FENCE_PAUSE_US);
        completions_pull(qp->send_cq);
    }
}

static int post_chain(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad, bool whole)
{
    uint32_t ahead = 0;
    int error = 0;

    if (has_fence(wr))
        honour_fence(qp);
    LOCKED();
    struct site *site = site_here();

    for (const struct ibv_send_wr *each = wr; whole && each && !error; each = each->next)
        error = refusal(qp, each, ahead++, site);
    while (wr && !error && !(error = refusal(qp, wr, 0, site)) && !(error = post_one(qp, wr, site)))
        wr = wr->next;
    if (error && bad)
        *bad = wr;
    return error;
}

int sends_post_whole(struct qp *qp, struct ibv_send_wr *wr)
{
    return post_chain(qp, wr, NULL, true);
}

int checked_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    const struct context *context;
    struct qp *qp;

    {
        LOCKED();
        qp = record_of(verbs);
        context = qp ? qp->object.context : record_of(verbs->context);
    }
    if (qp && qp->sends_known)
        return post_chain(qp, wr, bad, false);
    return context->real.context.ops.post_send(verbs, wr, bad);
}
