/* The daemon's core on the scripted function, and a provider's connection to it, in one thread. */
#pragma once

#include "base/clock.h"
#include "base/descriptors.h"
#include "rdma/objects.h"
#include "scripted/script.h"

#include <jansson.h>

/* Turns the event loop until the condition holds. Aborts after 30 seconds. */
#define run_until(condition)                                                                       \
    do {                                                                                           \
        uint64_t deadline_ = clock_now_ns() + 30 * NS_PER_S;                                       \
        while (!(condition))                                                                       \
            daemon_turn(deadline_);                                                                \
    } while (0)

void daemon_turn(uint64_t deadline_ns);

/* Set it before daemon_open() for a system daemon. */
extern bool daemon_is_shared;

/* Sets `script` to its defaults, and starts a daemon with no device. */
void daemon_open(void);

/* Stops it, and requires that nothing is left in the PF or on the bus. */
void daemon_close(void);

/* Adds the device "rnic0", with this command timeout or 0. Returns the outcome. */
int daemon_add_device(uint32_t timeout_ms);
struct device *daemon_device(void);

/* Runs `body` as a task, to its end. */
void daemon_run(void (*body)(void *arg), void *arg);

/* The sentence of the latest refusal, by daemon_add_device() or of a call. */
extern char daemon_refusal[512];

/* While the loop turns, this many allocations succeed and the next fails. Negative: none fails. */
extern long daemon_allocations_left;

struct peer {
    int socket;
    struct descriptors fds; /* of the latest answer */
    json_t *result;         /* the same */
    int events;             /* from context.open, or -1 */
};

void peer_connect(struct peer *peer);
void peer_disconnect(struct peer *peer);

/* Sends a request whose parameters are JSON text with ' for ". */
void peer_send(struct peer *peer, const char *method, const char *format, ...) PRINTF_LIKE(3, 4);

/* Returns the next answer's negative errno, else the result's first member if a number, or 0. */
int64_t peer_receive(struct peer *peer);

#define peer_call(peer, ...) (peer_send(peer, __VA_ARGS__), peer_receive(peer))

/* Connects and opens rnic0. Returns 0 or the refusal. */
int peer_open(struct peer *peer);

/* Returns the next event's type, or -1 at the end of the stream. `element` may be NULL. */
int peer_next_event(const struct peer *peer, int64_t *element);

/* Makes a CQ, or an RC queue pair on one. Each returns as peer_receive(). */
int64_t peer_create_cq(struct peer *peer);
int64_t peer_create_qp(struct peer *peer, int64_t pd, int64_t cq);

/* Takes a queue pair one step towards RTS, with every attribute sound but for the JSON object
 * `changes`. */
int64_t peer_modify_qp(struct peer *peer, int64_t qp, enum ibv_qp_state to, const char *changes);

/* Makes, changes and destroys one of everything, and goes on whatever fails. Returns how many did.
 */
unsigned int peer_use_everything(struct peer *peer);
