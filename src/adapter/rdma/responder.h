/* A connected queue pair's receive side: every check on a peer's request, and its effect. */
#pragma once

#include <sys/uio.h>

#include "memory/batch.h"
#include "rdma/qp.h"

struct arrival;

/* A refusal leaves its reason in the QP's `refusal`, and changes no state until responder_fail().
 */
enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_NOT_READY, /* no receive is posted; the same bytes may be offered again */
    VERDICT_INVALID,
    VERDICT_ACCESS,
    VERDICT_OPERATION,
    VERDICT_OWNER_GONE, /* the peer hears nothing, as it would a moment later */
};

/*
 * Places bytes of a send or write, or fetches bytes of a read; with no pieces it only checks. Set
 * `last` if they end a send or write, and then call responder_finish(). The immediate and the key
 * to invalidate matter only from then on. A send that starts again at 0 takes the same receive.
 */
enum verdict responder_copy(struct qp *qp, const struct message *message, uint32_t offset,
                            const struct iovec *pieces, unsigned count, bool last);

/* The same, but only queued: responder_note_dma_error() words a failure of the batch. */
enum verdict responder_queue_copy(struct qp *qp, const struct message *message, uint32_t offset,
                                  void *bytes, uint32_t length, bool last, struct dma_batch *batch);
enum verdict responder_note_dma_error(struct qp *qp, const struct message *message, int error);

/* Ends a message of `length` bytes: counts it, and completes its receive. Once for a read too. */
void responder_finish(struct qp *qp, const struct message *message, uint32_t length);

/* Carries out and counts an atomic. */
enum verdict responder_atomic(struct qp *qp, const struct message *message, uint64_t *original);

/* Sets `refusal` for a request that broke a rule of the transport. `message` may be NULL. */
enum verdict responder_refuse(struct qp *qp, const struct message *message,
                              enum ext_fault_reason reason, uint64_t detail0, uint64_t detail1);

/*
 * Acts on `refusal`: fails the receive that it concerns or raises an event, and moves the QP to
 * ERR. On UC a fault of the peer's only drops the message, and the QP goes on.
 */
void responder_fail(struct qp *qp);

/* The same, but leaves the QP's state to the caller. Returns whether the QP has to fail. */
bool responder_report(struct qp *qp);

/* Abandons the messages under way. The next one fills the oldest receive that they took. */
void responder_restart_message(struct qp *qp);

/* Gives the QP a receive to fill, unless it has one. False if none is posted. */
bool responder_take_receive(struct qp *qp);

/* Completes the oldest receive that the QP has taken. */
void responder_end_receive(struct qp *qp, uint16_t code, const struct arrival *arrival);

/* Ends every receive as flushed, and waits for more. For a QP in ERR. */
void responder_flush(struct qp *qp);

/* Forgets every receive with no completion, and starts the QP's own ring from 0. */
void responder_reset(struct qp *qp);
