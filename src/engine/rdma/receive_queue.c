/* Hands out receives. */
#include "engine/rdma/receive_queue.h"

#include "engine/rdma/state.h"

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

bool receive_queue_take(struct engine *engine, struct receive_queue *queue, struct receive *receive)
{
    struct engine_wq *ring = &queue->ring;

    if (engine_wq_is_empty(ring))
        return false;
    receive->position = ring->consumer;
    receive->wqe.head = (struct ext_receive_wqe){0};
    receive->malformed = engine_wq_fetch(engine, ring, &receive->wqe);
    uint32_t count = MANA_GET(MANA_WQE_SGE_COUNT, receive->wqe.head.header[1]);

    receive->capacity = 0;
    for (uint32_t i = 0; i < count && !receive->malformed; i++)
        receive->capacity += receive->wqe.sges[i].length;
    if (unlikely(queue->limit) && (ring->producer - ring->consumer) / ring->stride < queue->limit) {
        queue->limit = 0;
        engine_raise(engine, EXT_EVENT_SRQ_LIMIT, ring->queue.id);
    }
    return true;
}

struct receive_queue *engine_srq_create(struct engine *engine, uint32_t pd,
                                        const struct ring_spec *ring)
{
    struct receive_queue *srq = calloc(1, sizeof(*srq));

    if (srq)
        receive_queue_init(srq, engine, pd, ring);
    return srq;
}

void engine_srq_destroy(struct receive_queue *srq)
{
    free(srq);
}
