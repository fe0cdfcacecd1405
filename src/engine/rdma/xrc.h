/*
 * XRC in an engine, which sees only RC connections across its uplink.
 *
 * A send queue pair addresses each request to an SRQ's number, and the adapter makes XRC of that.
 *
 * A receive queue pair is the adapter's, as its requests may go to any program of its domain. Each
 * XRC SRQ has a queue pair of type QP_XRC_SRQ, which gives it its number, engine and CQ. For each
 * receive queue pair that uses it, the engine keeps a responder. The adapter gives a connection's
 * responders turns, one at a time: see adapter/fabric/xrc.c.
 */
#pragma once

#include "engine/rdma/mode.h"

static inline bool qp_is_xrc(const struct engine_qp *qp)
{
    return qp->mode == &xrc_mode;
}

static inline bool qp_serves_xrc_srq(const struct engine_qp *qp)
{
    return qp_is_xrc(qp) && qp->receives != &qp->rq;
}

/* Takes a frame from the uplink, or returns false if no SRQ's responder can. */
bool xrc_take(struct engine *engine, struct arrived_frame *frame);

/* Destroys the responders of an SRQ's queue pair, with no completions. */
void xrc_close(const struct engine_qp *srq);
