/* The ibv_wr_* calls: they gather a chain, which is then judged as if ibv_post_send() had it. */
#include "library/posts.h"

#include <stdlib.h>

enum {
    MOST_SEGMENTS = 32,
    MOST_INLINE = 1024, /* both are more than the device grants */
};

struct draft {
    struct ibv_send_wr wr;
    struct draft *next; /* they are kept for the next batch */
    bool has_data;
    struct ibv_sge sges[MOST_SEGMENTS];
    uint8_t data[MOST_INLINE];
};

struct batch {
    struct lock lock; /* from ibv_wr_start() to the end of the batch */
    struct qp *qp;
    struct draft *first, *current;
    int error;
};

/* For the queue pairs of a closed device, or of a parent process. */
static struct batch nowhere;

/* The last that this thread has started, until it ends. */
static _Thread_local struct batch *in_hand __attribute__((tls_model("initial-exec")));

static struct batch *batch_of(struct ibv_qp_ex *verbs)
{
    if (in_hand && in_hand->qp && in_hand->qp->verbs == &verbs->qp_base)
        return in_hand;
    LOCKED();
    const struct qp *qp = record_of(verbs);

    return qp ? qp->batch : &nowhere;
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode)
{
    struct batch *batch = batch_of(verbs);
    struct draft **place = batch->current ? &batch->current->next : &batch->first;

    if (!*place)
        *place = must_allocate(sizeof(**place));
    if (batch->current)
        batch->current->wr.next = &(*place)->wr;
    batch->current = *place;
    batch->current->has_data = false;
    batch->current->wr = (struct ibv_send_wr){
        .wr_id = verbs->wr_id,
        .sg_list = batch->current->sges,
        .opcode = opcode,
        .send_flags = verbs->wr_flags & ~(unsigned)IBV_SEND_INLINE,
    };
    return &batch->current->wr;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
                                      uint32_t rkey, uint64_t address)
{
    struct ibv_send_wr *wr = begin(verbs, opcode);

    wr->wr.rdma.remote_addr = address;
    wr->wr.rdma.rkey = rkey;
    return wr;
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
                                        uint32_t rkey, uint64_t address, uint64_t operand)
{
    struct ibv_send_wr *wr = begin(verbs, opcode);

    wr->wr.atomic.remote_addr = address;
    wr->wr.atomic.rkey = rkey;
    wr->wr.atomic.compare_add = operand;
    return wr;
}

