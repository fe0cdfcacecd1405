/*
 * Shares out MSI-X vectors. Vector 0 serves the daemon's own EQs. Each from 2 up signals one
 * client's eventfd directly. When those run out, EQs share vector 1 and the daemon relays it.
 */
#pragma once

#include "gdma/queue.h"

#define VECTOR_DAEMON 0u
#define VECTOR_RELAYED 1u

/* How the events of one EQ reach a client. */
struct interrupt {
    struct gdma *gdma;
    uint32_t vector;
    int fd; /* an eventfd, which the client gets a copy of */
    /* Relayed ones only. */
    struct list link;
    const void *ring;
    uint32_t ring_size;
    uint32_t seen;
};

/* Connects the daemon's two vectors. */
int vectors_open(struct gdma *gdma, struct refusal *why);

/* Undoes vectors_open(), also one that failed. */
void vectors_close(struct gdma *gdma);

/* Uses no more than the `count` vectors that the PF allows. */
void vectors_limit(struct gdma *gdma, uint32_t count);

/* Drains an EQ whenever vector 0 fires, until it is closed. `handle` may not wait. */
void vectors_watch_eq(struct gdma_queue *eq, void (*handle)(void *owner, const void *eqe),
                      void *owner);

/* Chooses a vector for a client's EQ, whose ring must stay mapped until interrupt_close(). Waits.
 */
int interrupt_open(struct gdma *gdma, const void *ring, uint32_t ring_size, struct interrupt **out,
                   struct refusal *why);

/* NULL is nothing. */
void interrupt_close(struct interrupt *interrupt);
