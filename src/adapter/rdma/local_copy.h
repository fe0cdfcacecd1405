/* Moves a batch of one queue pair's requests to or from its peer on the same adapter. */
#pragma once

#include "rdma/responder.h"

/* Why the oldest request, once those before it are complete, can go no further. */
struct local_outcome {
    bool requester_failed; /* the reason is in the request */
    enum verdict verdict;  /* the peer's */
};

/*
 * Copies a bounded number of bytes, and completes what that ends. The oldest request is a
 * send, write, read or atomic; `*offset` of its bytes have gone already, and it is kept up to date.
 */
struct local_outcome local_copy(struct qp *qp, struct qp *peer, uint32_t *offset);
