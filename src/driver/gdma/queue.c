/* Posts to and polls the rings that the daemon owns. */
#include "gdma/queue.h"

#include "base/log.h"
#include "gdma/region.h"
#include "mana/queue.h"
#include "mana/registers.h"

#include <stdatomic.h>
#include <string.h>

int gdma_queue_allocate(struct gdma *gdma, struct gdma_queue *queue, uint32_t size,
                        struct refusal *why)
{
    *queue = (struct gdma_queue){.size = size, .doorbell_page = gdma->doorbell_page};
    int error = dma_allocate(gdma, bus_daemon_context(gdma->bus), size, &queue->memory, why);

    if (error)
        return error;
    queue->gdma = gdma;
    list_init(&queue->link);
    return 0;
}

int gdma_queue_open(struct gdma *gdma, struct gdma_queue *queue, uint32_t size, struct refusal *why)
{
    int error = gdma_queue_allocate(gdma, queue, size, why);

    if (error)
        return error;
    struct region_pages pages = {.mapping = queue->memory, .length = size};

    error = region_create(gdma, &pages, &queue->region, why);
    if (error)
        gdma_queue_close(queue);
    return error;
}

static void unwatch(struct gdma_queue *queue)
{
    list_remove(&queue->link);
    if (map_get(&queue->gdma->watched_cqs, queue->id) == queue)
        map_remove(&queue->gdma->watched_cqs, queue->id);
}

void gdma_queue_empty(struct gdma_queue *queue)
{
    if (!queue->gdma)
        return;
    unwatch(queue);
    memset(queue->memory->host, 0, queue->size);
    queue->produced = queue->consumed = queue->announced = 0;
    queue->armed = false;
}

void gdma_queue_close(struct gdma_queue *queue)
{
    struct gdma *gdma = queue->gdma;

    if (!gdma)
        return;
    unwatch(queue);
    region_destroy(gdma, queue->region);
    dma_release(gdma, queue->memory);
    *queue = (struct gdma_queue){0};
}

/* A write can fail only on a function that is lost, and the bus reports that itself. */
static void ring(const struct gdma_queue *queue, enum mana_doorbell doorbell, uint64_t value)
{
    struct gdma *gdma = queue->gdma;

    if (!gdma->broken && queue->doorbell_page != GDMA_NO_DOORBELL)
        bus_write64(gdma->bus, gdma_doorbell_offset(gdma, queue->doorbell_page) + doorbell, value);
}

void gdma_queue_write(struct gdma_queue *queue, const void *wqe, uint32_t size)
{
    uint8_t *start = queue->memory->host;
    uint32_t at = queue->produced & (queue->size - 1);
    uint32_t before_end = MIN(size, queue->size - at);

    memcpy(start + at, wqe, before_end);
    memcpy(start, (const uint8_t *)wqe + before_end, size - before_end);
    queue->produced += size;
}

void gdma_queue_ring(struct gdma_queue *queue, enum gdma_work_queue kind)
{
    ring(queue, kind == GDMA_SEND_QUEUE ? MANA_DOORBELL_SQ : MANA_DOORBELL_RQ,
         mana_doorbell_wq(queue->id, queue->produced));
}

void gdma_queue_post(struct gdma_queue *queue, enum gdma_work_queue kind, const void *wqe,
                     uint32_t size)
{
    gdma_queue_write(queue, wqe, size);
    gdma_queue_ring(queue, kind);
}

/*
 * Copies out the entry at `*consumed` of an EQ or CQ and counts it, or returns false if it has not
 * been written. After an overflow it skips to the lap that the ring is on, and sets `*overflowed`.
 */
static bool gdma_ring_take(const void *start, uint32_t ring_size, uint32_t entry_size,
                           uint32_t *consumed, void *entry, bool *overflowed)
{
    uint32_t entries = ring_size / entry_size;
    const uint8_t *slot = (const uint8_t *)start + (size_t)(*consumed % entries) * entry_size;
    size_t body = entry_size - sizeof(uint32_t);
    /* Pairs with the adapter's release of the last word, which it writes after the others. */
    uint32_t last =
        atomic_load_explicit((const _Atomic uint32_t *)(slot + body), memory_order_acquire);
    /* The hardware's counter starts one lap in. */
    uint32_t laps_ahead =
        (MANA_GET(MANA_ENTRY_OWNER, last) - mana_owner(*consumed + entries, entries)) %
        MANA_OWNER_LAPS;

    if (laps_ahead == MANA_OWNER_LAPS - 1)
        return false;
    if (laps_ahead)
        *overflowed = true;
    memcpy(entry, slot, body);
    memcpy((uint8_t *)entry + body, &last, sizeof(last));
    *consumed += laps_ahead * entries + 1;
    return true;
}

