/*
 * Puts refused posts on record. A post must not wait for the daemon, and programs fill their queues
 * on purpose, so the watching thread tells it, and only of the first of each kind on a context.
 */
#pragma once

#include "queue/qp.h"

/* Each takes the positive errno for the request `wr`, and returns it. No lock may be held. */
int refuse_send(struct qp *qp, const struct ibv_send_wr *wr, int error);
int refuse_receive(struct work_queue *queue, const struct ibv_recv_wr *wr, int error);

/* The same for ibv_wr_complete(). */
int refuse_batch(struct qp *qp, int error);
