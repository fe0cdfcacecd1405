/* Writes extended completions, and decides when they raise an event. */
#include "engine/rdma/completion_queue.h"

#include <errno.h>

#include "engine/rdma/state.h"
#include "extension/commands.h"

static struct ext_cq_trailer *trailer_of(struct engine_cq *cq)
{
    return memory_pointer(&cq->cq.queue.memory, cq->cq.queue.size, sizeof(struct ext_cq_trailer));
}

static uint32_t written(const struct engine_cq *cq)
{
    return cq->cq.producer - cq->cq.entries;
}

static bool is_armed(const struct engine_cq *cq, struct ext_cq_trailer *trailer, bool solicited)
{
    return atomic_load(&trailer->arms) != cq->arms_served ||
           (solicited && atomic_load(&trailer->solicited_arms) != cq->solicited_arms_served);
}

static void end_hold(struct engine_cq *cq)
{
    agenda_cancel_timer(&cq->cq.queue.engine->agenda, &cq->hold);
    cq->held_until = 0;
}

static void hold_expired(struct agenda_timer *timer)
{
    struct engine_cq *cq = container_of(timer, struct engine_cq, hold);

    cq->held_until = 1;
    agenda_schedule(&cq->cq.queue.engine->agenda, &cq->notify);
}

/* Whether an event that is due has to wait for more entries. */
static bool holds_event(struct engine_cq *cq, struct ext_cq_trailer *trailer)
{
    struct engine *engine = cq->cq.queue.engine;
    uint64_t now = clock_now_ns();

    if (!cq->held_until) {
        cq->held_until = now + cq->moderation_us * NS_PER_US;
        agenda_set_timer(&engine->agenda, &cq->hold, cq->held_until);
    }
    cq->event_due = now < cq->held_until && !cq->overrun &&
                    (!cq->moderation_count ||
                     written(cq) - atomic_load(&trailer->polled) < cq->moderation_count);
    if (!cq->event_due)
        end_hold(cq);
    return cq->event_due;
}

void engine_cq_moderate(struct engine_cq *cq, uint16_t count, uint16_t period_us)
{
    cq->moderation_count = count;
    cq->moderation_us = period_us;
    if (cq->held_until)
        hold_expired(&cq->hold);
}

/* Runs after a batch of entries, so that a sleeping program is woken once for them all. */
static void raise_event(struct agenda_task *task)
{
    struct engine_cq *cq = container_of(task, struct engine_cq, notify);
    struct ext_cq_trailer *trailer = trailer_of(cq);
    struct engine *engine = cq->cq.queue.engine;
    bool due = cq->event_due, solicited = cq->wrote_solicited;

    cq->event_due = cq->wrote_solicited = false;
    if (unlikely(cq->overrun && !cq->overrun_reported)) {
        cq->overrun_reported = true;
        engine->counters->extended[EXT_PORT_CQ_OVERRUNS]++;
        engine_raise(engine, EXT_EVENT_CQ_OVERRUN, cq->cq.queue.id);
        cq->overran(cq);
    }
    if (!trailer || !cq->cq.eq)
        return;
    /*
     * Pairs with the fence between the program's arming and its poll. It may have armed just as an
     * entry was written, and then polled too early; but if it took every entry, it missed none.
     */
    atomic_thread_fence(memory_order_seq_cst);
    if (!due && (!is_armed(cq, trailer, solicited) || atomic_load(&trailer->polled) == written(cq)))
        return;
    if (unlikely(cq->moderation_us || cq->held_until) && holds_event(cq, trailer))
        return;
    cq->arms_served = atomic_load(&trailer->arms);
    cq->solicited_arms_served = atomic_load(&trailer->solicited_arms);
    atomic_store_explicit(&trailer->events, ++cq->events, memory_order_release);
    engine_set_eager(engine, &cq->awaited, false);
    eq_ring_post(cq->cq.eq, engine, true, MANA_EQE_COMPLETION, cq->cq.queue.id, 0);
}

void engine_cq_init(struct engine_cq *cq, struct engine *engine, const struct cq_spec *spec)
{
    *cq = (struct engine_cq){
        .extended = spec->extended, .flags = spec->flags, .hold.expired = hold_expired};
    cq_ring_init(&cq->cq, spec->ring.memory, spec->ring.size, spec->eq);
    cq->cq.queue.id = spec->ring.id;
    cq->cq.queue.engine = engine;
    if (spec->extended)
        cq->cq.queue.rung = NULL;

    agenda_task_init(&cq->notify, raise_event);
}