static bool take(struct gdma_queue *queue, void *entry, uint32_t entry_size)
{
    bool overflowed = false;
    bool taken = gdma_ring_take(queue->memory->host, queue->size, entry_size, &queue->consumed,
                                entry, &overflowed);

    if (overflowed) {
        queue->gdma->counters->impossible_entries++;
        log_warning("the daemon's %s %u overflowed: entries were lost",
                    entry_size == sizeof(struct mana_eqe) ? "EQ" : "CQ", queue->id);
    }
    return taken;
}

/* Arming behind the producer fires at once, so a drain may stop early and let others run. */
static void announce(struct gdma_queue *queue, enum mana_doorbell doorbell, uint32_t entry_size,
                     bool arm)
{
    uint32_t entries = queue->size / entry_size;

    queue->announced = queue->consumed;
    ring(queue, doorbell,
         mana_doorbell_consumer(queue->id, queue->consumed + entries, entries, arm));
}

void gdma_cq_poll(struct gdma_queue *cq)
{
    struct mana_cqe cqe;
    uint32_t entries = cq->size / sizeof(cqe);

    for (uint32_t left = entries; left && take(cq, &cqe, sizeof(cqe)); left--)
        cq->handle(cq->owner, &cqe);
    /* Hardware takes a CQ for overrun if its doorbell is silent for a few laps. */
    if (cq->consumed - cq->announced >= entries) {
        cq->armed = !cq->idle;
        announce(cq, MANA_DOORBELL_CQ, sizeof(cqe), cq->armed);
    }
}

void gdma_cq_arm(struct gdma_queue *cq)
{
    if (cq->armed)
        return;
    cq->armed = true;
    announce(cq, MANA_DOORBELL_CQ, sizeof(struct mana_cqe), true);
}

void gdma_cq_drain(struct gdma_queue *cq)
{
    cq->armed = false;
    gdma_cq_poll(cq);
    if (!cq->idle)
        gdma_cq_arm(cq);
}

int gdma_cq_watch(struct gdma_queue *cq, void (*handle)(void *owner, const void *cqe), void *owner)
{
    int error = map_add(&cq->gdma->watched_cqs, cq->id, cq);

    if (error)
        return error;
    cq->handle = handle;
    cq->owner = owner;
    gdma_cq_arm(cq);
    return 0;
}

static void dispatch(struct gdma_queue *eq, const struct mana_eqe *eqe)
{
    struct gdma_queue *cq;

    switch (MANA_GET(MANA_EQE_TYPE, eqe->info)) {
    case MANA_EQE_COMPLETION:
        cq = map_get(&eq->gdma->watched_cqs, MANA_GET(MANA_EQE_CQ_ID, eqe->data[0]));
        if (cq)
            gdma_cq_drain(cq);
        else
            eq->handle(eq->owner, eqe);
        break;
    case MANA_EQE_TEST:
        task_signal(&eq->tested, 0);
        break;
    case MANA_EQE_THROTTLE:
        break;
    default:
        eq->handle(eq->owner, eqe);
    }
}

/* The events that were overwritten may have been for any CQ. */
static void make_up_for_loss(struct gdma_queue *eq)
{
    size_t cursor = 0;

    for (struct gdma_queue *cq; (cq = map_next(&eq->gdma->watched_cqs, &cursor));)
        gdma_cq_drain(cq);
    if (eq->overflowed)
        eq->overflowed(eq->owner);
}

void gdma_eq_drain(struct gdma_queue *eq)
{
    uint32_t before = eq->consumed, taken = 0;
    struct mana_eqe eqe;

    for (; taken < eq->size / sizeof(eqe) && take(eq, &eqe, sizeof(eqe)); taken++)
        dispatch(eq, &eqe);
    if (eq->consumed - before > taken)
        make_up_for_loss(eq);
    if (eq->consumed != before)
        announce(eq, MANA_DOORBELL_EQ, sizeof(eqe), true);
}
