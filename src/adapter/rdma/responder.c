/* Checks what a peer asks of a queue pair, and carries it out. */
#include "rdma/responder.h"

#include <errno.h>

#include "rdma/completion_queue.h"
#include "rdma/device.h"
#include "rdma/mode.h"
#include "rdma/sge_list.h"

/* The access that each operation needs of the QP, in verbs' bits, and of the key, in MANA's. */
static const struct {
    uint32_t qp, key;
} access_needed[] = {
    [OPERATION_WRITE] = {QP_ACCESS_WRITE, MANA_ACCESS_REMOTE_WRITE},
    [OPERATION_READ] = {QP_ACCESS_READ, MANA_ACCESS_REMOTE_READ},
    [OPERATION_COMPARE_SWAP] = {QP_ACCESS_ATOMIC, MANA_ACCESS_REMOTE_ATOMIC},
    [OPERATION_FETCH_ADD] = {QP_ACCESS_ATOMIC, MANA_ACCESS_REMOTE_ATOMIC},
};

/* Completes `refusal`, whose reason and subject are set. */
static enum verdict refuse(struct qp *qp, const struct message *message, enum verdict verdict,
                           uint16_t code, bool fails_receive)
{
    qp->refusal.code = code;
    qp->refusal.flags |= EXT_FAULT_RESPONDER;
    qp->refusal.operation = message ? message_wqe_type(message) : EXT_FAULT_NO_OPERATION;
    qp->refusal.psn = message ? message->psn : 0;
    qp->refusal_fails_receive = fails_receive;
    return verdict;
}

static void set_refusal(struct qp *qp, const struct message *message, enum ext_fault_reason reason,
                        uint64_t detail0, uint64_t detail1)
{
    qp->refusal = (struct ext_fault){.reason = reason, .detail = {detail0, detail1}};
    if (message) {
        qp->refusal.key = message->key;
        qp->refusal.address = message->address;
        qp->refusal.length = message->length;
    }
}

enum verdict responder_refuse(struct qp *qp, const struct message *message,
                              enum ext_fault_reason reason, uint64_t detail0, uint64_t detail1)
{
    set_refusal(qp, message, reason, detail0, detail1);
    return refuse(qp, message, VERDICT_INVALID, MANA_ERROR_REQUEST_OPCODE, false);
}

/*
 * Whether refusing a write's bytes from `offset` on fails a receive. Only the last packet carries
 * the immediate, so a write that is refused before that one is like any other.
 */
static bool refusal_uses_receive(const struct qp *qp, const struct message *message,
                                 uint32_t offset)
{
    return qp->type == QP_RC && message->has_immediate &&
           message->length - offset <= qp->attributes.mtu;
}

enum verdict responder_note_dma_error(struct qp *qp, const struct message *message, int error)
{
    bool is_send = message->operation == OPERATION_SEND;

    set_refusal(qp, message, EXT_FAULT_MEMORY, (uint64_t)-error, 0);
    enum verdict verdict =
        is_send ? refuse(qp, message, VERDICT_OPERATION, MANA_ERROR_RECEIVE_RANGE, true)
                : refuse(qp, message, VERDICT_ACCESS, MANA_ERROR_REMOTE_RANGE,
                         refusal_uses_receive(qp, message, 0));

    /* Linux destroys a dead program's QPs before it unpins its memory, so no peer gets a NAK. */
    return error == -ESRCH ? VERDICT_OWNER_GONE : verdict;
}

static void note_heard(struct qp *qp)
{
    if (likely(qp->established))
        return;
    qp->established = true;
    if (qp->state == QP_RTR && qp_is_connected_type(qp))
        qp_raise(qp, EXT_EVENT_ESTABLISHED);
}

/* A request for no bytes names no memory, so its key is not checked. */
static enum verdict check_remote(struct qp *qp, const struct message *message,
                                 const struct mana_sge *range, struct sge_list *list)
{
    uint32_t needed = access_needed[message->operation].qp;

    if (!(qp->attributes.access & needed))
        return responder_refuse(qp, message, EXT_FAULT_QP_ACCESS, qp->attributes.access, needed);
    if (sge_list_check(list, qp, qp->pd, range, range->length,
                       access_needed[message->operation].key, &qp->refusal))
        return VERDICT_ACCEPTED;
    uint16_t code = qp->refusal.reason == EXT_FAULT_KEY_ACCESS  ? MANA_ERROR_REMOTE_RIGHTS
                    : qp->refusal.reason == EXT_FAULT_KEY_RANGE ? MANA_ERROR_REMOTE_RANGE
                                                                : MANA_ERROR_REMOTE_KEY;

    return refuse(qp, message, VERDICT_ACCESS, code, false);
}

