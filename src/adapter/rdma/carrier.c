/* Chooses each connected queue pair's carrier. The two ends of a connection move together. */
#include "rdma/carrier.h"

#include "rdma/device.h"

static bool stays_here(const struct qp *qp)
{
    return rdma_has_address(qp->rdma, qp->attributes.path.destination_gid);
}

/* The QP of this adapter that is connected back to `qp`, or NULL. */
static struct qp *partner_of(const struct qp *qp)
{
    struct qp *peer = stays_here(qp) ? rdma_find_qp(qp->rdma, qp->attributes.peer_qpn) : NULL;

    return peer && peer->carrier && peer->attributes.peer_qpn == qp->qpn ? peer : NULL;
}

static int open_with(struct qp *qp, struct carrier *carrier)
{
    int error = carrier->open(carrier, qp);

    qp->carrier = error ? NULL : carrier;
    return error;
}

int carrier_open(struct qp *qp)
{
    struct rdma *rdma = qp->rdma;
    const struct qp *partner = partner_of(qp);
    bool on_wire =
        rdma->intercepting || !stays_here(qp) || (partner && partner->carrier == rdma->wire);

    if (!stays_here(qp))
        doorbells_expect_packets(rdma->setup.doorbells, qp->sq.queue.doorbell_page);
    return open_with(qp, on_wire && rdma->wire ? rdma->wire : &local_carrier);
}

void carrier_close(struct qp *qp)
{
    if (qp->carrier)
        qp->carrier->close(qp);
    qp->carrier = NULL;
}

static void move(struct qp *qp, struct carrier *carrier)
{
    if (!qp->carrier || qp->carrier == carrier)
        return;
    carrier_close(qp);
    if (open_with(qp, carrier) < 0) {
        qp_raise(qp, EXT_EVENT_QP_FATAL);
        qp_fail(qp);
    }
    loop_schedule(qp->rdma->setup.loop, &qp->task);
}

void rdma_intercept(struct rdma *rdma, bool on)
{
    size_t cursor = 0;

    rdma->intercepting = on;
    for (struct qp *qp; on && (qp = map_next(&rdma->qps, &cursor));)
        move(qp, rdma->wire);
}

static bool is_idle(const struct qp *qp)
{
    return qp->oldest == qp->fetched && qp->carrier->is_idle(qp);
}

void carrier_run(struct qp *qp)
{
    struct qp *partner =
        qp->carrier == &local_carrier || qp->rdma->intercepting ? NULL : partner_of(qp);

    if (partner && is_idle(qp) && is_idle(partner)) {
        move(partner, &local_carrier);
        move(qp, &local_carrier);
        return;
    }
    qp->carrier->run(qp);
}
