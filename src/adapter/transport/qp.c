/* A queue pair's life, its turns to send, and the sorting of its packets between its two halves. */
#include "transport/turn.h"

void roce_port_init(struct roce_port *port, const struct roce_operations *ops)
{
    port->ops = ops;
    port->now = 1;
    port->burst.count = 0;
    port->burst.size = 0;
    list_init(&port->ready);
}

bool roce_port_run(struct roce_port *port)
{
    struct roce_qp *qp = list_first(&port->ready, struct roce_qp, ready_link);

    if (!qp)
        return false;
    list_remove(&qp->ready_link);
    roce_responder_turn(qp);
    roce_turn_flush(qp);
    roce_requester_turn(qp);
    /* Last, since only the last segment of a datagram may be shorter than the others. */
    if (port->burst.count && roce_dialogue_answer(qp))
        roce_responder_turn(qp);
    roce_turn_flush(qp);
    return !list_is_empty(&port->ready);
}

void roce_qp_init(struct roce_qp *qp, struct roce_port *port, enum roce_service service,
                  uint32_t mtu)
{
    *qp = (struct roce_qp){.port = port, .service = service, .mtu = mtu};
    list_init(&qp->ready_link);
    list_init(&qp->requester.waiting_link);
}

void roce_qp_connect(struct roce_qp *qp, struct roce_path *path, uint32_t peer_qpn, uint32_t psn)
{
    qp->path = qp->service == ROCE_RC ? path : NULL;
    qp->peer_qpn = peer_qpn;
    qp->responder = (struct roce_responder){.running = true, .expected = roce_psn_origin(psn)};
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
    };
    list_init(&qp->requester.waiting_link);
    roce_qp_schedule(qp);
}

void roce_qp_stop(struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;
    bool owes_ack = rs->running && rs->reply == ROCE_ACK && !rs->unanswered && !rs->refusal;

    qp->dialogue = (struct roce_dialogue){0};
    if (owes_ack && !qp->port->burst.count) {
        roce_responder_turn(qp);
        roce_turn_flush(qp);
    }
    roce_requester_stop(qp);
    qp->responder.running = false;
    list_remove(&qp->ready_link);
}

void roce_qp_schedule(struct roce_qp *qp)
{
    if (list_is_empty(&qp->ready_link) && (qp->requester.running || qp->responder.running))
        list_append(&qp->port->ready, &qp->ready_link);
}

static bool is_response(const struct roce_packet *packet)
{
    return packet->operation == ROCE_READ_RESPONSE || packet->operation == ROCE_ACKNOWLEDGE ||
           packet->operation == ROCE_ATOMIC_ACKNOWLEDGE;
}

static void take_in_order(struct roce_qp *qp, const struct roce_packet *packets, unsigned count)
{
    for (unsigned at = 0; at < count;) {
        const struct roce_packet *packet = &packets[at];
        bool running = is_response(packet) ? qp->requester.running : qp->responder.running;

        if (!running || packet->service != qp->service) {
            roce_count(qp, ROCE_EVENT_DROPPED);
            at++;
        } else if (is_response(packet)) {
            at += roce_requester_receive(qp, packet, count - at);
        } else {
            at += roce_responder_receive(qp, packet, count - at);
        }
    }
}

/* Whether these are requests, and then a plain ACK. */
static bool ack_follows_requests(const struct roce_packet *packets, unsigned count)
{
    if (count < 2 || packets[count - 1].operation != ROCE_ACKNOWLEDGE ||
        (packets[count - 1].syndrome & ROCE_SYNDROME_KIND) != ROCE_KIND_ACK)
        return false;
    for (unsigned i = 0; i < count - 1; i++) {
        if (is_response(&packets[i]))
            return false;
    }
    return true;
}

void roce_qp_receive(struct roce_qp *qp, const struct roce_packet *packets, unsigned count)
{
    /* So that a program sees its send complete before it sees the answer, as it does locally. */
    if (ack_follows_requests(packets, count))
        take_in_order(qp, &packets[--count], 1);
    take_in_order(qp, packets, count);
}

bool roce_qp_is_idle(const struct roce_qp *qp)
{
    const struct roce_responder *rs = &qp->responder;

    return qp->requester.oldest_psn == qp->requester.unsent && !rs->in_message && !rs->unanswered &&
           !rs->reply && !rs->refusal;
}

void roce_qp_expire(struct roce_qp *qp)
{
    qp->timer = 0;
    roce_dialogue_expire(qp);
    if (qp->requester.running)
        roce_requester_expire(qp);
}
