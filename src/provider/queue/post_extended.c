/* Posts requests in the software adapter's extended format: one WQE at each stride of the ring. */
#include "extension/wqe.h"
#include "mana/memory_commands.h"
#include "queue/chain.h"
#include "queue/srq.h"

enum {
    SGE = sizeof(struct mana_sge),
    INLINE_MIN = 80, /* granted unasked, since programs send small messages inline without asking */
};

uint32_t extended_send_data_offset(enum ibv_qp_type type)
{
    return type == IBV_QPT_UD ? EXT_UD_SEND_SGES_AT : EXT_SEND_SGES_AT;
}

static uint32_t send_size(enum ibv_qp_type type, uint32_t sges, uint32_t inline_bytes)
{
    uint32_t data = MAX(MAX(sges * SGE, inline_bytes), INLINE_MIN);

    return (uint32_t)round_up_to_power_of_two(extended_send_data_offset(type) + data);
}

static uint32_t receive_size(uint32_t sges)
{
    return (uint32_t)round_up_to_power_of_two(mana_wqe_size(MANA_OOB_8, MAX(sges, 1)));
}

ALWAYS_INLINE void *wqe_at(const struct work_queue *queue, uint32_t count)
{
    return queue->ring + ((count << queue->stride_shift) & queue->ring_mask);
}

ALWAYS_INLINE void *bytes_of(const struct ibv_sge *sge)
{
    return (void *)(uintptr_t)sge->addr; // NOLINT(performance-no-int-to-ptr)
}

static void put_destination(struct ext_send_wqe *wqe, const struct ibv_send_wr *wr)
{
    wqe->peer_qpn = wr->wr.ud.remote_qpn & MANA_CQE_QUEUE;
    wqe->qkey = wr->wr.ud.remote_qkey;
    memcpy(wqe + 1, &ah_of(wr->wr.ud.ah)->vector, sizeof(struct mana_address_vector));
}

void extended_set_destination(struct qp *qp, const struct cursor *cursor,
                              const struct ibv_send_wr *wr)
{
    struct ext_send_wqe *wqe = wqe_at(&qp->send, cursor->count - 1);

    if (qp->base.qp_type == IBV_QPT_UD)
        put_destination(wqe, wr);
    else
        wqe->srq = wr->qp_type.xrc.remote_srqn;
}

void extended_recast(struct qp *qp, const struct cursor *cursor, enum ext_wqe_type type,
                     uint32_t length)
{
    struct ext_send_wqe *wqe = wqe_at(&qp->send, cursor->count - 1);

    wqe->control += type - EXT_WQE_FETCH_ADD;
    wqe->length = length;
    request_at(&qp->send, cursor->count - 1)->opcode =
        type == EXT_WQE_FLUSH ? COMPLETION_FLUSH : COMPLETION_ATOMIC_WRITE;
}

ALWAYS_INLINE void put_remote(struct ext_send_wqe *wqe, uint64_t address, uint32_t key)
{
    wqe->address_high = (uint32_t)(address >> 32);
    wqe->address_low = (uint32_t)address;
    wqe->key = key;
}

/* The window has its new key at once, so that the program can send that behind the bind. */
static int put_bind(struct ext_send_wqe *wqe, struct queue_request *request,
                    const struct ibv_send_wr *wr)
{
    const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;
    struct ibv_mw *mw = wr->bind_mw.mw;
    unsigned access = info->mw_access_flags;

    if (!mw || (!info->mr && info->length))
        return EINVAL;
    put_remote(wqe, info->addr, mw->rkey);
    wqe->length = info->mr ? info->mr->lkey : 0;
    wqe->bind.length = info->length;
    wqe->bind.new_key = wr->bind_mw.rkey;
    wqe->bind.flags = (access & IBV_ACCESS_REMOTE_READ ? MANA_ACCESS_REMOTE_READ : 0) |
                      (access & IBV_ACCESS_REMOTE_WRITE ? MANA_ACCESS_REMOTE_WRITE : 0) |
                      (access & IBV_ACCESS_REMOTE_ATOMIC ? MANA_ACCESS_REMOTE_ATOMIC : 0) |
                      (access & IBV_ACCESS_ZERO_BASED ? EXT_BIND_ZERO_BASED : 0) |
                      (mw->type == IBV_MW_TYPE_2 ? EXT_BIND_TYPE_2 : 0);
    request->window = mw;
    request->old_key = mw->rkey;
    mw->rkey = (mw->rkey & ~(uint32_t)EXT_KEY_VARIANT) | (wr->bind_mw.rkey & EXT_KEY_VARIANT);
    return 0;
}

static void put_atomic(struct ext_send_wqe *wqe, const struct ibv_send_wr *wr)
{
    bool swaps = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

    put_remote(wqe, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey);
    wqe->operand = swaps ? wr->wr.atomic.swap : wr->wr.atomic.compare_add;
    wqe->compare = swaps ? wr->wr.atomic.compare_add : 0;
}

ALWAYS_INLINE int put_inline(const struct qp *qp, struct ext_send_wqe *wqe,
                             const struct ibv_send_wr *wr, uint32_t count)
{
    uint8_t *data = (uint8_t *)wqe + qp->data_offset;
    uint32_t length = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct ibv_sge *sge = &wr->sg_list[i];

        if (unlikely(sge->length > qp->max_inline - length))
            return EINVAL;
        if (sge->length)
            memcpy(data + length, bytes_of(sge), sge->length);
        length += sge->length;
    }
    wqe->header[1] |= MANA_WQE_INLINE;
    wqe->length = length;
    return 0;
}

