/* Sets the rig up through the provider's own calls. */
#include "provider/rig.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "verbs/device.h"

struct rig rig;

static void *needed(void *object)
{
    if (!object)
        abort();
    return object;
}

void rig_open(bool extended)
{
    static struct device device = {.base.name = "rnic0"};

    stand_in_start(extended);
    rig = (struct rig){.context = needed(context_open(&device.base))};
    rig.pd = needed(pd_create(rig.context));
    rig.mr = needed(mr_create(rig.pd, rig.buffer, sizeof(rig.buffer), (uintptr_t)rig.buffer,
                              IBV_ACCESS_LOCAL_WRITE));
    rig.channel = needed(channel_create(rig.context));
    rig.cq = needed(cq_create(rig.context, RIG_DEPTH, &rig, rig.channel, 0));
    rig.qp = rig_add_qp(rig.pd, IBV_QPT_RC, NULL);
    stand_in_skip_calls();
}

void rig_close(void)
{
    context_close(rig.context);
    stand_in_stop();
}

int rig_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
    return qp_modify(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE);
}

void rig_connect(struct ibv_qp *qp)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTS, .path_mtu = IBV_MTU_1024, .sq_psn = RIG_FIRST_PSN};

    if (rig_move(qp, IBV_QPS_RTR))
        abort();
    if (qp->qp_type == IBV_QPT_UD)
        stand_in_override(json_pack("{s:i}", "active_mtu", IBV_MTU_2048));
    if (qp_modify(qp, &attr, IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_SQ_PSN))
        abort();
}

struct ibv_qp *rig_add_qp(struct ibv_pd *pd, enum ibv_qp_type type, struct ibv_srq *srq)
{
    struct ibv_qp_init_attr_ex init = {
        .send_cq = rig.cq,
        .recv_cq = rig.cq,
        .srq = srq,
        .cap = {RIG_DEPTH, RIG_DEPTH, RIG_SGES, RIG_SGES, 0},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = pd,
    };
    struct ibv_qp *qp = needed(qp_create_ex(rig.context, &init));

    rig_connect(qp);
    return qp;
}

int rig_send(struct ibv_qp *qp, uint64_t id, enum ibv_wr_opcode opcode, unsigned flags,
             uint32_t length)
{
    struct ibv_sge sge = {(uintptr_t)rig.buffer, length, STAND_IN_LKEY};
    struct ibv_mw mw = {.type = IBV_MW_TYPE_2};
    struct ibv_send_wr *bad, wr = {
                                 .wr_id = id,
                                 .sg_list = &sge,
                                 .num_sge = 1,
                                 .opcode = opcode,
                                 .send_flags = flags,
                                 .imm_data = htobe32(0x01020304),
                                 .wr.rdma = {0x1122334455667788, 0xabcd},
                                 .bind_mw.mw = &mw,
                             };

    return ibv_post_send(qp, &wr, &bad);
}

int rig_receive(struct ibv_qp *qp, uint64_t id, uint32_t length)
{
    struct ibv_sge sge = {(uintptr_t)rig.buffer, length, STAND_IN_LKEY};
    struct ibv_recv_wr *bad, wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};

    return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

/* Worked out apart from the provider's own arithmetic. The last word goes last. */
static void write_entry(const struct entry_ring *ring, uint32_t written, const void *entry,
                        size_t size)
{
    uint8_t *place = ring->base + written % ring->entries * size;
    size_t body = size - sizeof(uint32_t);
    uint32_t last;

    memcpy(&last, (const uint8_t *)entry + body, sizeof(last));
    memcpy(place, entry, body);
    atomic_store((_Atomic uint32_t *)(place + body),
                 (last & 0x1fffffff) | (written / ring->entries + 1) << 29);
}

void rig_write_cqe(const void *entry)
{
    write_entry(&cq_of(rig.cq)->ring, rig.cqes++, entry, sizeof(struct mana_cqe));
}

void rig_write_native(uint32_t queue, uint32_t word0, uint32_t word1, uint32_t word2,
                      uint32_t word3, uint32_t word4)
{
    rig_write_cqe(&(struct mana_cqe){{word0, word1, word2, word3, word4}, queue});
}

struct ext_cqe rig_send_entry(struct ibv_qp *qp, uint32_t n)
{
    const struct work_queue *queue = &qp_of(qp)->send;

    return (struct ext_cqe){.type = EXT_CQE_SEND,
                            .qpn = qp->qp_num,
                            .position = n << queue->stride_shift,
                            .last = queue->id | MANA_CQE_IS_SQ};
}

struct ext_cqe rig_receive_entry(struct ibv_qp *qp, uint32_t n)
{
    return (struct ext_cqe){.type = EXT_CQE_RECEIVE,
                            .qpn = qp->qp_num,
                            .position = n << qp_of(qp)->receive.stride_shift,
                            .tag = n,
                            .last = qp->qp_num};
}

void rig_interrupt(void)
{
    struct cq *cq = cq_of(rig.cq);
    struct mana_eqe eqe = {{cq->ring.id}, MANA_EQE_COMPLETION};

    if (cq->trailer)
        cq->trailer->events++;
    write_entry(&channel_of(rig.channel)->ring, rig.eqes++, &eqe, sizeof(eqe));
    eventfd_write(rig.channel->fd, 1);
}

uint64_t rig_take_doorbell(const struct doorbell *doorbell)
{
    return atomic_exchange((_Atomic uint64_t *)((char *)doorbell->target + doorbell->offset), 0);
}

bool rig_is_readable(int fd, int milliseconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) == 1;
}
