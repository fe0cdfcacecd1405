/* One step of a random verbs program, and what can be seen after it. */
#ifndef TESTS_DIFFERENTIAL_STEP_H
#define TESTS_DIFFERENTIAL_STEP_H

#include "fixture/expect.h"

/* The part of each end's memory that requests use. */
#define ARENA 16384

enum action {
    SEND,
    SEND_IMM,
    WRITE,
    WRITE_IMM,
    READ,
    FETCH_ADD,
    COMPARE_SWAP,
    SEND_INV,
    REGISTER,
    MODIFY,
    ATOMIC_WRITE,
    FLUSH,
    RESIZE, /* an SRQ that holds `split` receives, to `length` */
    MULTICAST,
    ACTION_COUNT,
};

enum mistake {
    NONE,
    LOCAL_KEY,
    LOCAL_DOMAIN,
    LOCAL_RANGE,
    REMOTE_KEY,
    REMOTE_DOMAIN,
    REMOTE_RANGE,
    REMOTE_RIGHTS,
    MISALIGNED,
    NO_RECEIVE,
    SHORT_RECEIVE,
    RECEIVE_KEY,
    WRONG_QKEY,
    TOO_MANY_SEGMENTS,
    WRONG_TRANSPORT,
    MISTAKE_COUNT,
};

enum field {
    RESULT,
    SEND_STATUS,
    SEND_OPCODE,
    NEXT_STATUS,
    RECEIVE_STATUS,
    RECEIVE_OPCODE,
    RECEIVE_LENGTH,
    RECEIVE_FLAGS,
    RECEIVE_IMMEDIATE,
    REQUESTER_STATE,
    RESPONDER_STATE,
    REQUESTER_EVENT,
    RESPONDER_EVENT,
    REQUESTER_MEMORY,
    RESPONDER_MEMORY,
    FIELD_COUNT,
};

/* The value of a field when there was no such completion, event or change of memory. */
#define ABSENT (-1)

struct step {
    enum ibv_qp_type type;
    enum action action;
    enum mistake mistake;
    bool through_window;
    uint32_t length;
    uint32_t local_offset;
    uint32_t remote_offset;
    uint32_t split; /* the length of the first of two segments */
    unsigned flags; /* enum ibv_send_flags, or the access flags of REGISTER */
    uint64_t operand;
    enum ibv_qp_state from, to; /* MODIFY */
    int mask;
};

struct observation {
    int64_t fields[FIELD_COUNT];
};

/* Draws the next step for a connection of this type. */
struct step step_draw(struct rng *random, enum ibv_qp_type type);

bool step_is_atomic(const struct step *step);
bool step_is_send(const struct step *step);
bool step_names_remote_memory(const struct step *step);

/* Whether it is one of those that only the ibv_wr_* calls can post. */
bool step_needs_builder(const struct step *step);

/* extras.c: these three, as step_perform() does. */
void extra_place(const struct step *step, int64_t *seen);
void extra_resize(const struct step *step, int64_t *seen);
void extra_multicast(const struct step *step, int64_t *seen);

/* Carries the step out on the current ends, and waits until it has had all its effects. */
struct observation step_perform(const struct step *step);

#endif
