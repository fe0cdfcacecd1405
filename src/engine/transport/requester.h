/* The sending half of a queue pair. Its calls are for the transport's own files. */
#pragma once

#include "base/list.h"
#include "engine/transport/work.h"

enum roce_pace {
    ROCE_FLOWING,
    ROCE_PROBING, /* sends the first unacknowledged packet alone, and waits for an answer */
    ROCE_HELD,    /* waits out an RNR NAK */
};

/* One atomic or read request as sent: the PSNs of its responses. A long read is several. */
struct roce_fetch {
    uint64_t psn;
    uint64_t end;
};

/*
 * Sequence numbers are 64 bits wide and never wrap; a packet carries the low 24.
 * oldest_psn <= unacked <= next <= unsent.
 */
struct roce_requester {
    bool running;
    bool recovering; /* has gone back, and made no progress since */
    enum roce_pace pace;

    uint64_t oldest_psn; /* the first of the oldest request */
    uint64_t unacked;
    uint64_t next;   /* to send */
    uint64_t unsent; /* the first that has never been sent */
    uint32_t index;  /* of the request that holds `next` */
    uint64_t index_psn;
    uint64_t asked;       /* after the latest packet that asked for an ACK, on a path */
    uint64_t retry_psn;   /* where the oldest read was last asked for from */
    uint64_t last_stray;  /* the latest response that came ahead of a missing one */
    uint64_t probe_end;   /* the PSN after the latest probe, or 0 */
    uint64_t probed_from; /* where `next` was before the probes */

    struct roce_fetch fetches[ROCE_MAX_READS]; /* a ring of those that lack responses */
    uint8_t oldest_fetch;
    uint8_t fetch_count;
    bool empty_access; /* the latest read or write that was started has no bytes */
    bool keyless;      /* the latest retry of an empty read had key 0 */

    struct {
        uint8_t opcode, syndrome;
        bool last;
        uint32_t length;
    } last_response;       /* to explain a failure */
    bool progressed;       /* ever */
    uint64_t peer_expects; /* by its latest acknowledgement or NAK before any progress, or 0 */

    /* All since the last progress. */
    uint8_t retries;
    uint8_t rnr_retries;
    uint8_t repeats;
    uint8_t probes;

    uint64_t timeout_at; /* each of these is 0 when not set */
    uint64_t probe_at;
    uint64_t resume_at;
    uint64_t timed_at; /* when `timed_psn` was sent, to measure the round trip */
    uint64_t timed_psn;
    uint32_t epoch;         /* counts progress and going back */
    uint32_t timeout_epoch; /* when `timeout_at` was set */

    uint32_t share; /* of the path's packets in flight */
    struct list waiting_link;
};

static inline struct roce_fetch *roce_nth_fetch(struct roce_requester *rq, unsigned n)
{
    return &rq->fetches[(rq->oldest_fetch + n) % ROCE_MAX_READS];
}

/* requester.c */
void roce_requester_turn(struct roce_qp *qp);
void roce_requester_stop(struct roce_qp *qp);
/* Completes the oldest request, whose packets are all acknowledged. */
void roce_requester_retire(struct roce_qp *qp, const struct roce_request *request);
/* Moves the cursor on to `psn`, over packets that were sent before. */
void roce_requester_skip(struct roce_qp *qp, uint64_t psn);
void roce_requester_fail(struct roce_qp *qp, enum roce_status status);

/* responses.c: false, with nothing done, for a segment that cannot be taken whole. */
bool roce_requester_receive(struct roce_qp *qp, const struct roce_packet *segment);

/* retry.c */
void roce_retry_start_timers(struct roce_qp *qp);
/* `unacked` has moved. */
void roce_retry_progress(struct roce_qp *qp);
/* The peer has shown that the packet at `unacked`, or its response, was lost. */
void roce_retry_lost(struct roce_qp *qp);
void roce_retry_not_ready(struct roce_qp *qp, const struct roce_packet *nak);
