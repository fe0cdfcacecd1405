/* Sends requests on the hardware channel, and pairs each reply with the task that waits for it. */
#include "base/clock.h"
#include "base/log.h"
#include "gdma/hwc_state.h"
#include "mana/queue.h"

#include <errno.h>
#include <string.h>

/* Hardware is known to lose interrupts, so replies that are due are looked for this often. */
#define WATCHDOG_NS (20 * NS_PER_MS)

/* Polling saves an interrupt and two doorbells, but holds up the event loop and takes a core. */
#define POLL_NS_PER_TURN (2 * NS_PER_MS)

struct request_wqe {
    struct mana_wqe_header header;
    struct mana_channel_oob oob;
    struct mana_sge sge;
    uint8_t padding[16];
};

struct reply_wqe {
    struct mana_wqe_header header;
    uint64_t oob;
    struct mana_sge sge;
};

static uint8_t *buffer_at(const struct hwc *hwc, uint32_t buffer)
{
    return (uint8_t *)hwc->buffers->host + (size_t)buffer * MANA_MESSAGE_MAX_SIZE;
}

static struct mana_sge buffer_sge(const struct hwc *hwc, uint32_t buffer, uint32_t length)
{
    return (struct mana_sge){bus_mapping_page(hwc->buffers, buffer), hwc->memory_key, length};
}

static uint32_t one_sge(enum mana_oob_code oob)
{
    return MANA_PUT(MANA_WQE_SGE_COUNT, 1) | MANA_PUT(MANA_WQE_OOB_CODE, oob);
}

static void post_receive(struct hwc *hwc, uint32_t buffer)
{
    struct reply_wqe wqe = {
        .header.flags = one_sge(MANA_OOB_8),
        .sge = buffer_sge(hwc, buffer, MANA_MESSAGE_MAX_SIZE),
    };

    hwc->receive_buffers[hwc->receives_posted++ % HWC_MAX_DEPTH] = (uint8_t)buffer;
    hwc->receives_unrung++;
    gdma_queue_write(&hwc->rings[MANA_WINDOW_RQ], &wqe, sizeof(wqe));
}

/* One doorbell serves several receives, while the adapter has half of them to spare. */
static void ring_receives(struct hwc *hwc)
{
    if (!hwc->receives_unrung || hwc->receives_unrung + hwc->slots_in_use <= hwc->depth / 2)
        return;
    hwc->receives_unrung = 0;
    gdma_queue_ring(&hwc->rings[MANA_WINDOW_RQ], GDMA_RECEIVE_QUEUE);
}

static void post_request(struct hwc *hwc, uint16_t slot, const struct mana_request *request)
{
    struct request_wqe wqe = {
        .header.flags = one_sge(MANA_OOB_24),
        .oob = {.target_rq = hwc->target_rq,
                .target_cq = hwc->target_cq,
                .cq = hwc->rings[MANA_WINDOW_CQ].id,
                .sq = hwc->rings[MANA_WINDOW_SQ].id},
        .sge = buffer_sge(hwc, slot, request->header.size),
    };

    memcpy(buffer_at(hwc, slot), request, request->header.size);
    gdma_queue_write(&hwc->rings[MANA_WINDOW_SQ], &wqe, sizeof(wqe));
    hwc->requests_unrung = true;
}

static void free_slot(struct hwc *hwc, struct hwc_slot *slot)
{
    slot->in_use = false;
    hwc->rings[MANA_WINDOW_CQ].idle = !--hwc->slots_in_use;
    task_signal(&hwc->slot_freed, 0);
}

static void end_exchange(struct hwc_slot *slot, int result)
{
    if (slot->exchange)
        task_signal(&slot->exchange->ended, result);
    slot->exchange = NULL;
}

static void drop_reply(struct hwc *hwc, const char *fault)
{
    hwc->gdma->counters->bad_replies++;
    log_warning("dropped a PF reply that %s", fault);
}

/*
 * MANA need not echo a request's activity id, and Linux pairs by slot alone. But a reply that
 * repeats the last echo is that reply again.
 */
