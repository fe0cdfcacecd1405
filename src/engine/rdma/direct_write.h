/*
 * A shortcut for small writes to a program that spins on its own memory, where waking its progress
 * thread costs more than a system call. The target offers a peer of its own user the page that the
 * peer keeps writing to. The peer then stores there itself, and its frame only tells of that.
 */
#pragma once

#include "base/agenda.h"
#include "base/lock.h"
#include "engine/transport/packet.h"

struct engine;
struct engine_host;
struct engine_qp;
struct lease;

/* An engine has one offer at most. */
struct direct_write {
    struct direct_target {
        uint32_t qpn, key;
        uint64_t address;
    } latest, repeated; /* of the small writes that have come since the last rest, and before */
    uint32_t repeats;
    struct engine_qp *offered; /* or NULL */
    uint32_t key;
    struct link *link; /* held while it is */
    void *anchor;
    /* A thread that unmaps the page closes the offer too, and cannot wait for the engine. */
    struct lock closing;
    bool open;                         /* under that */
    struct ring_offer *shared;         /* in a mapping of our own, which outlasts the link's */
    const struct lease *_Atomic lease; /* of the page, or NULL */

    uint64_t stored_ns; /* when this engine last used a peer's */
    struct agenda_timer reminder;
};

/* Tries to store a segment that is about to be sent, and marks it ROCE_PLACED if it has. */
void direct_write_try(struct engine_qp *qp, struct roce_packet *segment);

/* Ends the engine's offer. After that no byte lands by it. */
void direct_write_withdraw(struct engine *engine);

/* The same for every engine, as a key is about to change. */
void direct_write_withdraw_key(struct engine_host *host, uint32_t key);
