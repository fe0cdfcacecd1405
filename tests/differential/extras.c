/* The steps that bring their own objects: flush, atomic write, resizing an SRQ, and multicast. */
#include <arpa/inet.h>

#include "fixture/flush.h"
#include "step.h"

static uint32_t placement_key(const struct step *step)
{
    unsigned right = step->action == FLUSH ? ACCESS_FLUSH_GLOBAL : IBV_ACCESS_REMOTE_WRITE;
    const struct ibv_mr *mr =
        make_mr(step->mistake == REMOTE_DOMAIN ? make_pd(there.context) : there.pd,
                there.memory + step->remote_offset, step->length - (step->mistake == REMOTE_RANGE),
                (READ_WRITE | ACCESS_FLUSH_GLOBAL) & ~(step->mistake == REMOTE_RIGHTS ? right : 0));

    return mr->rkey ^ (step->mistake == REMOTE_KEY ? 0x55 : 0);
}

void extra_place(const struct step *step, int64_t *seen)
{
    struct ibv_qp *near = add_flushing_qp(&here, IBV_QPT_RC), *far = add_qp(&there, IBV_QPT_RC);
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(near);
    uint8_t *place = there.memory + step->remote_offset;
    uint32_t key = placement_key(step);
    uint64_t word;

    path.qp_access_flags |= ACCESS_FLUSH_GLOBAL;
    connect_qps(near, far);
    path.qp_access_flags &= ~ACCESS_FLUSH_GLOBAL;
    ibv_wr_start(builder);
    builder->wr_flags = IBV_SEND_SIGNALED;
    if (step->action == FLUSH)
        wr_flush(builder, key, (uintptr_t)place, step->length, FLUSH_GLOBAL, step->operand % 2);
    else
        ibv_wr_atomic_write(builder, key, (uintptr_t)place, &step->operand);
    assert_done(ibv_wr_complete(builder));
    struct ibv_wc wc = next_completion(here.send_cq);

    seen[SEND_STATUS] = wc.status;
    seen[SEND_OPCODE] = wc.status ? ABSENT : (int)wc.opcode;
    seen[REQUESTER_STATE] = state_of(near);
    memcpy(&word, place, sizeof(word));
    seen[RESPONDER_MEMORY] = word == step->operand;
    if (wc.status)
        seen[RESPONDER_EVENT] = expect_event(there.context, IBV_EVENT_QP_ACCESS_ERR).event_type;
    assert_done(destroy(near));
    assert_done(destroy(far));
}

void extra_resize(const struct step *step, int64_t *seen)
{
    struct ibv_srq_init_attr shape = {.attr = {.max_wr = 8, .max_sge = 1}};
    struct ibv_srq *srq = own(OBJECT_SRQ, ibv_create_srq(there.pd, &shape));
    struct ibv_srq_attr attr = {.max_wr = step->length};
    struct ibv_recv_wr empty = {0}, *refused;
    uint32_t held = 0;

    for (; held < step->split; held++)
        assert_done(ibv_post_srq_recv(srq, &empty, &refused));
    seen[RESULT] = ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR);
    while (!seen[RESULT] && held < step->length && !ibv_post_srq_recv(srq, &empty, &refused))
        held++;
    seen[RECEIVE_LENGTH] = held;
    assert_done(destroy(srq));
}

/* Two attaches or detaches, each for a group or a host's address, and then a destroy. */
void extra_multicast(const struct step *step, int64_t *seen)
{
    static const enum field results[] = {RESULT, NEXT_STATUS};
    struct ibv_qp *qp = add_qp(&here, step->type);
    union ibv_gid group;

    inet_pton(AF_INET6, "ff0e::1:1", &group);
    for (int call = 0; call < 2; call++) {
        uint64_t bits = step->operand >> 8 * call;

        seen[results[call]] = (bits % 3 ? ibv_attach_mcast : ibv_detach_mcast)(
            qp, bits % 256 < 200 ? &group : &gid, 0);
    }
    seen[REQUESTER_STATE] = destroy(qp);
    if (seen[REQUESTER_STATE]) {
        assert_done(ibv_detach_mcast(qp, &group, 0));
        assert_done(destroy(qp));
    }
}
