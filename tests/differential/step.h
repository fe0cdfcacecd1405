/* One step of a random verbs program, and what can be seen after it. */
#ifndef TESTS_DIFFERENTIAL_STEP_H
#define TESTS_DIFFERENTIAL_STEP_H

#include "fixture/expect.h"

/* The part of each end's memory that requests use. */
#define ARENA 16384

#define ACTIONS(X)                                                                                 \
    X(SEND)                                                                                        \
    X(SEND_IMM)                                                                                    \
    X(WRITE) X(WRITE_IMM) X(READ) X(FETCH_ADD) X(COMPARE_SWAP) X(SEND_INV) X(REGISTER) X(MODIFY)

#define MISTAKES(X)                                                                                \
    X(NONE)                                                                                        \
    X(LOCAL_KEY)                                                                                   \
    X(LOCAL_DOMAIN)                                                                                \
    X(LOCAL_RANGE) X(REMOTE_KEY) X(REMOTE_DOMAIN) X(REMOTE_RANGE) X(REMOTE_RIGHTS) X(MISALIGNED)   \
        X(NO_RECEIVE) X(SHORT_RECEIVE) X(RECEIVE_KEY) X(WRONG_QKEY) X(TOO_MANY_SEGMENTS)           \
            X(WRONG_TRANSPORT)

#define FIELDS(X)                                                                                  \
    X(RESULT)                                                                                      \
    X(SEND_STATUS)                                                                                 \
    X(SEND_OPCODE)                                                                                 \
    X(NEXT_STATUS) X(RECEIVE_STATUS) X(RECEIVE_OPCODE) X(RECEIVE_LENGTH) X(RECEIVE_FLAGS)          \
        X(RECEIVE_IMMEDIATE) X(REQUESTER_STATE) X(RESPONDER_STATE) X(REQUESTER_EVENT)              \
            X(RESPONDER_EVENT) X(REQUESTER_MEMORY) X(RESPONDER_MEMORY)

#define AS_CONSTANT(name) name,
enum action {
    ACTIONS(AS_CONSTANT) ACTION_COUNT
};
enum mistake {
    MISTAKES(AS_CONSTANT) MISTAKE_COUNT
};
enum field {
    FIELDS(AS_CONSTANT) FIELD_COUNT
};

/* The value of a field when there was no such completion or event. */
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

/* Carries the step out on the current ends, and waits until it has had all its effects. */
struct observation step_perform(const struct step *step);

#endif
