/* UD and GSI queue pairs, which have no connection and need no transport. */
#pragma once

#include "engine/rdma/queue_pair.h"

/* Sends some of the QP's requests, and schedules it again if more remain. */
void datagram_turn(struct engine_qp *qp);

/* Checks a datagram, and completes a receive, or drops and counts it. */
void datagram_take(struct engine *engine, const struct link *link, struct arrived_frame *frame);
