/* Checks what a peer asks of a queue pair, and carries it out. */
#include "engine/rdma/receive_side.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/rdma/keys.h"
#include "engine/rdma/mode.h"

/* The access that each operation needs of the QP, in verbs' bits, and of the key, in MANA's. */
static const struct {
    uint32_t qp, key;
} access_needed[] = {
    [ROCE_WRITE] = {QP_ACCESS_WRITE, MANA_ACCESS_REMOTE_WRITE},
    [ROCE_READ] = {QP_ACCESS_READ, MANA_ACCESS_REMOTE_READ},
    [ROCE_COMPARE_SWAP] = {QP_ACCESS_ATOMIC, MANA_ACCESS_REMOTE_ATOMIC},
    [ROCE_FETCH_ADD] = {QP_ACCESS_ATOMIC, MANA_ACCESS_REMOTE_ATOMIC},
    [ROCE_ATOMIC_WRITE] = {QP_ACCESS_WRITE, MANA_ACCESS_REMOTE_WRITE},
};

/* Completes `refusal`, whose reason and subject are set. */
static enum roce_verdict refuse(struct engine_qp *qp, const struct roce_request *message,
                                enum roce_verdict verdict, uint16_t code, bool fails_receive)
{
    qp->refusal.code = code;
    qp->refusal.flags |= EXT_FAULT_RESPONDER;
    qp->refusal.operation = message ? message_wqe_type(message) : EXT_FAULT_NO_OPERATION;
    qp->refusal.psn = message ? message->psn : 0;
    qp->refusal_fails_receive = fails_receive;
    return verdict;
}

static void set_refusal(struct engine_qp *qp, const struct roce_request *message,
                        enum ext_fault_reason reason, uint64_t detail0, uint64_t detail1)
{
    qp->refusal = (struct ext_fault){.reason = reason, .detail = {detail0, detail1}};
    if (message) {
        qp->refusal.key = message->rkey;
        qp->refusal.address = message->address;
        qp->refusal.length = message->length;
    }
}

enum roce_verdict receive_side_refuse(struct engine_qp *qp, const struct roce_request *message,
                                      enum ext_fault_reason reason, uint64_t detail0,
                                      uint64_t detail1)
{
    set_refusal(qp, message, reason, detail0, detail1);
    return refuse(qp, message, ROCE_REFUSED_INVALID, MANA_ERROR_REQUEST_OPCODE, false);
}

static void note_heard(struct engine_qp *qp)
{
    if (likely(qp->established))
        return;
    qp->established = true;
    if (qp->state == QP_RTR && qp_is_connected_type(qp))
        qp_raise(qp, EXT_EVENT_ESTABLISHED);
}

/* Fetches a receive, unless one is being filled. False if there is none. */
static bool take_receive(struct engine_qp *qp)
{
    struct receive_queue *queue = qp->receives;
    struct engine_wq *ring = &queue->ring;
    struct receive *receive = &qp->receive;

    if (qp->filling || engine_wq_is_empty(ring))
        return qp->filling;
    receive->position = ring->consumer;
    *qp_receive_wqe(qp) = (struct ext_receive_wqe){0};
    receive->malformed = engine_wq_fetch(qp->engine, ring, qp->receive_wqe);
    uint32_t count = MANA_GET(MANA_WQE_SGE_COUNT, qp_receive_wqe(qp)->header[1]);

    receive->capacity = 0;
    for (uint32_t i = 0; i < count && !receive->malformed; i++)
        receive->capacity += qp_receive_sges(qp)[i].length;
    if (unlikely(queue->limit) && (ring->producer - ring->consumer) / ring->stride < queue->limit) {
        queue->limit = 0;
        engine_raise(qp->engine, EXT_EVENT_SRQ_LIMIT, ring->queue.id);
    }
    return qp->filling = true;
}

static enum roce_verdict not_ready(struct engine_qp *qp)
{
    qp->engine->counters->extended[EXT_PORT_OUT_OF_BUFFER]++;
    return ROCE_NOT_READY;
}

/*
 * Refuses an access whose reason is in `refusal`. Only a write's last packet carries its immediate,
 * so one that is refused before that packet takes no receive.
 */
static enum roce_verdict refuse_access(struct engine_qp *qp, const struct roce_request *message,
                                       uint32_t offset)
{
    uint16_t reason = qp->refusal.reason;
    uint16_t code = reason == EXT_FAULT_KEY_ACCESS ? MANA_ERROR_REMOTE_RIGHTS
                    : reason == EXT_FAULT_KEY_RANGE || reason == EXT_FAULT_MEMORY
                        ? MANA_ERROR_REMOTE_RANGE
                        : MANA_ERROR_REMOTE_KEY;
    bool uses_receive = qp->type == QP_RC && (message->flags & ROCE_IMMEDIATE) &&
                        message->length - offset <= qp->attributes.mtu;

    return refuse(qp, message, ROCE_REFUSED_ACCESS, code, uses_receive && take_receive(qp));
}

