/* Posts RC requests as MANA takes them: software numbers the packets, and a read is two WQEs. */
#include "queue/chain.h"

enum {
    SGE = sizeof(struct mana_sge),
    MESSAGE_MAX = 1 << 30, /* its packets fit the PSN window at every MTU */
    PSN_WINDOW = 1 << 23,  /* comparisons hold while fewer packets are outstanding */
    SHORT_SEND = 32,       /* the header and an OOB with no write immediate */
};

static const struct ibv_sge placeholder = {.addr = MANA_PLACEHOLDER_ADDRESS};

static uint32_t send_size(enum ibv_qp_type type UNUSED, uint32_t sges, uint32_t inline_bytes UNUSED)
{
    return mana_wqe_size(MANA_OOB_32, MAX(sges, 1));
}

static uint32_t receive_size(uint32_t sges)
{
    return mana_wqe_size(MANA_OOB_8, MAX(sges, 1));
}

/* Writes SGEs from `position` on, wrapping where the ring ends. Returns the position after them. */
ALWAYS_INLINE uint32_t put_sges(uint8_t *ring, uint32_t mask, uint32_t position,
                                const struct ibv_sge *sges, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++, position += SGE)
        put_sge(ring + (position & mask), &sges[i]);
    return position;
}

/* Writes a WQE in an RQ, and returns the position after it. */
ALWAYS_INLINE uint32_t put_receive(uint8_t *ring, uint32_t mask, uint32_t position,
                                   const struct ibv_sge *sges, uint32_t count, uint32_t flags,
                                   uint32_t first_psn)
{
    struct mana_wqe_header *header = (void *)(ring + (position & mask));

    if (unlikely(!count)) {
        sges = &placeholder;
        count = 1;
    }
    *header = (struct mana_wqe_header){0, flags | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_8) | count};
    *(struct mana_receive_oob *)(header + 1) = (struct mana_receive_oob){.first_psn = first_psn};
    position = put_sges(ring, mask, position + mana_wqe_sge_offset(MANA_OOB_8), sges, count);
    return (uint32_t)align_up(position, MANA_WQE_UNIT);
}

/* Writes the SQ's WQE, with SGEs that have been chosen, and returns the position after it. */
ALWAYS_INLINE uint32_t put_send(struct qp *qp, const struct cursor *cursor,
                                const struct ibv_send_wr *wr, const struct ibv_sge *sges,
                                uint32_t count, uint32_t length)
{
    const struct operation operation = operations[wr->opcode];
    uint8_t *ring = qp->send.ring;
    uint32_t mask = qp->send.ring_mask;
    struct mana_wqe_header *header = (void *)(ring + (cursor->position & mask));
    struct mana_send_oob *oob = (void *)(header + 1);
    uint32_t immediate = operation.traits & OPERATION_IMMEDIATE ? be32toh(wr->imm_data) : 0;
    uint32_t at = cursor->position + SHORT_SEND;
    uint32_t flags = MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_24);

    oob->control =
        operation.wqe_type | send_control_flags(qp, wr) | MANA_PUT(MANA_SEND_PSN, cursor->psn);
    oob->sequence = cursor->sequence & MANA_PSN_MASK;
    if (operation.traits & OPERATION_RDMA) {
        oob->rdma.address_high = (uint32_t)(wr->wr.rdma.remote_addr >> 32);
        oob->rdma.address_low = (uint32_t)wr->wr.rdma.remote_addr;
        oob->rdma.rkey = wr->wr.rdma.rkey;
        oob->rdma.length = length;
    } else {
        memset(&oob->rdma, 0, sizeof(oob->rdma));
        oob->send.immediate = immediate;
    }
    if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
        /* The long OOB's last words take the place of an SGE, which may be past the ring's end. */
        put_sge(ring + (at & mask), &(struct ibv_sge){.addr = immediate});
        at += SGE;
        flags = MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_32);
    }
    at = put_sges(ring, mask, at, sges, count);
    header->padding = at % MANA_WQE_UNIT / SGE;
    if (header->padding) {
        put_sge(ring + (at & mask), &(struct ibv_sge){0});
        at += SGE;
        count++;
    }
    header->flags = flags | count | MANA_PUT(MANA_WQE_DATA_UNIT, 1U << qp->mtu_shift) |
                    (operation.traits & OPERATION_USES_RECEIVE ? MANA_WQE_CHECK_SEQUENCE : 0);
    return at;
}

