/* Sets up work queues, and reads each WQE once, into private memory. */
#include "engine/rdma/work_queue.h"

#include <string.h>

#include "engine/rdma/state.h"
#include "extension/wqe.h"
#include "mana/cqe.h"
#include "mana/wqe.h"

void engine_wq_init(struct engine_wq *wq, struct engine *engine, enum mana_queue_type type,
                    const struct ring_spec *ring,
                    void (*rung)(struct queue *queue, enum mana_doorbell doorbell, uint64_t value))
{
    *wq = (struct engine_wq){
        .queue = {type, ring->id, ring->memory, ring->size, rung, .engine = engine},
        .stride = ring->stride,
    };
}

static void receives_rung(struct queue *ring, enum mana_doorbell doorbell, uint64_t value)
{
    struct receive_queue *queue = container_of(ring, struct receive_queue, ring.queue);

    if (doorbell != MANA_DOORBELL_RQ)
        return;
    queue->ring.producer = (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value);
    agenda_wake(&queue->waiters, SIZE_MAX);
}

void receive_queue_init(struct receive_queue *queue, struct engine *engine, uint32_t pd,
                        const struct ring_spec *ring)
{
    engine_wq_init(&queue->ring, engine, MANA_QUEUE_RQ, ring, receives_rung);
    queue->pd = pd;
    list_init(&queue->waiters);
}

/* The bytes that an extended send's header and OOB say that it fills. */
static uint64_t extended_send_size(const struct ext_send_wqe *wqe)
{
    uint32_t flags = wqe->header[1];
    uint32_t type = MANA_GET(MANA_SEND_TYPE, wqe->control);
    uint64_t size = type <= MANA_WQE_UD_SEND_IMMEDIATE ? EXT_UD_SEND_SGES_AT : EXT_SEND_SGES_AT;

    if (flags & MANA_WQE_INLINE)
        return size + wqe->length;
    return size + MANA_GET(MANA_WQE_SGE_COUNT, flags) * sizeof(struct mana_sge);
}

/* From the WQE's first unit. 0 if its OOB code is not one that this queue takes. */
static uint64_t stated_size(const struct engine_wq *wq, const void *wqe)
{
    uint32_t flags = ((const struct mana_wqe_header *)wqe)->flags;
    uint32_t code = MANA_GET(MANA_WQE_OOB_CODE, flags);
    bool is_sq = wq->queue.type == MANA_QUEUE_SQ;

    if (is_sq && wq->stride)
        return code == MANA_OOB_32 ? extended_send_size(wqe) : 0;
    if (is_sq ? code != MANA_OOB_24 && code != MANA_OOB_32 : code != MANA_OOB_8)
        return 0;
    return mana_wqe_size(code, MANA_GET(MANA_WQE_SGE_COUNT, flags));
}

static uint16_t drop_rest(struct engine_wq *wq, uint16_t code)
{
    wq->consumer = wq->producer;
    return code;
}

/* Copies whole units. Nearly always they lie together, and a few inline moves beat a call. */
static bool read_units(struct engine_wq *wq, uint32_t position, uint8_t *to, uint32_t length)
{
    uint32_t offset = position & (wq->queue.size - 1);

    length = (uint32_t)align_up(length, MANA_WQE_UNIT);
    const uint8_t *from = offset + length <= wq->queue.size
                              ? memory_pointer(&wq->queue.memory, offset, length)
                              : NULL;

    if (unlikely(!from))
        return queue_read(&wq->queue, position, to, length);
    for (uint32_t at = 0; at < length; at += MANA_WQE_UNIT) {
        memcpy(to + at, from + at, MANA_WQE_UNIT);
        atomic_signal_fence(memory_order_seq_cst); /* so that no later read goes to the ring */
    }
    return true;
}

static __attribute__((noinline)) void
show_firmware(struct engine *engine, const struct queue *queue, const void *wqe, uint32_t size)
{
    struct notice notice = {NOTICE_WQE, engine->links.own,
                            .wqe = {queue->type, queue->id, .size = size}};

    memcpy(notice.wqe.bytes, wqe, size);
    engine->host->notify(engine->host, &notice);
}

uint16_t engine_wq_fetch(struct engine *engine, struct engine_wq *wq, void *wqe)
{
    uint32_t position = wq->consumer, posted = wq->producer - position;
    uint32_t unit = wq->stride ? wq->stride : MANA_WQE_UNIT;

    if (unlikely(posted > wq->queue.size || (posted & (unit - 1)) || (position & (unit - 1))))
        return drop_rest(wq, MANA_ERROR_MISBEHAVING_CLIENT);
    if (unlikely(!read_units(wq, position, wqe, MANA_WQE_UNIT)))
        return drop_rest(wq, MANA_ERROR_WQE_FETCH_BUS);
    uint64_t size = stated_size(wq, wqe);
    uint32_t largest =
        wq->queue.type == MANA_QUEUE_SQ ? MANA_SQ_WQE_MAX_SIZE : MANA_RQ_WQE_MAX_SIZE;
    uint32_t room = wq->stride ? wq->stride : MIN(posted, largest);

    wq->consumer += wq->stride ? wq->stride : (uint32_t)size;
    if (unlikely(!size || size > room))
        return wq->stride ? MANA_ERROR_WQE_SIZE : drop_rest(wq, MANA_ERROR_WQE_SIZE);

    if (size > MANA_WQE_UNIT && !read_units(wq, position + MANA_WQE_UNIT,
                                            (uint8_t *)wqe + MANA_WQE_UNIT, size - MANA_WQE_UNIT))
        return drop_rest(wq, MANA_ERROR_WQE_FETCH_BUS);
    if (unlikely(engine_has_flag(engine, DIRECTORY_TRACES)))
        show_firmware(engine, &wq->queue, wqe, size);
    return 0;
}