void engine_cq_use(struct engine_cq *cq, struct engine *engine,
                   void (*overran)(struct engine_cq *cq))
{
    bool awaited = cq->awaited;

    if (cq->users++)
        return;
    engine_set_eager(cq->cq.queue.engine, &cq->awaited, false);
    if (cq->held_until) {
        end_hold(cq);
        hold_expired(&cq->hold);
    }
    cq->cq.queue.engine = engine;
    cq->overran = overran;
    engine_set_eager(engine, &cq->awaited, awaited);
    if (!list_is_empty(&cq->notify.link)) {
        agenda_cancel_task(&cq->notify);
        agenda_schedule(&engine->agenda, &cq->notify);
    }
}

void engine_cq_post(struct engine_cq *cq, const void *entry, uint32_t queue_id, bool is_sq)
{
    if (cq->cq.armed)
        engine_set_eager(cq->cq.queue.engine, &cq->awaited, false);
    cq_ring_post(&cq->cq, entry, queue_id, is_sq);
}

static bool has_room(struct engine_cq *cq, struct ext_cq_trailer *trailer)
{
    if (written(cq) - cq->polled < cq->cq.entries)
        return true;
    /* Acquire: the program has finished reading the entries that it counts. */
    cq->polled = atomic_load_explicit(&trailer->polled, memory_order_acquire);
    return written(cq) - cq->polled < cq->cq.entries;
}

void engine_cq_complete(struct engine_cq *cq, struct ext_cqe *cqe, uint32_t queue_id)
{
    struct ext_cq_trailer *trailer = trailer_of(cq);
    bool solicited = cqe->code || (cqe->flags & EXT_CQE_SOLICITED);

    if (cq->overrun)
        return;
    if (unlikely(!trailer || !has_room(cq, trailer))) {
        if (cq->flags & EXT_CQ_IGNORE_OVERRUN)
            return;
        cq->overrun = true;
        if (trailer)
            atomic_store_explicit(&trailer->overrun, 1, memory_order_release);
        agenda_schedule(&cq->cq.queue.engine->agenda, &cq->notify);
        return;
    }
    if (cq->flags & EXT_CQ_TIMESTAMPS)
        cqe->timestamp = clock_now_ns();
    if (cq->cq.eq) {
        cq->event_due = cq->event_due || is_armed(cq, trailer, solicited);
        cq->wrote_solicited |= solicited;
        agenda_schedule(&cq->cq.queue.engine->agenda, &cq->notify);
    }
    cq_ring_write(&cq->cq, cqe, queue_id, cqe->type == EXT_CQE_SEND);
}

int engine_cq_move(struct engine_cq *cq, const struct ring_spec *ring)
{
    struct ext_cq_trailer *trailer = trailer_of(cq);
    struct ext_cq_trailer *new_trailer =
        memory_pointer(&ring->memory, ring->size, sizeof(*trailer));
    uint32_t entries = ring->size / sizeof(struct ext_cqe);

    if (!trailer || !new_trailer)
        return -EFAULT;
    if (cq->overrun)
        return -EOVERFLOW;
    uint32_t polled = atomic_load(&trailer->polled);
    uint32_t unpolled = written(cq) - polled;
    const struct queue old = {.memory = cq->cq.queue.memory, .size = cq->cq.queue.size};

    if (unpolled > MIN(entries, cq->cq.entries))
        return -ENOSPC;
    cq->cq.queue.memory = ring->memory;
    cq->cq.queue.size = ring->size;
    cq->cq.entries = cq->cq.producer = entries;
    cq->polled = 0;
    new_trailer->arms = trailer->arms;
    new_trailer->solicited_arms = trailer->solicited_arms;
    new_trailer->events = cq->events;
    for (uint32_t i = 0; i < unpolled; i++) {
        struct ext_cqe cqe;

        if (queue_read(&old, (polled + i) * (uint32_t)sizeof(cqe), &cqe, sizeof(cqe)))
            cq_ring_write(&cq->cq, &cqe, MANA_GET(MANA_CQE_QUEUE, cqe.last),
                          cqe.last & MANA_CQE_IS_SQ);
    }
    return 0;
}

void engine_cq_close(struct engine_cq *cq)
{
    engine_set_eager(cq->cq.queue.engine, &cq->awaited, false);
    agenda_cancel_task(&cq->notify);
    end_hold(cq);
}