bool responder_take_receive(struct qp *qp)
{
    if (!qp->filling && (qp->filling = receive_queue_take(qp->receives)))
        list_append(&qp->taken, &qp->filling->link);
    return qp->filling;
}

void responder_restart_message(struct qp *qp)
{
    qp->filling = list_first(&qp->taken, struct receive, link);
}

static enum verdict not_ready(struct qp *qp)
{
    qp->rdma->counters.extended[EXT_PORT_OUT_OF_BUFFER]++;
    return VERDICT_NOT_READY;
}

/* Checks that the receive being filled can take the bytes before `end`. */
static enum verdict check_receive(struct qp *qp, const struct message *message, uint64_t end,
                                  struct sge_list *list)
{
    const struct receive *receive = qp->filling;

    if (unlikely(receive->malformed)) {
        set_refusal(qp, NULL, EXT_FAULT_WQE, receive->position, 0);
        return refuse(qp, message, VERDICT_OPERATION, MANA_ERROR_RECEIVE_WQE, true);
    }
    if (unlikely(end > receive->capacity)) {
        set_refusal(qp, NULL, EXT_FAULT_RECEIVE_LENGTH, receive->capacity, 0);
        qp->refusal.length = MAX(end, message->length);
        return refuse(qp, message, VERDICT_INVALID, MANA_ERROR_RECEIVE_TOO_SHORT, true);
    }
    if (sge_list_check(list, qp, qp->receives->pd, receive->wqe.sges, end, MANA_ACCESS_LOCAL_WRITE,
                       &qp->refusal))
        return VERDICT_ACCEPTED;
    /* Verbs calls missing rights a protection error too, which MANA's code for them is not. */
    uint16_t code = qp->refusal.reason == EXT_FAULT_KEY_RANGE ? MANA_ERROR_RECEIVE_RANGE
                                                              : MANA_ERROR_RECEIVE_KEY;

    return refuse(qp, message, VERDICT_OPERATION, code, true);
}

static enum verdict queue_send(struct qp *qp, const struct message *message, uint32_t offset,
                               const struct iovec *pieces, unsigned count, bool last,
                               struct dma_batch *batch)
{
    uint32_t length = pieces_length(pieces, count);
    struct sge_list list;

    if (!responder_take_receive(qp))
        return not_ready(qp);
    enum verdict verdict = check_receive(qp, message, (uint64_t)offset + length, &list);

    if (verdict != VERDICT_ACCEPTED)
        return verdict;
    if (last && message->invalidates &&
        !window_to_invalidate(qp, message->immediate, true, &qp->refusal))
        return refuse(qp, message, VERDICT_ACCESS, MANA_ERROR_RECEIVE_RIGHTS, true);
    sge_list_copy(&list, offset, pieces, count, last, batch);
    if (last)
        qp->filling = NULL;
    return VERDICT_ACCEPTED;
}

static enum verdict queue_pieces(struct qp *qp, const struct message *message, uint32_t offset,
                                 const struct iovec *pieces, unsigned count, bool last,
                                 struct dma_batch *batch)
{
    const struct mana_sge range = {message->address, message->key, message->length};
    struct sge_list list;

    note_heard(qp);
    if (message->operation == OPERATION_SEND)
        return queue_send(qp, message, offset, pieces, count, last, batch);
    if (!range_contains(0, message->length, offset, pieces_length(pieces, count)))
        return responder_refuse(qp, message, EXT_FAULT_MESSAGE_LENGTH, message->length, 0);
    enum verdict verdict = check_remote(qp, message, &range, &list);

    if (verdict == VERDICT_ACCESS && refusal_uses_receive(qp, message, offset))
        qp->refusal_fails_receive = responder_take_receive(qp);
    if (verdict != VERDICT_ACCEPTED)
        return verdict;
    if (last && message->has_immediate) {
        if (!responder_take_receive(qp))
            return not_ready(qp);
        qp->filling = NULL;
    }
    sge_list_copy(&list, offset, pieces, count, last, batch);
    return VERDICT_ACCEPTED;
}

enum verdict responder_queue_copy(struct qp *qp, const struct message *message, uint32_t offset,
                                  void *bytes, uint32_t length, bool last, struct dma_batch *batch)
{
    return queue_pieces(qp, message, offset, &(struct iovec){bytes, length}, 1, last, batch);
}