static bool answers(const struct hwc *hwc, const struct hwc_slot *slot,
                    const struct mana_response *reply)
{
    if (reply->activity == slot->activity)
        return true;
    return !hwc->gdma->ordered && !(hwc->echoed_code && reply->activity == hwc->echoed_activity &&
                                    reply->header.code == hwc->echoed_code);
}

static void take_reply(struct hwc *hwc, const uint8_t *message, uint32_t length)
{
    struct mana_response header;

    if (length < sizeof(header) || length > MANA_MESSAGE_MAX_SIZE) {
        drop_reply(hwc, "has an impossible length");
        return;
    }
    memcpy(&header, message, sizeof(header));
    struct hwc_slot *slot =
        header.header.slot < hwc->depth ? &hwc->slots[header.header.slot] : NULL;

    if (!slot || !slot->in_use || !answers(hwc, slot, &header)) {
        drop_reply(hwc, "answers no request in flight");
        return;
    }
    hwc->echoed_activity = slot->activity;
    hwc->echoed_code = header.activity == slot->activity ? slot->code : 0;
    if (!slot->exchange) {
        hwc->gdma->counters->late_replies++;
    } else if (length > slot->exchange->capacity) {
        end_exchange(slot, -EPROTO);
    } else {
        memcpy(slot->exchange->reply, message, length);
        end_exchange(slot, (int)length);
    }
    free_slot(hwc, slot);
}

/* Receives complete in order. Hardware may report their positions reduced to the ring. */
static void on_completion(void *owner, const void *entry)
{
    struct hwc *hwc = owner;
    const struct mana_cqe *cqe = entry;
    const struct gdma_queue *rq = &hwc->rings[MANA_WINDOW_RQ];
    uint32_t oldest = hwc->receives_posted - hwc->depth;

    if (cqe->info & MANA_CQE_IS_SQ)
        return;
    if (MANA_GET(MANA_CQE_QUEUE, cqe->info) != rq->id ||
        (cqe->data[MANA_CHANNEL_CQE_POSITION] - oldest * sizeof(struct reply_wqe)) % rq->size) {
        hwc->gdma->counters->impossible_entries++;
        log_warning("dropped a hardware-channel completion that names no receive");
        return;
    }
    uint32_t buffer = hwc->receive_buffers[oldest % HWC_MAX_DEPTH];

    take_reply(hwc, buffer_at(hwc, buffer), cqe->data[MANA_CHANNEL_CQE_LENGTH]);
    post_receive(hwc, buffer);
    ring_receives(hwc);
}

static void set_watchdog(struct hwc *hwc, uint64_t now, uint64_t deadline)
{
    sd_event_source_set_time(hwc->watchdog, MIN(now + WATCHDOG_NS, deadline) / NS_PER_US + 1);
    sd_event_source_set_enabled(hwc->watchdog, SD_EVENT_ONESHOT);
}

/* It also bounds the wait for a slot: when none can come free, the channel fails. */
static int on_watchdog(UNUSED sd_event_source *source, UNUSED uint64_t usec, void *userdata)
{
    struct hwc *hwc = userdata;
    uint64_t now = clock_now_ns(), next_deadline = UINT64_MAX;

    gdma_eq_drain(&hwc->rings[MANA_WINDOW_EQ]);
    gdma_cq_poll(&hwc->rings[MANA_WINDOW_CQ]);
    for (struct hwc_slot *slot = hwc->slots; slot < hwc->slots + hwc->depth; slot++) {
        if (slot->exchange && slot->deadline_ns <= now) {
            hwc->gdma->counters->command_timeouts++;
            end_exchange(slot, -ETIMEDOUT);
        } else if (slot->exchange) {
            next_deadline = MIN(next_deadline, slot->deadline_ns);
        }
    }
    if (next_deadline != UINT64_MAX)
        set_watchdog(hwc, now, next_deadline);
    else if (hwc->slots_in_use == hwc->depth)
        gdma_fail(hwc->gdma, "the PF has stopped answering commands");
    return 0;
}

static void add_slots(struct hwc *hwc, uint32_t depth)
{
    while (hwc->depth < depth)
        post_receive(hwc, hwc->most_depth + hwc->depth++);
    ring_receives(hwc);
}

void hwc_widen(struct gdma *gdma)
{
    add_slots(gdma->hwc, gdma->hwc->most_depth);
}

