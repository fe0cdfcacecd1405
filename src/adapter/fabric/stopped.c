/*
 * Answers for a program that is stopped, as a card does during a page fault: with RNR NAKs, so that
 * its peers on the wire wait and do not fail.
 */
#include "engine/transport/waits.h"
#include "fabric/fabric.h"

#define UNKNOWN_PEER_NS (32 * NS_PER_MS)
#define LONGEST_SILENCE_NS (250 * NS_PER_MS)

/*
 * A peer may allow no RNR retry, so a program that is only slow gets half of the time after which
 * the peer would give up. Its settings are taken to be this end's.
 */
uint64_t stopped_silence_allowed(const struct fabric_qp *qp)
{
    uint64_t total = roce_ack_timeout_ns(qp->attributes.ack_timeout) * (qp->attributes.retries + 1);

    return total ? MIN(MAX(total / 2, STOPPED_LOOK_NS) - STOPPED_LOOK_NS, LONGEST_SILENCE_NS)
                 : UNKNOWN_PEER_NS;
}

/* The wait doubles the silence so far, which makes the most of a peer's few retries. */
static void hold_peer(struct fabric_qp *qp, uint64_t silent_ns)
{
    struct qp_status status = fabric_qp_status(qp);
    bool repeated = ((qp->latest_psn - status.receive_psn) & ROCE_PSN_MASK) >= ROCE_PSN_HALF;
    uint8_t code = 1;

    while (code < 31 && roce_rnr_wait_ns(code) < silent_ns)
        code++;
    struct roce_packet nak = {
        .service = qp->target ? ROCE_XRC : ROCE_RC,
        .operation = ROCE_ACKNOWLEDGE,
        .flags = ROCE_ONLY,
        .syndrome = ROCE_KIND_RNR | code,
        .mtu = ROCE_MIN_MTU,
        .qpn = qp->attributes.peer_qpn,
        .psn = repeated ? qp->latest_psn : status.receive_psn, /* it acknowledges all before */
        .msn = ROCE_MSN_STOPPED,
    };

    if (status.state < QP_RTR || status.state >= QP_ERR)
        return;
    qp->member->fabric->counters.mana[MANA_COUNTER_RESPONDER_RNR_NAK]++;
    wire_send(qp->member->fabric->wire, &qp->attributes.path, &nak);
}

void stopped_look(struct agenda_timer *watchdog)
{
    struct uplink *uplink = container_of(watchdog, struct uplink, watchdog);
    struct fabric *fabric = uplink->member->fabric;
    uint64_t consumed = ring_consumed(&uplink->ring), now = clock_now_ns();

    if (consumed != uplink->seen_consumed || consumed == uplink->ring.out.written) {
        uplink->seen_consumed = consumed;
        uplink->seen_ns = now - STOPPED_LOOK_NS;
    }
    list_for_each_safe (qp, &uplink->unanswered, struct fabric_qp, unanswered) {
        bool taken = consumed >= qp->latest_end;

        if (!taken && now - uplink->seen_ns <= stopped_silence_allowed(qp))
            continue;
        list_remove(&qp->unanswered);
        if (!taken)
            hold_peer(qp, now - uplink->seen_ns);
    }
    wire_flush(fabric->wire);
    if (!list_is_empty(&uplink->unanswered))
        agenda_set_timer(&fabric->loop->agenda, watchdog, now + STOPPED_LOOK_NS);
    else if (consumed == uplink->ring.out.written)
        uplink->seen_consumed = UINT64_MAX;
}

void stopped_watch(struct uplink *uplink, struct fabric_qp *qp, uint32_t psn)
{
    qp->latest_psn = psn;
    qp->latest_end = uplink->ring.out.written;
    if (list_is_empty(&uplink->unanswered))
        agenda_set_timer(&uplink->member->fabric->loop->agenda, &uplink->watchdog,
                         clock_now_ns() + STOPPED_LOOK_NS);
    list_remove(&qp->unanswered); /* an XRC target moves between uplinks */
    list_append(&uplink->unanswered, &qp->unanswered);
}

void stopped_since(struct uplink *uplink, uint64_t since_ns)
{
    if (!uplink)
        return;
    uplink->seen_consumed = ring_consumed(&uplink->ring);
    uplink->seen_ns = since_ns;
}
