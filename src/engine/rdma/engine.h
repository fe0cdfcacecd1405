/*
 * The data path of a MANA, as a library: it reads work entries, moves their bytes to and from its
 * peers, and writes completions. It has no thread, lock or descriptor. Its host runs it, one thread
 * at a time, and gives it the objects that the firmware has made: see objects.h.
 */
#pragma once

#include "base/map.h"
#include "engine/link/notice.h"
#include "engine/link/status.h"

struct engine;

/*
 * What the engines of one context share. Its tables change only while none of them runs. So do
 * windows, and CQs and SRQs that queue pairs of two engines use: with those, only one runs at a
 * time.
 */
struct engine_host {
    const struct directory *directory;
    struct context_status *status;
    /* Tells the firmware. A notice must not be lost. */
    void (*notify)(struct engine_host *host, const struct notice *notice);
    /* The engine, or the uplink, with the id `peer` has asked to be woken. */
    void (*wake)(struct engine_host *host, struct engine *from, uint32_t peer, bool same_user);
    struct engine *engines[CONTEXT_ENGINES]; /* by index */
    struct map keys;                         /* by their upper 24 bits */
    struct map qps;                          /* by number */
};

/* NULL with no memory. `owner` is for the host to find its own record by. */
struct engine *engine_create(struct engine_host *host, uint32_t id, void *owner);

/* Its objects have been destroyed. Harmless for NULL. */
void engine_destroy(struct engine *engine);

void *engine_owner(const struct engine *engine);

/* Takes a NOTICE_LINK, and its descriptor or -1, which stays the caller's. Returns 0 or a negative
 * errno. */
int engine_link(struct engine *engine, const struct notice *notice, int fd);

/* Takes what has arrived, and sends. It does a bounded amount, and returns whether it did any. */
bool engine_poll(struct engine *engine);

/* Only sends: after a doorbell, or a change to an object. */
void engine_send(struct engine *engine);

/* Makes the next polls see all that a wake-up can have been for, and runs the timers that are due.
 */
void engine_look(struct engine *engine, uint64_t now_ns);

/* Polls until all that had arrived is taken, as before a queue pair stops. */
void engine_catch_up(struct engine *engine);

/* The same, for an engine that is not to run again. Nothing touches its memory afterwards. */
void engine_stop(struct engine *engine);

/* Call it when the host's own thread has had to serve, and is about to sleep. See direct_write.h.
 */
void engine_offer_page(struct engine *engine);

/*
 * Has the peers wake the host from now on, or with `idle_only` just the quiet ones of many. Returns
 * false if there is work already.
 */
bool engine_rest(struct engine *engine, bool idle_only);

/* Whether it has come to wait for something since its last rest, which therefore no longer holds.
 */
bool engine_is_unsettled(const struct engine *engine);

/* When engine_look() is next needed, or UINT64_MAX. */
uint64_t engine_deadline(const struct engine *engine);

/* Wakes the peers that have left a request unread since the last call. */
void engine_nudge(struct engine *engine);
