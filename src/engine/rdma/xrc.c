/* Keeps the responders that answer for XRC receive queue pairs. */
#include "engine/rdma/xrc.h"

struct xrc_responder {
    struct list link;
    uint64_t key;
    struct engine_qp *qp; /* it has the SRQ's number, and the receive queue pair for its peer */
};

static uint64_t key_of(const struct roce_packet *packet)
{
    return (uint64_t)packet->qpn << 32 | packet->source_qpn;
}

static void destroy(struct engine *engine, struct xrc_responder *responder)
{
    map_remove(&engine->xrc_responders, responder->key);
    list_remove(&responder->link);
    qp_destroy_unlisted(responder->qp);
    free(responder);
}

static struct xrc_responder *create(struct engine_qp *srq, uint64_t key)
{
    const struct qp_spec spec = {srq->qpn,        QP_XRC_SRQ,      srq->pd,
                                 srq->receive_cq, srq->receive_cq, .srq = srq->receives};
    struct engine *engine = srq->engine;
    struct xrc_responder *responder = malloc(sizeof(*responder));
    struct engine_qp *qp = responder ? qp_create_unlisted(engine, &spec) : NULL;

    if (!qp) {
        free(responder);
        return NULL;
    }
    *responder = (struct xrc_responder){.key = key, .qp = qp};
    list_append(&engine->all_xrc_responders, &responder->link);
    if (map_add(&engine->xrc_responders, key, responder) == 0)
        return responder;
    destroy(engine, responder);
    return NULL;
}

static void take_turn(struct engine_qp *srq, struct xrc_responder *responder,
                      const struct roce_packet *turn)
{
    const struct qp_attributes attributes = {
        .peer_qpn = turn->source_qpn,
        .access = turn->rkey,
        .mtu = turn->mtu,
        .receive_psn = turn->psn,
        .responder_reads = MIN(turn->dma_length, ROCE_MAX_READS),
        .rnr_timer = turn->syndrome & ~ROCE_SYNDROME_KIND,
    };

    if (responder && (turn->flags & TURN_FORGETS)) {
        qp_fail(responder->qp); /* which flushes a receive that it was filling */
        destroy(srq->engine, responder);
        responder = NULL;
    }
    if (!responder && (turn->flags & TURN_STARTS))
        responder = create(srq, key_of(turn));
    if (!responder)
        return;
    engine_qp_modify(responder->qp, QP_RTR, &attributes, false);
    if (turn->flags & TURN_STARTS)
        roce_qp_skip_requests(&responder->qp->roce, turn->psn, turn->msn);
}

bool xrc_take(struct engine *engine, struct arrived_frame *frame)
{
    struct roce_packet *packet = &frame->packet;
    struct engine_qp *srq = map_get(&engine->host->qps, packet->qpn);
    struct xrc_responder *responder = map_get(&engine->xrc_responders, key_of(packet));

    if (!srq || srq->engine != engine || !qp_serves_xrc_srq(srq) || srq->state != QP_INIT)
        return false;
    if (packet->operation == FRAME_TURN) {
        take_turn(srq, responder, packet);
        return true;
    }
    if (!responder || !qp_receives(responder->qp) || packet->operation > ROCE_UNKNOWN)
        return false;
    packet->ecn = frame->addresses & ROCE_ECN_MASK;
    connection_take_packets(responder->qp, packet);
    return true;
}

void xrc_close(const struct engine_qp *srq)
{
    struct engine *engine = srq->engine;

    list_for_each_safe (responder, &engine->all_xrc_responders, struct xrc_responder, link) {
        if (responder->qp->qpn == srq->qpn)
            destroy(engine, responder);
    }
}