ALWAYS_INLINE int put_gather_list(const struct qp *qp, struct ext_send_wqe *wqe,
                                  const struct ibv_send_wr *wr, uint32_t count)
{
    uint8_t *data = (uint8_t *)wqe + qp->data_offset;
    const struct ibv_sge *sges = wr->sg_list;
    uint64_t length = 0;

    for (uint32_t i = 0; i < count; i++, data += SGE) {
        put_sge(data, &sges[i]);
        length += sges[i].length;
    }
    if (unlikely(length > UINT32_MAX))
        return EINVAL;
    wqe->header[1] |= count;
    wqe->length = (uint32_t)length;
    return 0;
}

/* Writes what the opcode adds to the OOB, and for a datagram its destination. */
ALWAYS_INLINE int put_details(const struct qp *qp, struct ext_send_wqe *wqe,
                              struct queue_request *request, const struct ibv_send_wr *wr,
                              uint8_t traits)
{
    if (traits & OPERATION_IMMEDIATE)
        wqe->immediate = be32toh(wr->imm_data);
    if (traits & OPERATION_RDMA) {
        put_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
    } else if (qp->base.qp_type == IBV_QPT_UD) {
        if (unlikely(!wr->wr.ud.ah))
            return EINVAL;
        wqe->control -= MANA_WQE_SEND - MANA_WQE_UD_SEND; /* and likewise with an immediate */
        wqe->header[1] |= MANA_PUT(MANA_WQE_DATA_UNIT, 1U << qp->mtu_shift);
        put_destination(wqe, wr);
    } else if (unlikely(!(traits & OPERATION_NATIVE))) {
        if (traits & OPERATION_ATOMIC)
            put_atomic(wqe, wr);
        else if (traits & OPERATION_INVALIDATES)
            wqe->key = wr->invalidate_rkey;
        else
            return put_bind(wqe, request, wr);
    }
    return 0;
}

ALWAYS_INLINE int encode_send(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr,
                              uint32_t count)
{
    int error = check_send(qp, cursor->count, wr, count);

    if (unlikely(error))
        return error;
    const struct operation operation = operations[wr->opcode];
    struct ext_send_wqe *wqe = wqe_at(&qp->send, cursor->count);
    struct queue_request *request = request_at(&qp->send, cursor->count);

    *wqe = (struct ext_send_wqe){
        .header[1] = MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_32),
        .control = operation.wqe_type | send_control_flags(qp, wr),
    };
    error = put_details(qp, wqe, request, wr, operation.traits);
    if (unlikely(error))
        return error;
    if ((wr->send_flags & IBV_SEND_INLINE) && (operation.traits & OPERATION_SENDS_DATA))
        error = put_inline(qp, wqe, wr, count);
    else if (likely(!(operation.traits & OPERATION_LOCAL)))
        error = put_gather_list(qp, wqe, wr, count);
    if (unlikely(error))
        return error;
    request->wr_id = wr->wr_id;
    request->opcode = operation.completion;
    cursor->count++;
    return 0;
}

ALWAYS_INLINE void publish_sends(struct qp *qp)
{
    struct work_queue *queue = &qp->send;
    const struct cursor *cursor = &queue->cursor;

    if (announce(queue, cursor->count))
        doorbell_ring(&queue->doorbell,
                      mana_doorbell_wq(queue->id, cursor->count << queue->stride_shift));
}

uint32_t extended_signalled_sends(const struct work_queue *queue)
{
    uint32_t signalled = 0;

    for (uint32_t i = work_queue_outstanding(queue); i-- > 0;) {
        const struct ext_send_wqe *wqe = wqe_at(queue, work_queue_oldest(queue) + i);

        signalled += !!(wqe->control & MANA_SEND_SIGNALED);
    }
    return signalled;
}

ALWAYS_INLINE uint32_t put_receive(struct work_queue *queue, const struct ibv_recv_wr *wr,
                                   uint32_t sge_count, uint32_t tag)
{
    uint32_t count = queue->cursor.count;
    struct ext_receive_wqe *wqe = wqe_at(queue, count);
    struct queue_request *request = &queue->requests[tag];
    const struct ibv_sge *sges = wr->sg_list;

    *wqe = (struct ext_receive_wqe){
        .header[1] = MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_8) | sge_count,
        .tag = tag,
    };
    *request = (struct queue_request){
        .wr_id = wr->wr_id,
        .position = count << queue->stride_shift,
        .opcode = IBV_WC_RECV,
        .signaled = true,
    };
    for (uint32_t i = 0; i < sge_count; i++)
        put_sge((struct mana_sge *)(wqe + 1) + i, &sges[i]);
    return (count + 1) << queue->stride_shift;
}

ALWAYS_INLINE uint32_t encode_receive(struct work_queue *queue, const struct ibv_recv_wr *wr,
                                      uint32_t sges)
{
    return put_receive(queue, wr, sges, queue->cursor.count & queue->request_mask);
}

ALWAYS_INLINE uint32_t encode_shared(struct work_queue *queue, const struct ibv_recv_wr *wr,
                                     uint32_t sges)
{
    struct srq *srq = container_of(queue, struct srq, queue);

    return put_receive(queue, wr, sges, srq->free_tags[queue->cursor.count & queue->request_mask]);
}

int extended_post_shared(struct ibv_srq *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    return post_receives(&srq_of(base)->queue, wr, bad, encode_shared);
}

const struct post_format extended_format = {post_send,     post_receive, encode_any,
                                            publish_sends, send_size,    receive_size};

static int encode_xrc(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr)
{
    int error = extended_format.encode(qp, cursor, wr);

    if (!error)
        extended_set_destination(qp, cursor, wr);
    return error;
}

static int post_xrc(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    return post_chain(qp_of(base), wr, bad, encode_xrc);
}

const struct post_format xrc_format = {post_xrc,      post_receive, encode_xrc,
                                       publish_sends, send_size,    receive_size};
