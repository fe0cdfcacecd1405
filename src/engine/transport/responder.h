/* The receiving half of a queue pair. Its calls are for the transport's own files. */
#pragma once

#include "engine/transport/work.h"

/* A read or atomic, kept so that it can be answered again. */
struct roce_answer {
    uint64_t psn;
    uint64_t end;   /* the PSN after its last response; 0 in a slot never used */
    uint64_t start; /* of the responses being sent, which a retry moves */
    uint64_t next;  /* to send; `end` once all have gone */
    uint64_t value; /* a read's address, or what an atomic found */
    uint32_t rkey;
    uint32_t length;
    uint32_t msn;
    uint8_t operation;
    bool repeated;
};

struct roce_responder {
    bool running;
    bool nak_sent; /* for `expected` */
    uint8_t reply; /* the syndrome to send after the answers, or 0 */
    uint32_t msn;
    uint64_t expected;
    uint64_t last_stray; /* the latest request that came ahead of `expected` */

    bool in_message;
    struct roce_packet head;
    uint32_t offset;

    /* A refusal waits for the answers before it, and meanwhile no request is taken. */
    enum roce_verdict refusal;
    uint64_t refused_psn;

    struct roce_answer answers[ROCE_MAX_READS];
    unsigned oldest_answer; /* the slot to use next */
    unsigned unanswered;    /* slots with responses to send */
};

/* responder.c: false, with nothing done, for a segment that cannot be taken whole. */
bool roce_responder_receive(struct roce_qp *qp, const struct roce_packet *segment);
/* Ends an RC connection with a NAK for `psn`. */
void roce_responder_refuse(struct roce_qp *qp, uint64_t psn, enum roce_verdict verdict);
/* The same, for the packet at `expected`, which is invalid. */
void roce_responder_reject(struct roce_qp *qp, enum roce_violation violation,
                           const struct roce_packet *packet);

/* answers.c */
/* Carries out the read or atomic at `expected`. */
void roce_answer_accept(struct roce_qp *qp, const struct roce_packet *packet);
/* Answers a duplicate from what was kept. */
void roce_answer_repeat(struct roce_qp *qp, const struct roce_packet *packet, uint64_t psn);
void roce_responder_turn(struct roce_qp *qp);
