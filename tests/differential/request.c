/* Turns a step into a work request and the receive that it needs. */
#include "request.h"

#define REMOTE (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static const enum ibv_wr_opcode opcodes[] = {
    [SEND] = IBV_WR_SEND,
    [SEND_IMM] = IBV_WR_SEND_WITH_IMM,
    [WRITE] = IBV_WR_RDMA_WRITE,
    [WRITE_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM,
    [READ] = IBV_WR_RDMA_READ,
    [FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
    [COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
    [SEND_INV] = IBV_WR_SEND_WITH_INV,
};

static uint32_t local_key(const struct step *step)
{
    struct ibv_pd *pd = step->mistake == LOCAL_DOMAIN ? make_pd(here.context) : here.pd;
    struct ibv_mr *mr = here.mr;

    if (step->mistake == LOCAL_DOMAIN || step->mistake == LOCAL_RANGE)
        mr = make_mr(pd, here.memory + step->local_offset,
                     step->length - (step->mistake == LOCAL_RANGE), IBV_ACCESS_LOCAL_WRITE);
    return mr->lkey ^ (step->mistake == LOCAL_KEY ? 0x55 : 0);
}

static uint32_t bind_window(struct request *request, uint8_t *start, size_t length, unsigned access)
{
    struct ibv_mw *window = request->window = make_mw(there.pd, IBV_MW_TYPE_2);
    struct work bind = {.wr = {.opcode = IBV_WR_BIND_MW,
                               .send_flags = IBV_SEND_SIGNALED,
                               .bind_mw = {window,
                                           ibv_inc_rkey(window->rkey),
                                           {there.mr, (uintptr_t)start, length, access}}}};

    assert_done(try_post(there.qp, bind));
    expect(there.send_cq, 0, IBV_WC_SUCCESS);
    return window->rkey = bind.wr.bind_mw.rkey;
}

static uint32_t remote_key(struct request *request, const struct step *step)
{
    unsigned needed = step_is_atomic(step)   ? IBV_ACCESS_REMOTE_ATOMIC
                      : step->action == READ ? IBV_ACCESS_REMOTE_READ
                                             : IBV_ACCESS_REMOTE_WRITE;
    unsigned access = step->mistake == REMOTE_RIGHTS ? REMOTE & ~needed : REMOTE;
    struct ibv_pd *pd = step->mistake == REMOTE_DOMAIN ? make_pd(there.context) : there.pd;
    size_t length = step->length + (step->mistake == MISALIGNED) - (step->mistake == REMOTE_RANGE);
    uint8_t *start = there.memory + step->remote_offset;
    uint32_t key = there.mr->rkey;

    if (step->through_window) {
        key = bind_window(request, start, length, access);
    } else if (step->mistake >= REMOTE_DOMAIN && step->mistake <= REMOTE_RIGHTS) {
        struct ibv_mr *mr = make_mr(pd, start, length, access | IBV_ACCESS_LOCAL_WRITE);

        key = mr->rkey;
    }
    return key ^ (step->mistake == REMOTE_KEY ? 0x55 : 0);
}

static void name_target(struct request *request, const struct step *step)
{
    struct ibv_send_wr *wr = &request->work.wr;
    uint64_t address = (uintptr_t)there.memory + step->remote_offset;

    if (step->type == IBV_QPT_UD) {
        wr->wr.ud.ah = make_ah(here.pd);
        wr->wr.ud.remote_qpn = there.qp->qp_num;
        wr->wr.ud.remote_qkey = QKEY;
        request->marker.wr.wr.ud = wr->wr.ud;
        wr->wr.ud.remote_qkey += step->mistake == WRONG_QKEY;
    } else if (step_is_atomic(step)) {
        wr->wr.atomic.remote_addr = address + (step->mistake == MISALIGNED);
        wr->wr.atomic.rkey = remote_key(request, step);
        wr->wr.atomic.compare_add = wr->wr.atomic.swap = step->operand;
        if (step->operand % 2)
            memcpy(&wr->wr.atomic.compare_add, there.memory + step->remote_offset, 8);
    } else if (step_names_remote_memory(step)) {
        wr->wr.rdma.remote_addr = address;
        wr->wr.rdma.rkey = remote_key(request, step);
    } else if (step->action == SEND_INV) {
        wr->invalidate_rkey = bind_window(request, there.memory, 1, REMOTE);
    }
}

static void post_receive(struct ibv_sge *list, int count, uint64_t id)
{
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = list, .num_sge = count}, *refused;

    assert_done(there.qp->srq ? ibv_post_srq_recv(there.qp->srq, &wr, &refused)
                              : ibv_post_recv(there.qp, &wr, &refused));
}

/* A datagram's header differs from one device to the next, so it lands outside the arena. */
static void post_receives(const struct step *step)
{
    struct ibv_sge list[] = {
        segment(&there, ARENA, sizeof(struct ibv_grh)),
        segment(&there, step->remote_offset,
                step->mistake == SHORT_RECEIVE ? step->length - 1 : step->length + 9),
    };
    int header = step->type == IBV_QPT_UD;

    list[1].lkey ^= step->mistake == RECEIVE_KEY ? 0x55 : 0;
    if (consumes_receive(opcodes[step->action]))
        post_receive(list + !header, 1 + header, REQUEST_ID);
    post_receive(list, 1, MARKER);
}

void request_prepare(struct request *request, const struct step *step)
{
    struct ibv_send_wr *wr = &request->work.wr;

    *request = (struct request){.work = work(opcodes[step->action], REQUEST_ID, step->length),
                                .marker = work(IBV_WR_SEND_WITH_IMM, MARKER, 0)};
    request->marker.wr.imm_data = MARKER;
    wr->send_flags = step->flags;
    wr->imm_data = step->operand | 0x100;
    wr->sg_list = request->list;
    request->list[0] = segment(&here, step->local_offset, step->length);
    request->list[0].lkey = local_key(step);
    if (step->split) {
        request->list[wr->num_sge++] = request->list[0];
        request->list[0].length = step->split;
        request->list[1].addr += step->split;
        request->list[1].length -= step->split;
    }
    if (step->mistake == TOO_MANY_SEGMENTS)
        wr->num_sge = sizeof(request->list) / sizeof(request->list[0]);
    name_target(request, step);
    if (step->mistake != NO_RECEIVE)
        post_receives(step);
}
