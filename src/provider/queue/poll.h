/* The calls that turn CQEs into work completions, and what their two decoders share. */
#pragma once

#include "queue/cq.h"
#include "queue/qp.h"

/* The context's operations. An entry that cannot be is dropped, and an extended poll gives -EIO. */
int native_poll(struct ibv_cq *base, int room, struct ibv_wc *wc);
int native_arm(struct ibv_cq *base, int solicited_only);
int extended_poll(struct ibv_cq *base, int room, struct ibv_wc *wc);
int extended_arm(struct ibv_cq *base, int solicited_only);

/* Asks for a CQE when the first packet of a queue pair that enters RTS is acknowledged. */
void native_start_sending(struct qp *qp, uint32_t psn);

/* Removes a queue pair's unpolled entries, once the device adds no more. The CQ is locked. */
void poll_discard(struct cq *cq, const struct qp *qp);

/*
 * Reports an entry that cannot be, and returns what the poll should. After a device's death such
 * entries are expected, because their requests may have been flushed first.
 */
int poll_reject(struct cq *cq, const void *entry, const char *why);

/*
 * For a ring whose next entry is lost. Raises the CQ's error event, once, and returns -EOVERFLOW.
 * After a device's death it gives the flushed requests instead.
 */
int poll_overflowed(struct cq *cq, int room, struct ibv_wc *wc);

/* The status of a request with this opcode that ended with the vendor's `code`. */
enum ibv_wc_status status_of(uint32_t code, enum ibv_wc_opcode opcode);

/* Sets the function pointers of ibv_start_poll() and its kin. */
void iterator_install(struct ibv_cq_ex *base);

/* Has the watching thread put a native queue pair in the error state. The context is locked. */
void poll_queue_failure(struct context *context, struct qp *qp);

/* Software flushes what the device will not: in MANA's error state, and after a device dies. */

/* From now on an open queue's requests are flushed, after the entries that its CQ holds. */
void flush_start(struct work_queue *queue);

/*
 * For a locked context whose device has gone: flushes each queue that takes requests. An SRQ is
 * closed, and what it holds goes to whichever of its users' CQs is polled.
 */
void flush_context(struct context *context);

/* Tells the CQ of a flushing queue that it has more. */
void flush_schedule(struct work_queue *queue);

/* Takes the queue off its CQ's list. */
void flush_stop(struct work_queue *queue);

static inline bool flush_is_due(const struct cq *cq)
{
    return atomic_load_explicit(&cq->flush_due, memory_order_relaxed);
}

/* Gives up to `room` flushed completions, and their count. The CQ is locked and its ring empty. */
int flush_poll(struct cq *cq, int room, struct ibv_wc *wc);

/* Polls a locked CQ, and unlocks it. */
typedef int entry_taker(struct cq *cq, int room, struct ibv_wc *wc);

/* The rarer ends of poll_with(). */
int poll_contended(struct cq *cq, int room, struct ibv_wc *wc, entry_taker *take);
int poll_engine(struct cq *cq, int room, struct ibv_wc *wc, entry_taker *take);

/* Unlocks a CQ that has been armed, so the program may sleep now. Returns 0. */
int poll_finish_arming(struct cq *cq);

/* Every call here is a tail call, so that a poll that finds nothing saves no registers. */
static inline int poll_with(struct cq *cq, int room, struct ibv_wc *wc, entry_taker *take)
{
    if (unlikely(!lock_try(&cq->lock)))
        return poll_contended(cq, room, wc, take);
    if (entry_state(&cq->ring, cq->ring.next, CQE) != ENTRY_EMPTY || unlikely(flush_is_due(cq)))
        return take(cq, room, wc);

    lock_release(&cq->lock);
    return cq->hosted ? poll_engine(cq, room, wc, take) : 0;
}

static inline void complete_request(struct ibv_wc *wc, const struct qp *qp,
                                    const struct queue_request *request, uint32_t code,
                                    uint32_t length)
{
    *wc = (struct ibv_wc){
        .wr_id = request->wr_id,
        .opcode = request->opcode,
        .vendor_err = code,
        .byte_len = length,
        .qp_num = qp->base.qp_num,
    };
    if (unlikely(code))
        wc->status = status_of(code, request->opcode);
}
