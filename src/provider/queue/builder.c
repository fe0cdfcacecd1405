/* The ibv_wr_* calls: they gather a request's parts, and encode it once its data is known. */
#include "queue/qp.h"
#include "queue/refusal.h"

/* Stands in a datagram whose data is set before its address. */
static struct ah no_address;

static struct qp *of(struct ibv_qp_ex *base)
{
    return container_of(base, struct qp, base_ex);
}

static void fail(struct builder *builder, int error)
{
    if (!builder->error)
        builder->error = error;
}

static void encode(struct qp *qp, const struct ibv_sge *sges, size_t count, unsigned flags)
{
    struct builder *builder = &qp->builder;

    if (unlikely(!builder->wants_data))
        fail(builder, EINVAL);
    builder->wants_data = false;
    builder->wr.sg_list = (struct ibv_sge *)sges;
    builder->wr.num_sge = (int)MIN(count, INT32_MAX);
    builder->wr.send_flags |= flags;
    if (likely(!builder->error))
        builder->error = builder->format->encode(qp, &builder->cursor, &builder->wr);
}

/* A request whose data was never set has none. */
static void finish_request(struct qp *qp)
{
    if (qp->builder.wants_data)
        encode(qp, NULL, 0, 0);
    if (unlikely(qp->builder.wants_address))
        fail(&qp->builder, EINVAL);
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *base, enum ibv_wr_opcode opcode)
{
    struct builder *builder = &of(base)->builder;

    finish_request(of(base));
    builder->wr.wr_id = base->wr_id;
    builder->wr.opcode = opcode;
    builder->wr.send_flags = base->wr_flags & ~(unsigned)IBV_SEND_INLINE;
    builder->wants_data = true;
    builder->wants_address = base->qp_base.qp_type == IBV_QPT_UD;
    builder->wr.wr.ud.ah = &no_address.base;
    return &builder->wr;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *base, enum ibv_wr_opcode opcode,
                                      uint32_t rkey, uint64_t address)
{
    struct ibv_send_wr *wr = begin(base, opcode);

    wr->wr.rdma.remote_addr = address;
    wr->wr.rdma.rkey = rkey;
    return wr;
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *base, enum ibv_wr_opcode opcode,
                                        uint32_t rkey, uint64_t address, uint64_t operand)
{
    struct ibv_send_wr *wr = begin(base, opcode);

    wr->wr.atomic.remote_addr = address;
    wr->wr.atomic.rkey = rkey;
    wr->wr.atomic.compare_add = operand;
    return wr;
}

