/* What the transport asks of its owner: work requests, memory, completions, output and a timer. */
#pragma once

#include "engine/transport/packet.h"

struct roce_qp;

/* A send work request, less its local buffers. */
struct roce_request {
    uint8_t operation; /* enum roce_operation, up to ROCE_LOCAL */
    uint8_t flags;     /* ROCE_IMMEDIATE, ROCE_INVALIDATE, ROCE_SOLICITED, ROCE_FENCE */
    uint32_t length;   /* at most 2^31; 8 for an atomic, but 0 for an atomic write or a flush */
    uint32_t immediate;
    uint32_t rkey;
    uint32_t psn; /* for the owner's reports */
    uint64_t address;
    uint64_t operand;
    uint64_t compare; /* or the length of the range of an atomic write or a flush */
};

/* How a work request ended. */
enum roce_status {
    ROCE_SUCCESS,
    ROCE_LOCAL_ERROR, /* gather, scatter or run_local refused it: the owner knows why */
    ROCE_REMOTE_INVALID_REQUEST,
    ROCE_REMOTE_ACCESS_ERROR,
    ROCE_REMOTE_OPERATION_ERROR,
    ROCE_RETRIES_EXCEEDED,
    ROCE_RNR_RETRIES_EXCEEDED,
    ROCE_BAD_RESPONSE,
};

/* The owner's answer to a peer's request. */
enum roce_verdict {
    ROCE_ACCEPTED,
    ROCE_NOT_READY, /* no receive is posted */
    ROCE_REFUSED_INVALID,
    ROCE_REFUSED_ACCESS,
    ROCE_REFUSED_OPERATION,
};

enum roce_violation {
    ROCE_BAD_OPCODE, /* unsupported, or out of place in its message */
    ROCE_BAD_LENGTH,
    ROCE_TOO_MANY_READS,
    ROCE_MISALIGNED,
    ROCE_NO_VIOLATION,
};

/* What the transport meets and deals with by itself. */
enum roce_event {
    ROCE_EVENT_TIMEOUT,
    ROCE_EVENT_PROBE,
    ROCE_EVENT_RETRY,
    ROCE_EVENT_SEQUENCE_NAK_RECEIVED,
    ROCE_EVENT_RNR_NAK_RECEIVED,
    ROCE_EVENT_IMPLICIT_NAK,
    ROCE_EVENT_STALE_RESPONSE,
    ROCE_EVENT_RNR_NAK_SENT,
    ROCE_EVENT_OUT_OF_SEQUENCE,
    ROCE_EVENT_DUPLICATE_REQUEST,
    ROCE_EVENT_DROPPED, /* a packet that its queue pair cannot use and must not answer */
    ROCE_EVENT_MARKED,  /* by a congested switch */
    ROCE_EVENT_CNP_SENT,
    ROCE_EVENT_CNP_RECEIVED,
    ROCE_EVENTS,
};

enum {
    ROCE_MAX_READS = 16,        /* and atomics, in flight on one queue pair in one direction */
    ROCE_SEGMENT_BYTES = 16384, /* the most payload that is sent at once */
};

/*
 * The owner defines the functions below: the engine, or a simulator.
 *
 * Requests are named by `index`, their place among those not yet completed: 0 is the oldest.
 * None of these may call the transport, except that any of them may call roce_qp_stop().
 */

/* A request, which stays until it is completed. NULL if fewer are posted. */
const struct roce_request *roce_owner_request(struct roce_qp *roce, uint32_t index);
/*
 * Copies from a request's buffers, or with no `bytes` only checks them, as for a read. After
 * false it is asked again, and fails once it is the oldest.
 */
bool roce_owner_gather(struct roce_qp *roce, uint32_t index, uint32_t offset, void *bytes,
                       uint32_t length);
/* Copies a read's data, or an atomic's result, to the oldest request's buffers. */
bool roce_owner_scatter(struct roce_qp *roce, uint32_t offset, void *bytes, uint32_t length);
/* Carries out the oldest request, which is a ROCE_LOCAL. */
bool roce_owner_run_local(struct roce_qp *roce);
/* Ends the oldest request. After an error nothing more is sent until roce_qp_start(). */
void roce_owner_complete(struct roce_qp *roce, enum roce_status status);

/*
 * Places a segment at `offset` in the send or write that `head` began, and with its last packet
 * completes the receive that it uses. After ROCE_NOT_READY the same bytes may come again. On UC
 * a message may never end: the next one then takes the same receive.
 */
enum roce_verdict roce_owner_deliver(struct roce_qp *roce, const struct roce_packet *head,
                                     const struct roce_packet *segment, uint32_t offset);
/* Copies bytes of the read that `request` asks for, or with no `bytes` only checks it all. */
enum roce_verdict roce_owner_read(struct roce_qp *roce, const struct roce_packet *request,
                                  uint32_t offset, void *bytes, uint32_t length);
/* Also an atomic write or a flush, which have no `original`. */
enum roce_verdict roce_owner_atomic(struct roce_qp *roce, const struct roce_packet *request,
                                    uint64_t *original);
/* A peer's packet broke a rule of the protocol, and is being refused. */
void roce_owner_violated(struct roce_qp *roce, enum roce_violation violation,
                         const struct roce_packet *packet);
/* The latest refusal takes effect: RC has stopped and will NAK, and UC drops the message. */
void roce_owner_refused(struct roce_qp *roce);

/*
 * Points `payload` at room for a segment. With false there is none, and the queue pair will get
 * a turn when there is.
 */
bool roce_owner_reserve(struct roce_qp *roce, struct roce_packet *segment);
/* Sends the segment that was reserved last. One that is not sent takes no room. */
void roce_owner_transmit(struct roce_qp *roce, const struct roce_packet *segment);
/* Asks for roce_qp_turn(). */
void roce_owner_schedule(struct roce_qp *roce);
/*
 * The ACK timeout has passed. True lets it count. False waits another, for a peer that may be
 * only slow; the owner may call roce_qp_time_out() with `epoch` if it learns otherwise.
 */
bool roce_owner_is_silent(struct roce_qp *roce, uint32_t epoch);
/* The time in nanoseconds, above 0 and never going back. */
uint64_t roce_owner_now(struct roce_qp *roce);
/* Asks for roce_qp_expire() at `deadline`, in place of any earlier such wish. */
void roce_owner_set_timer(struct roce_qp *roce, uint64_t deadline);
void roce_owner_count(struct roce_qp *roce, enum roce_event event);