static enum roce_verdict check_operation(struct engine_qp *qp, const struct roce_request *message)
{
    uint32_t needed = access_needed[message->operation].qp;

    if (likely(qp->attributes.access & needed))
        return ROCE_ACCEPTED;
    return receive_side_refuse(qp, message, EXT_FAULT_QP_ACCESS, qp->attributes.access, needed);
}

static enum roce_verdict fill_receive(struct engine_qp *qp, const struct roce_request *message,
                                      struct sge_access *access)
{
    if (unlikely(!take_receive(qp)))
        return not_ready(qp);
    const struct receive *receive = &qp->receive;

    access->sges = qp_receive_sges(qp);
    access->pd = qp->receives->pd;
    access->needed = MANA_ACCESS_LOCAL_WRITE;
    access->checked = (uint64_t)access->offset + access->length;
    if (unlikely(receive->malformed)) {
        set_refusal(qp, NULL, EXT_FAULT_WQE, receive->position, 0);
        return refuse(qp, message, ROCE_REFUSED_OPERATION, MANA_ERROR_RECEIVE_WQE, true);
    }
    if (unlikely(MAX(access->checked, message->length) > receive->capacity)) {
        set_refusal(qp, NULL, EXT_FAULT_RECEIVE_LENGTH, receive->capacity, 0);
        qp->refusal.length = MAX(access->checked, message->length);
        return refuse(qp, message, ROCE_REFUSED_INVALID, MANA_ERROR_RECEIVE_TOO_SHORT, true);
    }
    if (unlikely(access->ends_message && (message->flags & ROCE_INVALIDATE)) &&
        !window_may_invalidate(qp, message->immediate, true, &qp->refusal))
        return refuse(qp, message, ROCE_REFUSED_ACCESS, MANA_ERROR_RECEIVE_RIGHTS, true);
    if (likely(key_copy(qp, access, &qp->refusal)))
        return ROCE_ACCEPTED;
    /* Verbs calls missing rights a protection error too, which MANA's code for them is not. */
    bool range =
        qp->refusal.reason == EXT_FAULT_KEY_RANGE || qp->refusal.reason == EXT_FAULT_MEMORY;

    return refuse(qp, message, ROCE_REFUSED_OPERATION,
                  range ? MANA_ERROR_RECEIVE_RANGE : MANA_ERROR_RECEIVE_KEY, true);
}

enum roce_verdict receive_side_copy(struct engine_qp *qp, const struct roce_request *message,
                                    uint32_t offset, void *bytes, uint32_t length, bool last)
{
    const struct mana_sge range = {message->address, message->rkey, message->length};
    struct sge_access access = {
        .offset = offset, .bytes = bytes, .length = length, .ends_message = last};

    note_heard(qp);
    if (message->operation == ROCE_SEND)
        return fill_receive(qp, message, &access);
    enum roce_verdict verdict = check_operation(qp, message);

    if (unlikely(verdict != ROCE_ACCEPTED))
        return verdict;
    /* A request for no bytes names no memory, so its key is not checked. */
    bool lacks_receive = last && (message->flags & ROCE_IMMEDIATE) && !take_receive(qp);

    access.sges = &range;
    access.pd = qp->pd;
    access.needed = access_needed[message->operation].key;
    access.checked = range.length;
    if (unlikely(lacks_receive))
        access.length = 0;
    if (unlikely(!key_copy(qp, &access, &qp->refusal)))
        return refuse_access(qp, message, offset);
    return unlikely(lacks_receive) ? not_ready(qp) : ROCE_ACCEPTED;
}

void receive_side_end_receive(struct engine_qp *qp, uint16_t code, const struct arrival *arrival)
{
    qp->mode->end_receive(qp, code, arrival);
    qp->filling = false;
}

void receive_side_finish(struct engine_qp *qp, const struct roce_request *message, uint32_t length)
{
    if (unlikely(message->flags & ROCE_INVALIDATE))
        window_unbind(key_find(qp->engine->host, message->immediate));
    qp_count_message(qp, false, message->operation, length);
    if (message->operation == ROCE_SEND || (message->flags & ROCE_IMMEDIATE))
        receive_side_end_receive(qp, 0, &(struct arrival){message, length, NULL});
}

static bool update_word(const struct engine_key *key, const struct roce_request *message,
                        uint64_t *original)
{
    const struct memory *memory = &key->spec.memory;
    uint64_t offset = key_offset(key, message->address), expected = message->compare;
    const uint64_t *compare = message->operation == ROCE_FETCH_ADD ? NULL : &expected;

    /* An atomic write is a swap that goes on until it has found what it expected. */
    while (memory_update(memory, offset, message->operand, compare, original)) {
        if (message->operation != ROCE_ATOMIC_WRITE || *original == expected)
            return true;
        expected = *original;
    }
    return false;
}

