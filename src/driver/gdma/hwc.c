/* Sends requests on the hardware channel, and pairs each reply with the task that waits for it. */
#include "base/clock.h"
#include "base/log.h"
#include "gdma/hwc_state.h"
#include "mana/queue.h"

#include <errno.h>
#include <string.h>

/* Hardware is known to lose interrupts, so a task that waits looks for itself now and then. */
#define FIRST_POLL_MS 20
#define LONGEST_POLL_MS 500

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
    gdma_queue_post(&hwc->rings[MANA_WINDOW_RQ], GDMA_RECEIVE_QUEUE, &wqe, sizeof(wqe));
}

static void post_request(struct hwc *hwc, uint16_t slot, const struct mana_request *request)
{
    struct request_wqe wqe = {
        .header.flags = one_sge(MANA_OOB_24),
        .oob = {.cq = hwc->rings[MANA_WINDOW_CQ].id, .sq = hwc->rings[MANA_WINDOW_SQ].id},
        .sge = buffer_sge(hwc, slot, request->header.size),
    };

    memcpy(buffer_at(hwc, slot), request, request->header.size);
    gdma_queue_post(&hwc->rings[MANA_WINDOW_SQ], GDMA_SEND_QUEUE, &wqe, sizeof(wqe));
}

static void free_slot(struct hwc *hwc, struct hwc_slot *slot)
{
    slot->state = HWC_SLOT_FREE;
    task_signal(&hwc->slot_freed, 0);
}

static void answer(struct hwc_slot *slot, int result)
{
    slot->state = HWC_SLOT_ANSWERED;
    slot->result = result;
    task_signal(&slot->wake, 0);
}

static void drop_reply(struct hwc *hwc, const char *fault)
{
    hwc->gdma->counters->bad_replies++;
    log_warning("dropped a PF reply that %s", fault);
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

    if (!slot || slot->activity != header.activity || slot->state == HWC_SLOT_FREE ||
        slot->state == HWC_SLOT_ANSWERED) {
        drop_reply(hwc, "answers no request in flight");
    } else if (slot->state == HWC_SLOT_ABANDONED) {
        hwc->gdma->counters->late_replies++;
        free_slot(hwc, slot);
    } else if (length > slot->capacity) {
        answer(slot, -EPROTO);
    } else {
        memcpy(slot->reply, message, length);
        answer(slot, (int)length);
    }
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
}

int hwc_begin_receiving(struct hwc *hwc)
{
    for (uint32_t i = 0; i < hwc->depth; i++)
        post_receive(hwc, hwc->depth + i);
    return gdma_cq_watch(&hwc->rings[MANA_WINDOW_CQ], on_completion, hwc);
}

static struct hwc_slot *find_free_slot(struct hwc *hwc)
{
    for (uint32_t i = 0; i < hwc->depth; i++)
        if (hwc->slots[i].state == HWC_SLOT_FREE)
            return &hwc->slots[i];
    return NULL;
}

/* Returns NULL once the function has failed. Tasks get slots in the order they asked. */
static struct hwc_slot *claim_slot(struct hwc *hwc)
{
    struct hwc_slot *slot = NULL;

    task_lock(&hwc->admission);
    while (!hwc->gdma->broken && !(slot = find_free_slot(hwc))) {
        hwc->slot_freed = (struct task_event){0};
        task_wait(&hwc->slot_freed);
    }
    task_unlock(&hwc->admission);
    return slot;
}

/* Those in line for a slot wait no longer than this: when none can come free, the channel fails. */
static void abandon(struct hwc *hwc, struct hwc_slot *slot)
{
    slot->state = HWC_SLOT_ABANDONED;
    hwc->gdma->counters->command_timeouts++;
    for (uint32_t i = 0; i < hwc->depth; i++)
        if (hwc->slots[i].state != HWC_SLOT_ABANDONED)
            return;
    gdma_fail(hwc->gdma, "the PF has stopped answering commands");
}

static int await_reply(struct hwc *hwc, struct hwc_slot *slot)
{
    uint64_t deadline = clock_now_ns() + hwc->gdma->timeout_ms * NS_PER_MS;

    for (int pause = FIRST_POLL_MS; slot->state == HWC_SLOT_WAITING;
         pause = MIN(2 * pause, LONGEST_POLL_MS)) {
        int left = clock_ms_until(deadline);

        slot->wake = (struct task_event){0};
        if (task_wait_for(&slot->wake, (uint32_t)MIN(pause, left)) == -ETIMEDOUT)
            gdma_eq_drain(&hwc->rings[MANA_WINDOW_EQ]);
        if (!left && slot->state == HWC_SLOT_WAITING) {
            abandon(hwc, slot);
            return -ETIMEDOUT;
        }
    }
    free_slot(hwc, slot);
    return slot->result;
}

int hwc_exchange(struct gdma *gdma, struct mana_request *request, void *reply, size_t capacity)
{
    struct hwc *hwc = gdma->hwc;

    if (request->header.size > hwc->max_request)
        return -EMSGSIZE;
    struct hwc_slot *slot = claim_slot(hwc);

    if (!slot)
        return -ENODEV;
    *slot = (struct hwc_slot){
        .state = HWC_SLOT_WAITING,
        .activity = ++hwc->last_activity,
        .reply = reply,
        .capacity = capacity,
    };
    request->header.slot = (uint16_t)(slot - hwc->slots);
    request->activity = slot->activity;
    gdma->counters->commands++;
    post_request(hwc, request->header.slot, request);
    return await_reply(hwc, slot);
}

void hwc_abort(struct gdma *gdma)
{
    struct hwc *hwc = gdma->hwc;

    if (!hwc)
        return;
    for (uint32_t i = 0; i < hwc->depth; i++)
        if (hwc->slots[i].state == HWC_SLOT_WAITING)
            answer(&hwc->slots[i], -ENODEV);
    task_signal(&hwc->slot_freed, 0);
    task_signal(&hwc->started, -ENODEV);
}