static void wr_send(struct ibv_qp_ex *verbs)
{
    begin(verbs, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *verbs, __be32 immediate)
{
    begin(verbs, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void wr_send_inv(struct ibv_qp_ex *verbs, uint32_t rkey)
{
    begin(verbs, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_local_inv(struct ibv_qp_ex *verbs, uint32_t rkey)
{
    begin(verbs, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static void wr_rdma_read(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address)
{
    begin_rdma(verbs, IBV_WR_RDMA_READ, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address)
{
    begin_rdma(verbs, IBV_WR_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
                              __be32 immediate)
{
    begin_rdma(verbs, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
                              uint64_t compare, uint64_t swap)
{
    begin_atomic(verbs, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare)->wr.atomic.swap = swap;
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t address,
                                uint64_t add)
{
    begin_atomic(verbs, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add);
}

static void wr_set_ud_addr(struct ibv_qp_ex *verbs, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
    struct batch *batch = batch_of(verbs);

    if (!batch->current || verbs->qp_base.qp_type != IBV_QPT_UD) {
        batch->error = EINVAL;
        return;
    }
    batch->current->wr.wr.ud.ah = ah;
    batch->current->wr.wr.ud.remote_qpn = qpn;
    batch->current->wr.wr.ud.remote_qkey = qkey;
}

/* Returns the request that is to get data, or NULL having failed the batch. */
static struct draft *take_data(struct ibv_qp_ex *verbs, bool fits)
{
    struct batch *batch = batch_of(verbs);

    if (!fits || !batch->current || batch->current->has_data) {
        batch->error = EINVAL;
        return NULL;
    }
    batch->current->has_data = true;
    return batch->current;
}

static void wr_set_sge_list(struct ibv_qp_ex *verbs, size_t count, const struct ibv_sge *sges)
{
    struct draft *draft = take_data(verbs, count <= MOST_SEGMENTS);

    for (size_t i = 0; draft && i < count; i++)
        draft->sges[draft->wr.num_sge++] = sges[i];
}

static void wr_set_sge(struct ibv_qp_ex *verbs, uint32_t lkey, uint64_t address, uint32_t length)
{
    wr_set_sge_list(verbs, 1, &(struct ibv_sge){address, length, lkey});
}

static void wr_set_inline_data_list(struct ibv_qp_ex *verbs, size_t count,
                                    const struct ibv_data_buf *buffers)
{
    size_t length = 0;

    for (size_t i = 0; i < count; i++)
        length += MIN(buffers[i].length, MOST_INLINE + 1);
    struct draft *draft = take_data(verbs, length <= MOST_INLINE);

    if (!draft)
        return;
    uint8_t *end = draft->data;

    LOCKED();
    struct qp *qp = record_of(verbs);

    for (size_t i = 0; qp && i < count; i++) {
        sends_take_inline(buffers[i].addr, buffers[i].length, qp, draft->wr.wr_id);
        if (buffers[i].length)
            end = mempcpy(end, buffers[i].addr, buffers[i].length);
    }
    draft->sges[0] = (struct ibv_sge){(uintptr_t)draft->data, (uint32_t)length, 0};
    draft->wr.num_sge = 1;
    draft->wr.send_flags |= IBV_SEND_INLINE;
}

static void wr_set_inline_data(struct ibv_qp_ex *verbs, void *data, size_t length)
{
    wr_set_inline_data_list(verbs, 1, &(struct ibv_data_buf){data, length});
}

/* For an operation that the queue pair was not made for. */
static void wr_bind_mw(struct ibv_qp_ex *verbs, struct ibv_mw *mw UNUSED, uint32_t rkey UNUSED,
                       const struct ibv_mw_bind_info *info UNUSED)
{
    batch_of(verbs)->error = EOPNOTSUPP;
}

static void wr_start(struct ibv_qp_ex *verbs)
{
    struct batch *batch = batch_of(verbs);

    lock_take(&batch->lock);
    in_hand = batch;
    batch->current = NULL;
    batch->error = 0;
}

static void wr_abort(struct ibv_qp_ex *verbs)
{
    lock_release(&batch_of(verbs)->lock);
    in_hand = NULL;
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
    struct batch *batch = batch_of(verbs);
    struct ibv_send_wr *first = batch->current ? &batch->first->wr : NULL;
    int error = batch->error;

    for (const struct ibv_send_wr *wr = first; wr && verbs->qp_base.qp_type == IBV_QPT_UD;
         wr = wr->next)
        error = wr->wr.ud.ah ? error : EINVAL;
    if (!error && batch->qp)
        error = sends_post_whole(batch->qp, first);
    wr_abort(verbs);
    return error;
}

bool batch_knows(uint64_t send_ops_flags)
{
    return !(send_ops_flags &
             ~(uint64_t)(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
                         IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_LOCAL_INV |
                         IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
                         IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                         IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD));
}

void batch_install(struct qp *qp)
{
    struct ibv_qp_ex *verbs = container_of(qp->verbs, struct ibv_qp_ex, qp_base);

    qp->batch = must_allocate(sizeof(*qp->batch));
    qp->batch->qp = qp;
    verbs->wr_send = wr_send;
    verbs->wr_send_imm = wr_send_imm;
    verbs->wr_send_inv = wr_send_inv;
    verbs->wr_local_inv = wr_local_inv;
    verbs->wr_rdma_read = wr_rdma_read;
    verbs->wr_rdma_write = wr_rdma_write;
    verbs->wr_rdma_write_imm = wr_rdma_write_imm;
    verbs->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
    verbs->wr_atomic_fetch_add = wr_atomic_fetch_add;
    verbs->wr_bind_mw = wr_bind_mw;
    verbs->wr_set_ud_addr = wr_set_ud_addr;
    verbs->wr_set_sge = wr_set_sge;
    verbs->wr_set_sge_list = wr_set_sge_list;
    verbs->wr_set_inline_data = wr_set_inline_data;
    verbs->wr_set_inline_data_list = wr_set_inline_data_list;
    verbs->wr_start = wr_start;
    verbs->wr_complete = wr_complete;
    verbs->wr_abort = wr_abort;
}

void batch_free(struct batch *batch)
{
    for (struct draft *draft; batch && (draft = batch->first); free(draft))
        batch->first = draft->next;
    free(batch);
}