enum roce_verdict receive_side_atomic(struct engine_qp *qp, const struct roce_request *message,
                                      uint64_t *original)
{
    const struct mana_sge range = {message->address, message->rkey, sizeof(*original)};

    note_heard(qp);
    enum roce_verdict verdict = check_operation(qp, message);

    if (verdict != ROCE_ACCEPTED)
        return verdict;
    const struct engine_key *key =
        key_check(qp, qp->pd, &range, access_needed[message->operation].key, &qp->refusal);

    if (!key)
        return refuse_access(qp, message, 0);
    if (!update_word(key, message, original)) {
        set_refusal(qp, message, EXT_FAULT_MEMORY,
                    memory_failure(&key->spec.memory, key_offset(key, range.address), range.length),
                    0);
        return refuse_access(qp, message, 0);
    }
    qp_count_message(qp, false, message->operation, 0);
    return ROCE_ACCEPTED;
}

/* Returns 0 once the pages are in their file, or an errno. */
static int write_back(const struct memory *memory, uint64_t offset, uint64_t length)
{
    uint8_t byte;

    if (memory->locate || !memory_copy(memory, offset, &byte, 1, MEMORY_READ) ||
        !memory_copy(memory, offset + length - 1, &byte, 1, MEMORY_READ))
        return EFAULT;
    uint8_t *first = memory_pointer(memory, offset, length);
    size_t before = (uintptr_t)first % (size_t)getpagesize();

    return msync(first - before, before + length, MS_SYNC) ? errno : 0;
}

enum roce_verdict receive_side_flush_range(struct engine_qp *qp, const struct roce_request *message)
{
    uint32_t needed = (message->operand & EXT_FLUSH_GLOBAL ? EXT_ACCESS_FLUSH_GLOBAL : 0) |
                      (message->operand & EXT_FLUSH_PERSISTENT ? EXT_ACCESS_FLUSH_PERSISTENT : 0);
    const struct engine_key *key = key_find(qp->engine->host, message->rkey);
    bool whole = key && (message->operand & EXT_FLUSH_WHOLE_REGION);
    const struct mana_sge range = {whole ? key->spec.address : message->address, message->rkey,
                                   whole ? 0 : message->length};

    note_heard(qp);
    if (!needed)
        return receive_side_refuse(qp, message, EXT_FAULT_BAD_PACKET, ROCE_OPCODE_FLUSH,
                                   message->psn);
    if (needed & ~qp->attributes.access)
        return receive_side_refuse(qp, message, EXT_FAULT_QP_ACCESS, qp->attributes.access, needed);
    for (uint32_t right = EXT_ACCESS_FLUSH_GLOBAL; right & EXT_ACCESS_FLUSH; right <<= 1) {
        if ((needed & right) && !(key = key_check(qp, qp->pd, &range, right, &qp->refusal)))
            return refuse_access(qp, message, 0);
    }
    /* The writes before it were this processor's own stores. */
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t length = whole ? key->spec.length : range.length;
    int error = length && (needed & EXT_ACCESS_FLUSH_PERSISTENT)
                    ? write_back(&key->spec.memory, key_offset(key, range.address), length)
                    : 0;

    if (error) {
        set_refusal(qp, message, EXT_FAULT_FLUSH, error, 0);
        return refuse(qp, message, ROCE_REFUSED_OPERATION, MANA_ERROR_REMOTE_RANGE, false);
    }
    qp_count_message(qp, false, ROCE_FLUSH, 0);
    return ROCE_ACCEPTED;
}

void receive_side_fail(struct engine_qp *qp)
{
    bool invalid = qp->refusal.code == MANA_ERROR_REQUEST_OPCODE;

    qp_record_fault(qp, &qp->refusal);
    if (qp->refusal_fails_receive)
        receive_side_end_receive(qp, qp->refusal.code, NULL);
    else if (qp->type == QP_RC)
        qp_raise(qp, invalid ? EXT_EVENT_QP_INVALID_REQUEST : EXT_EVENT_QP_ACCESS_ERROR);
    else
        return;
    qp_fail(qp);
}

void receive_side_flush(struct engine_qp *qp)
{
    bool own_queue = qp->receives == &qp->rq;

    while (qp->filling || (own_queue && take_receive(qp)))
        receive_side_end_receive(qp, MANA_ERROR_FLUSHED, NULL);
    if (own_queue)
        agenda_wait(&qp->rq.waiters, &qp->receive_waiter);
}

void receive_side_reset(struct engine_qp *qp)
{
    qp->filling = false;
    qp->rq.ring.producer = qp->rq.ring.consumer = 0;
    qp->established = qp->native.receive_error_posted = false;
}
