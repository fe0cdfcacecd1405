/*
 * A packet costs a program microseconds to send. So where it has lately answered each message at
 * once, the message's ACK waits for the answer, and they go in one datagram. It waits only until a
 * few more polls have been made, or the engine rests. If the program dies first, the firmware sends
 * it.
 */
#pragma once

#include "base/agenda.h"

struct engine;
struct engine_qp;

struct held_ack {
    struct agenda_waiter waiter; /* on the engine's list, until it is released */
    uint32_t msn;                /* of the latest message that was answered or acknowledged */
    uint16_t prompt;             /* answers in a row that came at once */
    uint8_t needed;              /* of those, before an ACK waits */
};

/* Begins the turn of a queue pair that sends by a socket. Returns true if the rest is to wait. */
bool held_ack_turn(struct engine_qp *qp);

/* Its ACK has been sent, or never will be. */
void held_ack_forget(struct engine_qp *qp);
