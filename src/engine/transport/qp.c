/* A queue pair's life, its turns to send, and the sorting of its packets between its two halves. */
#include "engine/transport/turn.h"

#include "base/clock.h"

#define NOTIFICATION_GAP (50 * NS_PER_US)

static __attribute__((noinline)) void notify_peer(struct roce_qp *qp)
{
    if (!roce_send(qp, &(struct roce_packet){.operation = ROCE_CONGESTION}))
        return;
    qp->owes_notification = false;
    roce_owner_count(qp, ROCE_EVENT_CNP_SENT);
}

void roce_qp_turn(struct roce_qp *qp)
{
    if (unlikely(qp->owes_notification))
        notify_peer(qp);
    if (roce_qp_owes(qp))
        roce_responder_turn(qp);
    roce_requester_turn(qp);
}

void roce_qp_init(struct roce_qp *qp, enum roce_service service, uint32_t mtu)
{
    *qp = (struct roce_qp){.service = service, .mtu = mtu};
    list_init(&qp->requester.waiting_link);
}

void roce_qp_connect(struct roce_qp *qp, uint32_t peer_qpn, uint32_t psn)
{
    qp->peer_qpn = peer_qpn;
    qp->responder = (struct roce_responder){.running = true, .expected = roce_psn_origin(psn)};
}

void roce_qp_skip_requests(struct roce_qp *qp, uint32_t psn, uint32_t msn)
{
    struct roce_responder *rs = &qp->responder;

    rs->expected += (psn - rs->expected) & ROCE_PSN_MASK;
    rs->msn = msn;
    rs->in_message = rs->nak_sent = false;
    rs->reply = 0;
}

void roce_qp_set_path(struct roce_qp *qp, struct roce_path *path)
{
    struct roce_requester *rq = &qp->requester;

    if (path == qp->path || qp->service != ROCE_RC)
        return;
    roce_path_leave(qp, 0);
    qp->path = path;
    rq->timeout_at = rq->probe_at = rq->timed_at = 0;
    if (rq->running && rq->next > rq->unacked)
        roce_retry_start_timers(qp);
}

void roce_qp_start(struct roce_qp *qp, uint32_t psn)
{
    uint64_t first = roce_psn_origin(psn);

    roce_requester_stop(qp);
    qp->requester = (struct roce_requester){
        .running = true,
        .oldest_psn = first,
        .unacked = first,
        .next = first,
        .unsent = first,
        .index_psn = first,
        .epoch = qp->requester.epoch + 1,
    };
    list_init(&qp->requester.waiting_link);
    roce_owner_schedule(qp);
}

void roce_qp_stop(struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;
    bool owes_ack = rs->running && rs->reply == ROCE_ACK && !rs->unanswered && !rs->refusal;

    if (owes_ack)
        roce_responder_turn(qp);
    roce_requester_stop(qp);
    qp->responder.running = qp->owes_notification = false;
    qp->paced_until = 0;
}

static bool is_response(const struct roce_packet *packet)
{
    return packet->operation == ROCE_READ_RESPONSE || packet->operation == ROCE_ACKNOWLEDGE ||
           packet->operation == ROCE_ATOMIC_ACKNOWLEDGE;
}

/* Returns false, having done nothing, for a segment that has to be taken a packet at a time. */
static bool take_whole(struct roce_qp *qp, const struct roce_packet *segment)
{
    bool running = is_response(segment) ? qp->requester.running : qp->responder.running;

    if (unlikely(!running || segment->service != qp->service)) {
        roce_owner_count(qp, ROCE_EVENT_DROPPED);
        return true;
    }
    return is_response(segment) ? roce_requester_receive(qp, segment)
                                : roce_responder_receive(qp, segment);
}

void roce_qp_receive(struct roce_qp *qp, struct roce_packet *segment)
{
    while (unlikely(!take_whole(qp, segment))) {
        struct roce_packet first = roce_segment_cut(segment, 1);

        take_whole(qp, &first);
    }
}

void roce_qp_receive_packets(struct roce_qp *qp, struct roce_packet *segment)
{
    struct roce_path *path = qp->path;

    if (unlikely(segment->operation == ROCE_CONGESTION)) {
        roce_owner_count(qp, ROCE_EVENT_CNP_RECEIVED);
        if (path) {
            path->notifies = true;
            roce_rate_cut(&path->rate, roce_owner_now(qp), path->least_round_trip,
                          path->round_trip);
        }
        return;
    }
    if (unlikely(segment->ecn == ROCE_ECN_CONGESTED) && qp->responder.running) {
        for (uint32_t i = roce_segment_packets(segment); i; i--)
            roce_owner_count(qp, ROCE_EVENT_MARKED);
        if (!qp->notified_at || roce_owner_now(qp) - qp->notified_at >= NOTIFICATION_GAP) {
            qp->notified_at = roce_owner_now(qp);
            qp->owes_notification = true;
            roce_owner_schedule(qp);
        }
    }
    roce_qp_receive(qp, segment);
}

bool roce_qp_is_idle(const struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;

    return qp->requester.oldest_psn == qp->requester.unsent && !rs->in_message && !rs->unanswered &&
           !rs->reply && !rs->refusal;
}
