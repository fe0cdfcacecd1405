/* A queue pair's send side: requests in order, their memory, and their ends. */
#pragma once

#include "engine/rdma/queue_pair.h"

/*
 * The request `index` places after the oldest incomplete one, fetched if need be. NULL if fewer are
 * posted, past QP_REQUESTS_MAX, or if the state allows no new one.
 */
struct work_request *send_side_get(struct engine_qp *qp, uint32_t index);

/*
 * Copies from a send's or write's buffers, or to a read's or atomic's. Each copy checks every key,
 * and with no `bytes` does only that. False, with the reason in the request's `fault` and no other
 * effect, if that cannot be done.
 */
bool send_side_copy(struct engine_qp *qp, struct work_request *request, uint32_t offset,
                    void *bytes, uint32_t length);

/* Completes the oldest request and advances `send_psn`. */
void send_side_complete(struct engine_qp *qp);

/*
 * Fails the oldest request, and with it the QP. `fault` needs only its code, reason and details;
 * NULL takes the request's own, from a copy or local operation that failed.
 */
void send_side_fail(struct engine_qp *qp, const struct ext_fault *fault);

/* Ends everything posted as flushed. For a QP in ERR or SQE. */
void send_side_flush(struct engine_qp *qp);

/* Forgets every request with no completion, and starts the rings from 0. */
void send_side_reset(struct engine_qp *qp);