int hwc_begin_receiving(struct hwc *hwc)
{
    sd_event *loop = NULL;
    int error = sd_event_default(&loop);

    if (error >= 0)
        error = sd_event_add_time(loop, &hwc->watchdog, CLOCK_MONOTONIC, 0, 1, on_watchdog, hwc);
    sd_event_unref(loop);
    if (error < 0)
        return error;
    hwc->polling.span_ns = LINGER_CALL_NS;
    add_slots(hwc, 1);
    return gdma_cq_watch(&hwc->rings[MANA_WINDOW_CQ], on_completion, hwc);
}

static void poll_for(struct hwc *hwc, const struct task_event *event)
{
    struct lingering linger = {.source = &hwc->polling};
    uint64_t turn_began_us = 0;

    sd_event_now(sd_event_source_get_event(hwc->watchdog), CLOCK_MONOTONIC, &turn_began_us);
    if (clock_now_ns() + LINGER_CALL_NS > turn_began_us * NS_PER_US + POLL_NS_PER_TURN)
        return;
    while (!event->happened && linger_continues(&linger, clock_now_ns()))
        gdma_cq_poll(&hwc->rings[MANA_WINDOW_CQ]);
    linger_paid(&linger);
}

/* Waits for something that a reply brings about. */
static int await_replies(struct hwc *hwc, struct task_event *event)
{
    if (hwc->requests_unrung)
        gdma_queue_ring(&hwc->rings[MANA_WINDOW_SQ], GDMA_SEND_QUEUE);
    hwc->requests_unrung = false;
    poll_for(hwc, event);
    if (!event->happened)
        gdma_cq_arm(&hwc->rings[MANA_WINDOW_CQ]);
    return task_wait(event);
}

/* Returns NULL once the function has failed. Tasks get slots in the order they asked. */
static struct hwc_slot *find_free_slot(struct hwc *hwc)
{
    struct hwc_slot *slot = hwc->slots;

    task_lock(&hwc->admission);
    while (!hwc->gdma->broken && hwc->slots_in_use == hwc->depth) {
        hwc->slot_freed = (struct task_event){0};
        await_replies(hwc, &hwc->slot_freed);
    }
    task_unlock(&hwc->admission);
    if (hwc->gdma->broken)
        return NULL;
    while (slot->in_use)
        slot++;
    return slot;
}

void hwc_send(struct gdma *gdma, struct mana_request *request, struct hwc_exchange *exchange)
{
    struct hwc *hwc = gdma->hwc;
    bool fits = request->header.size <= hwc->max_request;
    struct hwc_slot *slot = fits ? find_free_slot(hwc) : NULL;

    if (!slot) {
        task_signal(&exchange->ended, fits ? -ENODEV : -EMSGSIZE);
        return;
    }
    uint64_t now = clock_now_ns();

    *slot = (struct hwc_slot){
        .in_use = true,
        .activity = ++hwc->last_activity,
        .code = request->header.code,
        .deadline_ns = now + gdma->timeout_ms * NS_PER_MS,
        .exchange = exchange,
    };
    hwc->slots_in_use++;
    hwc->rings[MANA_WINDOW_CQ].idle = false;
    request->header.slot = (uint16_t)(slot - hwc->slots);
    request->activity = slot->activity;
    gdma->counters->commands++;
    ring_receives(hwc);
    post_request(hwc, request->header.slot, request);
    if (!sd_event_source_get_enabled(hwc->watchdog, NULL))
        set_watchdog(hwc, now, slot->deadline_ns);
}

int hwc_await(struct gdma *gdma, struct hwc_exchange *exchange)
{
    return await_replies(gdma->hwc, &exchange->ended);
}

void hwc_take_events(struct gdma *gdma)
{
    if (!gdma->broken)
        gdma_eq_drain(&gdma->hwc->rings[MANA_WINDOW_EQ]);
}

void hwc_abort(struct gdma *gdma)
{
    struct hwc *hwc = gdma->hwc;

    if (!hwc)
        return;
    for (uint32_t i = 0; i < hwc->depth; i++)
        end_exchange(&hwc->slots[i], -ENODEV);
    task_signal(&hwc->slot_freed, 0);
    task_signal(&hwc->started, -ENODEV);
}
