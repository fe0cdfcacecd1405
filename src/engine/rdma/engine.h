/*
 * The data path of a MANA, as a library: it reads work entries, moves their bytes to and from its
 * peers, and writes completions. It has no thread or lock. Its host runs it, one thread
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
    /* Tells the firmware, or for a NOTICE_WAKE may wake the peer itself. None must be lost. */
    void (*notify)(struct engine_host *host, const struct notice *notice);
    struct engine *engines[CONTEXT_ENGINES]; /* by index */
    struct map keys;                         /* by their upper 24 bits */
    struct map qps;                          /* by number */
};

/* NULL with no memory. */
struct engine *engine_create(struct engine_host *host, uint32_t id);

/* Its objects have been destroyed. Harmless for NULL. */
void engine_destroy(struct engine *engine);

/* Takes a NOTICE_LINK with its descriptor or -1, which it leaves open. 0 or a negative errno. */
int engine_link(struct engine *engine, const struct notice *notice, int fd);

/* Takes what has arrived, and sends. It does a bounded amount, and returns whether it did any. */
bool engine_poll(struct engine *engine);

/* Only sends: after a doorbell, or a change to an object. */
void engine_send(struct engine *engine);

/* Sends what is owed and ready, before the program ends. */
void engine_finish(struct engine *engine);

/* Has the next polls see all that a wake-up was for, and runs the agenda's timers that are due. */
void engine_look(struct engine *engine, uint64_t now_ns);

/* Polls until all that had arrived is taken, as before a queue pair stops. */
void engine_catch_up(struct engine *engine);

/* For when the host's own thread has had to serve, and is about to sleep. See direct_write.h. */
void engine_offer_page(struct engine *engine);

/*
 * Has the peers wake the host from now on, or with `idle_only` just the quiet ones of many. Returns
 * false if there is work already.
 */
bool engine_rest(struct engine *engine, bool idle_only);
