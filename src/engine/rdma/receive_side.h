/*
 * A queue pair's receive side: every check on a peer's request, and its effect. A refusal leaves
 * its reason in the QP's `refusal`, and changes no state until receive_side_fail().
 */
#pragma once

#include "engine/rdma/queue_pair.h"

struct arrival;

/*
 * Places bytes of a send or write, or fetches bytes of a read; with no `bytes` it only checks. Set
 * `last` if they end a send or write, and then call receive_side_finish(). The immediate and the
 * key to invalidate matter only from then on. A send that starts again at 0 takes the same receive.
 */
enum roce_verdict receive_side_copy(struct engine_qp *qp, const struct roce_request *message,
                                    uint32_t offset, void *bytes, uint32_t length, bool last);

/* Ends a message of `length` bytes: counts it, and completes its receive. Once for a read too. */
void receive_side_finish(struct engine_qp *qp, const struct roce_request *message, uint32_t length);

/* Carries out and counts an atomic, or an atomic write. */
enum roce_verdict receive_side_atomic(struct engine_qp *qp, const struct roce_request *message,
                                      uint64_t *original);

/* Carries out and counts a peer's flush. A persistent one waits for the disk. */
enum roce_verdict receive_side_flush_range(struct engine_qp *qp,
                                           const struct roce_request *message);

/* Sets `refusal` for a request that broke a rule of the transport. `message` may be NULL. */
enum roce_verdict receive_side_refuse(struct engine_qp *qp, const struct roce_request *message,
                                      enum ext_fault_reason reason, uint64_t detail0,
                                      uint64_t detail1);

/*
 * Acts on `refusal`: fails the receive that it concerns or raises an event, and moves the QP to
 * ERR. On UC a fault of the peer's only drops the message, and the QP goes on.
 */
void receive_side_fail(struct engine_qp *qp);

/* Completes the receive that is being filled. */
void receive_side_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival);

/* Ends every receive as flushed, and waits for more. For a QP in ERR. */
void receive_side_flush(struct engine_qp *qp);

/* Forgets every receive with no completion, and starts the QP's own ring from 0. */
void receive_side_reset(struct engine_qp *qp);
