/*
 * Lets an ACK wait for the program's answer, where the two sides take turns to send.
 *
 * Sent at once, the ACK takes a system call here and a wake-up there, just when the program needs
 * the core to answer. After the answer it is one more segment of the same datagram. Only the ACK of
 * a one-packet message waits, and only after several in a row were answered soon.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct roce_qp;

/* All zeros is a queue pair that has heard nothing. */
struct roce_dialogue {
    uint64_t answer_by; /* 0 unless the latest packet was a message that is still unanswered */
    bool holding;       /* its ACK */
    uint32_t streak;    /* of messages answered in time */
    uint32_t distrust;  /* how much longer than usual the streak must be */
};

/* A message of one packet has been delivered, and its ACK is all that is owed. */
void roce_dialogue_hear(struct roce_qp *qp);

/* Requests are about to be sent. Returns true if a held ACK is now to follow them. */
bool roce_dialogue_answer(struct roce_qp *qp);

/* Something other than an answer has happened. A held ACK goes in the next turn. */
void roce_dialogue_interrupt(struct roce_qp *qp);

/* The queue pair's timer has gone off. */
void roce_dialogue_expire(struct roce_qp *qp);
