/* A connected queue pair's transport, and the link that it runs over. */
#pragma once

#include "engine/rdma/queue_pair.h"

/* Follows a change to the attributes, or to a state from RTR on. */
void connection_follow(struct engine_qp *qp, enum qp_state previous);

/* Sends an ACK that is owed, and ends all work. Harmless for a QP that has no connection. */
void connection_stop(struct engine_qp *qp);

/* Sends what it can. */
void connection_turn(struct engine_qp *qp);

/* Hands a frame to its queue pair, if it comes from that one's peer. */
void connection_take(struct engine *engine, struct link *link, struct arrived_frame *frame);
