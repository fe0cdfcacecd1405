/* Passes engines' events and faults to the driver, if they concern the sender's own objects. */
#include <string.h>

#include "rdma/device.h"

static void raise_event(struct rdma *rdma, enum ext_event event, uint32_t id)
{
    if (rdma->extensions && rdma->fatal_eq)
        eq_post(rdma->fatal_eq, EXT_EQE_EVENT, event, id);
}

static bool may_raise_shared(struct rdma *rdma, const struct member *member, uint32_t event,
                             uint32_t id)
{
    struct shared_queue *shared =
        map_get(&rdma->shared_queues,
                shared_queue_key(event == EXT_EVENT_SRQ_LIMIT ? MANA_QUEUE_RQ : MANA_QUEUE_CQ, id));

    if (!shared || shared->ring.member != member || !shared->may_raise)
        return false;
    shared->may_raise = false;
    return true;
}

/* No event comes twice without a PF command between, so no program can fill the driver's EQ. */
static void take_event(struct rdma *rdma, const struct member *member, uint32_t event, uint32_t id)
{
    const uint32_t of_qps = 1 << EXT_EVENT_QP_FATAL | 1 << EXT_EVENT_QP_INVALID_REQUEST |
                            1 << EXT_EVENT_QP_ACCESS_ERROR | 1 << EXT_EVENT_ESTABLISHED |
                            1 << EXT_EVENT_SQ_DRAINED | 1 << EXT_EVENT_LAST_WQE;
    struct rdma_qp *qp = device_find_qp(rdma, id);

    if (event == EXT_EVENT_CQ_OVERRUN || event == EXT_EVENT_SRQ_LIMIT) {
        if (may_raise_shared(rdma, member, event, id))
            raise_event(rdma, event, id);
        return;
    }
    if (!qp || qp->port.member != member || event > EXT_EVENT_LAST_WQE ||
        !(of_qps & ~qp->raised & 1U << event))
        return;
    qp->raised |= 1U << event;
    if (qp->extended)
        raise_event(rdma, event, id);
    else /* Linux takes the id of either RQ */
        eq_post(rdma->fatal_eq, MANA_EQE_QP_FATAL, id + rdma->shared->profile.grudging, 0);
}

/* Gives a NAK the reason that the peer had. The peer reported that before it sent the NAK. */
static void explain_refusal(struct rdma *rdma, const struct rdma_qp *peer, struct ext_fault *fault)
{
    if (peer && peer->port.type == QP_XRC_RECV)
        fabric_hear_all(&rdma->fabric);
    else if (peer)
        member_hear_all(peer->port.member);
    for (uint32_t age = 1; age <= MIN(rdma->refusal_count, RECENT_REFUSALS); age++) {
        const struct ext_fault *refusal =
            &rdma->refusals[(rdma->refusal_count - age) % RECENT_REFUSALS];

        if (refusal->qpn != fault->peer_qpn || refusal->peer_qpn != fault->qpn)
            continue;
        fault->reason = refusal->reason;
        fault->flags = (refusal->flags & EXT_FAULT_LOCAL_KEY) | EXT_FAULT_AT_PEER;
        memcpy(fault->detail, refusal->detail, sizeof(fault->detail));
        if (refusal->key || refusal->length) {
            fault->key = refusal->key;
            fault->address = refusal->address;
            fault->length =
                refusal->reason == EXT_FAULT_RECEIVE_LENGTH ? fault->length : refusal->length;
        }
        return;
    }
}

/* Says why a peer on this device has not answered, if its record shows that. */
static void explain_silence(const struct rdma_qp *qp, const struct rdma_qp *peer,
                            struct ext_fault *fault)
{
    const struct route *path = &qp->port.attributes.path,
                       *back = peer ? &peer->port.attributes.path : NULL;
    enum qp_state state = peer ? qp_state_now(peer) : QP_RESET;

    if (!peer || peer->port.type != (qp->port.type == QP_XRC_SEND ? QP_XRC_RECV : qp->port.type)) {
        fault->reason = EXT_FAULT_PEER_MISSING;
    } else if (state < QP_RTR || state == QP_ERR) {
        fault->reason = EXT_FAULT_PEER_STATE;
        fault->detail[1] = state;
    } else if (peer->port.attributes.peer_qpn != qp->port.qpn ||
               memcmp(back->destination_gid, path->source_gid, 16) != 0 ||
               memcmp(back->source_gid, path->destination_gid, 16) != 0) {
        fault->reason = EXT_FAULT_PEER_ELSEWHERE;
        fault->detail[1] = peer->port.attributes.peer_qpn;
    }
}