ALWAYS_INLINE int encode_send(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr,
                              uint32_t count)
{
    const struct ibv_sge *sges = wr->sg_list;
    uint64_t length = 0;
    int error = check_send(qp, cursor->count, wr, count);

    if (unlikely(error))
        return error;
    for (uint32_t i = 0; i < count; i++)
        length += sges[i].length;
    if (unlikely(length > MESSAGE_MAX))
        return EINVAL;
    uint32_t packets = length ? (((uint32_t)length - 1) >> qp->mtu_shift) + 1 : 1;

    if (unlikely(cursor->psn + packets -
                     atomic_load_explicit(&qp->oldest_psn, memory_order_relaxed) >=
                 PSN_WINDOW) &&
        work_queue_gate(&qp->send) == GATE_OPEN)
        return ENOMEM;
    if (wr->opcode == IBV_WR_RDMA_READ) {
        if (unlikely(count > MANA_RQ_MAX_SGES))
            return EINVAL;
        cursor->read_position =
            put_receive(qp->read.memory.base, qp->read.size - 1, cursor->read_position, sges, count,
                        MANA_WQE_CHECK_SEQUENCE, cursor->psn & MANA_PSN_MASK);
        count = 0;
    }
    /* MANA has no inline data. Like libmana we post the SGEs of a request that asks for it. */
    uint32_t end = count ? put_send(qp, cursor, wr, sges, count, (uint32_t)length)
                         : put_send(qp, cursor, wr, &placeholder, 1, (uint32_t)length);

    cursor->newest_position = cursor->position;
    cursor->position = end;
    cursor->psn += packets;
    cursor->sequence++;
    *request_at(&qp->send, cursor->count++) = (struct queue_request){
        .wr_id = wr->wr_id,
        .position = end,
        .last_psn = cursor->psn - 1,
        .length = (uint32_t)length,
        .opcode = operations[wr->opcode].completion,
        .signaled = (wr->send_flags | qp->forced_flags) & IBV_SEND_SIGNALED,
    };
    return 0;
}

/* libmana rings once for each read, with a count of 1. */
NEVER_INLINE void ring_reads(struct qp *qp)
{
    struct cursor *cursor = &qp->send.cursor;
    const uint8_t *ring = qp->read.memory.base;

    while ((int32_t)(cursor->read_position - cursor->rung_read_position) > 0) {
        const struct mana_wqe_header *header =
            (const void *)(ring + (cursor->rung_read_position & (qp->read.size - 1)));

        cursor->rung_read_position += receive_size(MANA_GET(MANA_WQE_SGE_COUNT, header->flags));
        doorbell_ring(&qp->read_doorbell,
                      mana_doorbell_wq(qp->read.id, cursor->rung_read_position) |
                          MANA_PUT(MANA_DOORBELL_WQE_COUNT, 1));
    }
}

ALWAYS_INLINE void publish_sends(struct qp *qp)
{
    struct work_queue *queue = &qp->send;
    const struct cursor *cursor = &queue->cursor;

    if (!announce(queue, cursor->count))
        return;
    __atomic_store_n(&qp->rollback->right, cursor->newest_position / MANA_WQE_UNIT,
                     __ATOMIC_RELAXED);
    if (cursor->read_position != cursor->rung_read_position)
        ring_reads(qp);
    doorbell_ring(&queue->doorbell, mana_doorbell_wq(queue->id, cursor->position));
}

ALWAYS_INLINE uint32_t encode_receive(struct work_queue *queue, const struct ibv_recv_wr *wr,
                                      uint32_t sges)
{
    struct queue_request *request = request_at(queue, queue->cursor.count);

    request->wr_id = wr->wr_id;
    request->position = queue->cursor.position;
    request->opcode = IBV_WC_RECV;
    queue->cursor.position =
        put_receive(queue->ring, queue->ring_mask, queue->cursor.position, wr->sg_list, sges, 0, 0);
    return queue->cursor.position;
}

const struct post_format native_format = {post_send,     post_receive, encode_any,
                                          publish_sends, send_size,    receive_size};
