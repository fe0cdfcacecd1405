/* A queue pair's send side, as carriers use it: requests in order, their memory, and their ends. */
#pragma once

#include <sys/uio.h>

#include "memory/batch.h"
#include "rdma/qp.h"

/*
 * The request `index` places after the oldest incomplete one, fetched if need be. NULL if fewer are
 * posted, past QP_REQUESTS_MAX, or if the state allows no new one.
 */
struct request *requester_get(struct qp *qp, uint32_t index);

/*
 * Copies from a send's or write's buffers, or to a read's or atomic's. The first copy checks every
 * key. False, with the reason in the request's `fault` and no other effect, if that cannot be done.
 */
bool requester_copy(struct qp *qp, struct request *request, uint32_t offset,
                    const struct iovec *pieces, unsigned count);

/* Checks the request's local keys as a copy would. Do it before a read or atomic leaves. */
bool requester_check(struct qp *qp, struct request *request);

/* The same as a copy, but only queued: requester_note_dma_error() words a failure of the batch. */
bool requester_queue_copy(struct qp *qp, struct request *request, uint32_t offset, void *bytes,
                          uint32_t length, struct dma_batch *batch);
void requester_note_dma_error(struct request *request, int error);

/* Carries out the oldest request, whose operation is local. False as for a copy. */
bool requester_run_local(struct qp *qp);

/* Completes the oldest request and advances `send_psn`. */
void requester_complete(struct qp *qp);

/*
 * Fails the oldest request, and with it the QP. `fault` needs only its code, reason and details;
 * NULL takes the request's own, from a copy or local operation that failed.
 */
void requester_fail(struct qp *qp, const struct ext_fault *fault);

/* Ends everything posted as flushed. For a QP in ERR or SQE. */
void requester_flush(struct qp *qp);

/* Forgets every request with no completion, and starts the rings from 0. */
void requester_reset(struct qp *qp);