/* An XRC SRQ's engine takes the receive queue pair for its peer. Returns that one, or NULL. */
static const struct rdma_qp *retell_for_target(const struct rdma *rdma, const struct rdma_qp *srq,
                                               struct ext_fault *fault)
{
    const struct rdma_qp *target = device_find_qp(rdma, fault->peer_qpn);

    if (!target || target->port.type != QP_XRC_RECV ||
        target->port.xrc_domain != srq->port.xrc_domain)
        return NULL;
    fault->flags |= EXT_FAULT_RESPONDER;
    fault->peer_qpn = target->port.attributes.peer_qpn;
    memcpy(fault->peer_gid, target->port.attributes.path.destination_gid, sizeof(fault->peer_gid));
    return target;
}

/* Under the number that the peer knows. */
static void keep_refusal(struct rdma *rdma, const struct rdma_qp *qp, struct ext_fault fault)
{
    fault.qpn = qp->port.qpn;
    rdma->refusals[rdma->refusal_count++ % RECENT_REFUSALS] = fault;
}

static void take_fault(struct rdma *rdma, const struct member *member, struct ext_fault fault)
{
    const struct rdma_qp *qp = device_find_qp(rdma, fault.qpn);

    if (!qp || qp->port.member != member)
        return;
    if (qp->port.type == QP_XRC_SRQ && !(qp = retell_for_target(rdma, qp, &fault)))
        return;
    const struct qp_attributes *attributes = &qp->port.attributes;

    if (attributes->mtu && fault.peer_qpn == attributes->peer_qpn &&
        directory_has_address(rdma->fabric.directory, attributes->path.destination_gid)) {
        if (fault.flags & EXT_FAULT_RESPONDER)
            keep_refusal(rdma, qp, fault);
        else if (fault.reason == EXT_FAULT_PEER_REFUSED)
            explain_refusal(rdma, device_find_qp(rdma, fault.peer_qpn), &fault);
        else if (fault.reason == EXT_FAULT_PEER_SILENT)
            explain_silence(qp, device_find_qp(rdma, fault.peer_qpn), &fault);
    } else if (fault.reason == EXT_FAULT_PEER_SILENT) {
        fabric_explain_silence(&qp->port, &fault);
    }
    /* A full log keeps what it has: the first fault is the cause, and later ones its effects. */
    if (rdma->fault_count == FAULT_LOG_RECORDS)
        rdma->faults_lost += rdma->faults_lost < UINT32_MAX;
    else
        rdma->faults[(rdma->first_fault + rdma->fault_count++) % FAULT_LOG_RECORDS] = fault;
    if (rdma->fault_count == 1)
        raise_event(rdma, EXT_EVENT_FAULTS, 0);
}

void device_hear(void *owner, struct member *member, const struct notice *notice)
{
    struct rdma *rdma = owner;

    if (notice->kind == NOTICE_EVENT)
        take_event(rdma, member, notice->event.type, notice->event.id);
    else if (notice->kind == NOTICE_FAULT)
        take_fault(rdma, member, notice->fault);
    else if (notice->wqe.size <= sizeof(notice->wqe.bytes))
        trace_wqe(rdma->trace, notice->wqe.type, notice->wqe.id, notice->wqe.bytes,
                  notice->wqe.size);
}

PF_HANDLER(read_faults, struct rdma *rdma, mana_request, struct ext_faults_response *reply)
{
    fabric_hear_all(&rdma->fabric);
    for (; rdma->fault_count && reply->count < EXT_READ_FAULTS_MAX; rdma->fault_count--)
        reply->faults[reply->count++] = rdma->faults[rdma->first_fault++ % FAULT_LOG_RECORDS];
    reply->lost = rdma->faults_lost;
    rdma->faults_lost = 0;
    return MANA_STATUS_OK;
}

const struct command fault_commands[] = {
    PF_COMMAND(RDMA, EXT_READ_FAULTS, read_faults),
    {0},
};