enum verdict responder_copy(struct qp *qp, const struct message *message, uint32_t offset,
                            const struct iovec *pieces, unsigned count, bool last)
{
    struct dma_batch batch;

    dma_batch_start(&batch, message->operation == OPERATION_READ ? DMA_READ : DMA_WRITE);
    enum verdict verdict = queue_pieces(qp, message, offset, pieces, count, last, &batch);

    return dma_batch_finish(&batch) ? responder_note_dma_error(qp, message, batch.error) : verdict;
}

void responder_end_receive(struct qp *qp, uint16_t code, const struct arrival *arrival)
{
    struct receive *receive = container_of(qp->taken.next, struct receive, link);

    list_remove(&receive->link);
    if (receive == qp->filling)
        qp->filling = NULL;
    qp->mode->end_receive(qp, receive, code, arrival);
    receive_free(qp->rdma, receive);
}

void responder_finish(struct qp *qp, const struct message *message, uint32_t length)
{
    if (message->invalidates)
        window_unbind(key_find(qp->rdma, message->immediate));
    qp_count_message(qp, false, message->operation, length);
    if (message->operation == OPERATION_SEND || message->has_immediate)
        responder_end_receive(qp, 0, &(struct arrival){message, length, NULL});
}

static int copy_word(const struct placement *at, enum dma_direction direction, uint64_t *word)
{
    struct dma_batch batch;

    dma_batch_start(&batch, direction);
    dma_batch_add(&batch, at->region, at->offset, word, sizeof(*word), true);
    return dma_batch_finish(&batch);
}

/* Atomic among the adapter's QPs, since one thread serves them all, but not against the CPU. */
enum verdict responder_atomic(struct qp *qp, const struct message *message, uint64_t *original)
{
    const struct mana_sge range = {message->address, message->key, sizeof(*original)};
    struct sge_list list;

    note_heard(qp);
    if (message->address % sizeof(*original))
        return responder_refuse(qp, message, EXT_FAULT_MISALIGNED, 0, 0);
    enum verdict verdict = check_remote(qp, message, &range, &list);

    if (verdict != VERDICT_ACCEPTED)
        return verdict;
    int error = copy_word(&list.placements[0], DMA_READ, original);

    if (!error && (message->operation == OPERATION_FETCH_ADD || *original == message->compare)) {
        uint64_t result =
            message->operand + (message->operation == OPERATION_FETCH_ADD ? *original : 0);

        error = copy_word(&list.placements[0], DMA_WRITE, &result);
    }
    if (error)
        return responder_note_dma_error(qp, message, error);
    qp_count_message(qp, false, message->operation, 0);
    return VERDICT_ACCEPTED;
}

bool responder_report(struct qp *qp)
{
    bool invalid = qp->refusal.code == MANA_ERROR_REQUEST_OPCODE;

    qp_record_fault(qp, &qp->refusal);
    if (qp->refusal_fails_receive) {
        responder_end_receive(qp, qp->refusal.code, NULL);
        return true;
    }
    if (qp->type != QP_RC) {
        responder_restart_message(qp);
        return false;
    }
    qp_raise(qp, invalid ? EXT_EVENT_QP_INVALID_REQUEST : EXT_EVENT_QP_ACCESS_ERROR);
    return true;
}

void responder_fail(struct qp *qp)
{
    if (responder_report(qp))
        qp_fail(qp);
}

void responder_flush(struct qp *qp)
{
    bool own_queue = qp->receives == &qp->rq;
    /* A program that posts as fast as we flush must not hold the loop. */
    uint32_t budget = qp->rq.ring.queue.size / MANA_WQE_UNIT;

    while (!list_is_empty(&qp->taken) || (own_queue && budget-- && responder_take_receive(qp)))
        responder_end_receive(qp, MANA_ERROR_FLUSHED, NULL);
    if (own_queue)
        receive_queue_wait(&qp->rq, &qp->flush_waiter);
}

void responder_reset(struct qp *qp)
{
    list_for_each_safe (receive, &qp->taken, struct receive, link)
        receive_free(qp->rdma, receive);
    list_init(&qp->taken);
    receive_waiter_cancel(&qp->flush_waiter);
    qp->filling = NULL;
    qp->rq.ring.producer = qp->rq.ring.consumer = 0;
    qp->receive_psn = qp->msn = 0;
    qp->established = qp->native.receive_error_posted = false;
}
