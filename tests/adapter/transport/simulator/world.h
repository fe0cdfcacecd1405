/* Hosts, queue pairs and a network in simulated time, around the real transport. */
#pragma once

#include "base/clock.h"
#include "engine/transport/qp.h"
#include "support/test.h"

enum {
    MOST_HOSTS = 17,
    MOST_ENDS = 128,
    MOST_JOBS = 64,
    CONTENT_SIZE = 4 << 20,
    LOGGED_PACKETS = 256,
};

/* How a job is made to fail. */
enum doom {
    DOOM_NONE,
    DOOM_INVALID,
    DOOM_ACCESS,
    DOOM_OPERATION,
    DOOM_LOCAL,
};

/* A work request. Its data is `contents` from `request.address` on. */
struct job {
    struct roce_request request;
    enum doom doom;
    uint64_t post_at;
    unsigned answers;       /* it is posted once so many of the peer's jobs have been executed, */
    uint64_t think;         /* and this long after */
    uint64_t receive_delay; /* from when the peer first wants a receive for it */

    uint32_t psn;
    uint64_t original; /* what an atomic must find */
    uint64_t receive_at;
    uint32_t asked;  /* bytes of a read, which may go in pieces */
    uint32_t placed; /* bytes */
    uint64_t completed_at;
    unsigned completions_before; /* at its receiver, when it was delivered */
};

struct host {
    struct roce_port port;
    struct roce_path paths[MOST_HOSTS];
    uint64_t link_free_at; /* of the link into it */
};

struct end {
    struct roce_qp qp;
    struct host *host;
    struct end *peer;
    uint64_t timer;
    bool stopped;
    enum roce_verdict late_verdict; /* on serving a read that it has accepted */

    struct job jobs[MOST_JOBS];
    unsigned planned, posted, completed;
    unsigned executed; /* by the peer */
    enum roce_status status;
    uint32_t first_psn, next_psn;
    uint64_t word, planned_word; /* the peer's memory that this end's atomics change */

    enum roce_violation violation;
    unsigned events[ROCE_EVENTS];
    unsigned mishaps; /* packets of the connection upset since a byte of it was last placed */
};

struct network {
    /* Chances, in percent. */
    unsigned drop, duplicate, reorder, corrupt, delay;
    unsigned most_mishaps; /* in a row, so that a schedule that stalls is the transport's fault */
    bool cut;              /* nothing arrives but what a test injects */
    uint64_t latency, longest_delay, longest_sleep;
    uint64_t packet_time;  /* on the link into a host */
    unsigned queue_length; /* before that link; 0 for no limit */
    struct list flights;
};

extern struct world {
    uint64_t seed;
    struct rng rng;
    uint64_t now;
    struct network network;
    struct host hosts[MOST_HOSTS];
    unsigned host_count;
    struct end ends[MOST_ENDS];
    unsigned end_count;
    struct roce_packet log[LOGGED_PACKETS]; /* the first packets sent, without payload */
    unsigned sent, bursts;
} world;

extern uint8_t contents[CONTENT_SIZE];

/* As ck_assert(), which costs a system call even when it holds. */
#define require(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : ck_abort_msg("RNIC_TEST_SEED=%ju, at %ju ns: not true: %s",                     \
                                (uintmax_t)world.seed, (uintmax_t)world.now, #condition))

/* world.c: starts over, with a network that loses nothing. */
void world_reset(uint64_t seed, unsigned hosts);
/* Connects a host to host 0, and returns its end. Both ends send from `psn`. */
struct end *world_connect(unsigned host, enum roce_service service, uint32_t mtu, uint32_t psn);
struct job *world_plan(struct end *end, struct roce_request request);
/* Makes a job of `end` wait for all that its peer has planned so far. Returns the job. */
struct job *world_plan_answer(struct job *job, const struct end *end, uint64_t think);
/* Runs for at most `duration`. Returns true if nothing more can happen. */
bool world_run(uint64_t duration);

/* network.c */
void network_send(struct end *from, uint8_t *bytes, size_t size);
/* Has `packet` arrive at `to` at once, with `contents` from `offset` on as its payload. */
void network_inject(struct end *to, struct roce_packet packet, uint64_t offset);
/* When the next packet arrives, or UINT64_MAX. */
uint64_t network_next(void);
void network_deliver(void);
void network_clear(void);

/* owner.c: plays the RDMA engine, and checks all that the transport asks of it. */
extern const struct roce_operations owner_operations;

/* schedule.c: draws a world from the seed, runs it to its end, and checks that end. */
void schedule_run(uint64_t seed);
