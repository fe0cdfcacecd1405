/* What a poller does off its usual path: waiting, and entries that yield no completion. */
#include "queue/poll.h"

#include <stdio.h>

#include "host/progress.h"
#include "host/readiness.h"
#include "queue/srq.h"

int poll_contended(struct cq *cq, int room, struct ibv_wc *wc, entry_taker *take)
{
    lock_contend(&cq->lock);
    return take(cq, room, wc);
}

/*
 * The engine may yield, for milliseconds, so the poll looks again. Told that the queue is empty,
 * libfabric acts on a disconnect by destroying the queue pair, and would lose what had completed.
 */
int poll_engine(struct cq *cq, int room, struct ibv_wc *wc, entry_taker *take)
{
    if (!progress_poll(cq->doorbell.target, cq->doorbell.queue))
        return 0;
    lock_take(&cq->lock);
    return take(cq, room, wc);
}

int poll_finish_arming(struct cq *cq)
{
    lock_release(&cq->lock);
    if (cq->hosted && cq->base.channel)
        progress_arm(cq->doorbell.target, cq->hosted);
    return 0;
}

static void nudge(struct watch *watch)
{
    watch->nudges++;
    readiness_set(&watch->nudge);
}

/* A queue pair that was reset or destroyed has a closed gate. */
void poll_queue_failure(struct context *context, struct qp *qp)
{
    if (!list_is_empty(&qp->failed_link) || work_queue_gate(&qp->receive) == GATE_CLOSED)
        return;
    list_append(&context->watch.failed_qps, &qp->failed_link);
    nudge(&context->watch);
}

int poll_reject(struct cq *cq, const void *entry, const char *why)
{
    struct context *context = context_of(cq->base.context);
    struct watch *watch = &context->watch;
    const uint32_t *words = entry;

    if (context->dead)
        return 0;
    SCOPED_LOCK(&context->lock);
    snprintf(watch->rejection, sizeof(watch->rejection),
             "CQ %u: dropped the entry %08x %08x %08x %08x %08x ... %08x: %s", cq->ring.id,
             words[0], words[1], words[2], words[3], words[4], words[MANA_CQE_DATA_WORDS], why);
    if (watch->rejected_entries++ == 0)
        nudge(watch);
    return -EIO;
}

int poll_overflowed(struct cq *cq, int room, struct ibv_wc *wc)
{
    if (context_of(cq->base.context)->dead)
        return flush_poll(cq, room, wc);
    if (!cq->overflowed)
        async_raise(context_of(cq->base.context), IBV_EVENT_CQ_ERR, cq->base.handle);
    cq->overflowed = true;
    return -EOVERFLOW;
}

/* Whether the entry is the queue pair's. A shared receive that it used is given back. */
static bool release_entry(const struct cq *cq, const void *entry, const struct qp *qp)
{
    if (!cq->trailer) {
        uint32_t name = qp_table_index(((const struct mana_cqe *)entry)->info);

        return name == qp_table_index(qp->base.qp_num) ||
               name == qp_table_index(qp->send.id | MANA_CQE_IS_SQ);
    }
    const struct ext_cqe *cqe = entry;
    struct queue_request dropped;

    if (cqe->qpn != qp->base.qp_num)
        return false;
    if (cqe->type == EXT_CQE_RECEIVE && qp->base.srq)
        srq_take(srq_of(qp->base.srq), cqe->tag, &dropped);
    return true;
}

void poll_discard(struct cq *cq, const struct qp *qp)
{
    struct entry_ring *ring = &cq->ring;
    uint32_t removed = 0;

    /* Entries that stay move toward the newest, and take the owner bits of their new places. */
    for (uint32_t at = ring->next + entry_ring_count(ring, CQE); at-- != ring->next;) {
        const struct mana_cqe *from = entry_at(ring, at, CQE);
        struct mana_cqe *to = entry_at(ring, at + removed, CQE);

        if (release_entry(cq, from, qp)) {
            removed++;
        } else if (removed) {
            memcpy(to->data, from->data, sizeof(to->data));
            to->info = (from->info & ~MANA_ENTRY_OWNER) | (to->info & MANA_ENTRY_OWNER);
        }
    }
    ring->next += removed;
    if (cq->trailer)
        atomic_store_explicit(&cq->trailer->polled, ring->next - ring->entries,
                              memory_order_release);
}