static void wr_send(struct ibv_qp_ex *base)
{
    begin(base, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *base, __be32 immediate)
{
    begin(base, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void wr_send_inv(struct ibv_qp_ex *base, uint32_t rkey)
{
    begin(base, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_rdma_read(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address)
{
    begin_rdma(base, IBV_WR_RDMA_READ, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address)
{
    begin_rdma(base, IBV_WR_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address,
                              __be32 immediate)
{
    begin_rdma(base, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address,
                              uint64_t compare, uint64_t swap)
{
    begin_atomic(base, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare)->wr.atomic.swap = swap;
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address,
                                uint64_t add)
{
    begin_atomic(base, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add);
}

static void encode_recast(struct ibv_qp_ex *base, enum ext_wqe_type type, uint32_t length)
{
    struct qp *qp = of(base);

    if (qp->builder.format == &native_format)
        fail(&qp->builder, EOPNOTSUPP);
    encode(qp, NULL, 0, 0);
    if (!qp->builder.error)
        extended_recast(qp, &qp->builder.cursor, type, length);
}

static void wr_atomic_write(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address,
                            const void *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    begin_atomic(base, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, word);
    encode_recast(base, EXT_WQE_ATOMIC_WRITE, sizeof(word));
}

/* `type` and `level` are enum ibv_placement_type and enum ibv_selectivity_level. */
static void wr_flush(struct ibv_qp_ex *base, uint32_t rkey, uint64_t address, size_t length,
                     uint8_t type, uint8_t level)
{
    begin_atomic(base, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address,
                 type | (level ? EXT_FLUSH_WHOLE_REGION : 0));
    if (!type || (type & ~(EXT_FLUSH_GLOBAL | EXT_FLUSH_PERSISTENT)) || level > 1 ||
        (!level && length > UINT32_MAX))
        fail(&of(base)->builder, EINVAL);
    encode_recast(base, EXT_WQE_FLUSH, (uint32_t)length);
}

static void wr_local_inv(struct ibv_qp_ex *base, uint32_t rkey)
{
    begin(base, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static void wr_bind_mw(struct ibv_qp_ex *base, struct ibv_mw *mw, uint32_t rkey,
                       const struct ibv_mw_bind_info *info)
{
    struct ibv_send_wr *wr = begin(base, IBV_WR_BIND_MW);

    wr->bind_mw.mw = mw;
    wr->bind_mw.rkey = rkey;
    wr->bind_mw.bind_info = *info;
}

static void wr_set_ud_addr(struct ibv_qp_ex *base, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
    struct builder *builder = &of(base)->builder;

    if (unlikely(!builder->wants_address || !ah)) {
        fail(builder, EINVAL);
        return;
    }
    builder->wants_address = false;
    builder->wr.wr.ud.ah = ah;
    builder->wr.wr.ud.remote_qpn = qpn;
    builder->wr.wr.ud.remote_qkey = qkey;
    if (!builder->wants_data && !builder->error)
        extended_set_destination(of(base), &builder->cursor, &builder->wr);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *base, uint32_t number)
{
    struct builder *builder = &of(base)->builder;

    if (unlikely(builder->format != &xrc_format))
        fail(builder, EINVAL);
    builder->wr.qp_type.xrc.remote_srqn = number;
    if (!builder->wants_data && !builder->error &&
        builder->cursor.count != of(base)->send.cursor.count)
        extended_set_destination(of(base), &builder->cursor, &builder->wr);
}

static void wr_set_sge(struct ibv_qp_ex *base, uint32_t lkey, uint64_t address, uint32_t length)
{
    encode(of(base), &(struct ibv_sge){address, length, lkey}, 1, 0);
}

static void wr_set_sge_list(struct ibv_qp_ex *base, size_t count, const struct ibv_sge *sges)
{
    encode(of(base), sges, count, 0);
}

static void wr_set_inline_data(struct ibv_qp_ex *base, void *data, size_t length)
{
    struct ibv_sge sge = {(uintptr_t)data, (uint32_t)MIN(length, UINT32_MAX), 0};
    struct builder *builder = &of(base)->builder;

    if (unlikely(!(operations[builder->wr.opcode].traits & OPERATION_SENDS_DATA)))
        fail(builder, EINVAL);
    encode(of(base), &sge, 1, IBV_SEND_INLINE);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *base, size_t count,
                                    const struct ibv_data_buf *buffers)
{
    uint8_t joined[EXT_WQE_MAX_SIZE];
    size_t length = 0;

    for (size_t i = 0; i < count; i++) {
        if (buffers[i].length > sizeof(joined) - length) {
            fail(&of(base)->builder, EINVAL);
            break;
        }
        if (buffers[i].length)
            memcpy(joined + length, buffers[i].addr, buffers[i].length);
        length += buffers[i].length;
    }
    wr_set_inline_data(base, joined, length);
}

static void wr_start(struct ibv_qp_ex *base)
{
    struct qp *qp = of(base);

    lock_take(&qp->send.lock);
    qp->builder.cursor = qp->send.cursor;
    qp->builder.wants_data = qp->builder.wants_address = false;
    qp->builder.error = work_queue_gate(&qp->send) == GATE_CLOSED ? EINVAL : 0;
}

/* Gives the windows that a dropped batch would have bound their keys back. */
static void restore_keys(const struct qp *qp)
{
    for (uint32_t count = qp->builder.cursor.count; count-- != qp->send.cursor.count;) {
        const struct queue_request *request = request_at(&qp->send, count);

        if (request->opcode == IBV_WC_BIND_MW)
            request->window->rkey = request->old_key;
    }
}

static int wr_complete(struct ibv_qp_ex *base)
{
    struct qp *qp = of(base);
    const struct builder *builder = &qp->builder;

    finish_request(qp);
    int error = builder->error;
    bool posts = !error && builder->cursor.count != qp->send.cursor.count;

    if (posts) {
        qp->send.cursor = builder->cursor;
        builder->format->publish(qp);
    } else {
        restore_keys(qp);
    }
    lock_release(&qp->send.lock);
    return unlikely(error) ? refuse_batch(qp, error) : 0;
}

static void wr_abort(struct ibv_qp_ex *base)
{
    restore_keys(of(base));
    lock_release(&of(base)->send.lock);
}

void builder_install(struct qp *qp)
{
    struct ibv_qp_ex *base = &qp->base_ex;
    __typeof__(&wr_flush) flush = wr_flush;

    qp->builder.format =
        qp->base.qp_type == IBV_QPT_XRC_SEND ? &xrc_format : context_of(qp->base.context)->format;
    base->wr_atomic_write = wr_atomic_write;
    /* It follows that one, in headers that have it. */
    memcpy((char *)qp + offsetof(struct qp, base_ex.wr_atomic_write) + sizeof(flush),
           (void *)&flush, sizeof(flush));
    base->wr_set_xrc_srqn = wr_set_xrc_srqn;
    base->wr_send = wr_send;
    base->wr_send_imm = wr_send_imm;
    base->wr_send_inv = wr_send_inv;
    base->wr_rdma_read = wr_rdma_read;
    base->wr_rdma_write = wr_rdma_write;
    base->wr_rdma_write_imm = wr_rdma_write_imm;
    base->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
    base->wr_atomic_fetch_add = wr_atomic_fetch_add;
    base->wr_local_inv = wr_local_inv;
    base->wr_bind_mw = wr_bind_mw;
    base->wr_set_ud_addr = wr_set_ud_addr;
    base->wr_set_sge = wr_set_sge;
    base->wr_set_sge_list = wr_set_sge_list;
    base->wr_set_inline_data = wr_set_inline_data;
    base->wr_set_inline_data_list = wr_set_inline_data_list;
    base->wr_start = wr_start;
    base->wr_complete = wr_complete;
    base->wr_abort = wr_abort;
}
