/* Hosts, queue pairs a network and rings in simulated time, around the real transport. */
#pragma once

#include "base/agenda.h"
#include "base/clock.h"
#include "engine/link/ring.h"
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
};

struct host {
    struct roce_path paths[MOST_HOSTS];
    uint64_t link_free_at; /* of the link into it */
};

struct end {
    struct roce_qp qp;
    struct host *host;
    struct end *peer;
    struct roce_path *path; /* for when it sends packets */
    struct agenda_task turn;
    bool stopped;

    /* Each of these is 0 when not set. */
    uint64_t timer;
    uint64_t read_at;   /* when it next looks at its ring */
    uint64_t room_at;   /* when the way to the network has room again */
    uint64_t ready_at;  /* when the receive is posted that its peer waits for */
    uint64_t change_at; /* when it comes to want the other link */

    struct ring_end ring;
    bool wants_ring, on_ring;
    bool awaits_reader;
    uint64_t sent_until; /* in its ring */
    bool sent_packets;   /* since it last left its ring */
    unsigned changes;    /* still to come */
    uint64_t longest_stay;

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
    unsigned full;         /* that a segment finds no room on its way to the network */
    unsigned stall;        /* that a ring's reader is stopped for a while */
    unsigned most_mishaps; /* in a row, so that a schedule that stalls is the transport's fault */
    bool cut;              /* nothing arrives but what a test injects */
    uint64_t latency, longest_delay, longest_sleep, longest_stall;
    uint64_t packet_time;  /* on the link into a host */
    unsigned queue_length; /* before that link; 0 for no limit */
    unsigned mark_length;  /* ECN marks what finds more than this in the queue; 0 for never */
    bool ignores_marks;    /* as a peer does that sends no congestion notifications */
    struct list flights;
};

extern struct world {
    uint64_t seed;
    struct rng rng;
    uint64_t now;
    struct network network;
    struct agenda agenda;
    struct host hosts[MOST_HOSTS];
    unsigned host_count;
    struct end ends[MOST_ENDS];
    unsigned end_count;
    struct roce_packet log[LOGGED_PACKETS]; /* the first packets sent, without payload */
    unsigned sent;
    unsigned long_segments, refusals, link_changes; /* that the transport has met */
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
/* Gives it a turn. */
void world_schedule(struct end *end);
/* Runs for at most `duration`. Returns true if nothing more can happen. */
bool world_run(uint64_t duration);

/* network.c: cuts a segment into packets. */
void network_send(struct end *from, struct roce_packet segment);
/* Has `packet` arrive at `to` at once, with `contents` from `offset` on as its payload. */
void network_inject(struct end *to, struct roce_packet packet, uint64_t offset);
/* When the next packet arrives, or UINT64_MAX. */
uint64_t network_next(void);
void network_deliver(void);
void network_clear(void);

/* rings.c: joins an end and its peer. */
void rings_open(struct end *end);
void rings_send(struct end *from, const struct roce_packet *segment);
void rings_signal(struct end *from, enum frame_operation operation, uint32_t number);
/* Whether the peer has taken every segment that `from` has sent. */
bool rings_are_read(struct end *from);
void rings_read(struct end *end);

/* owner.c: plays the RDMA engine, and checks all that the transport asks of it. */

void owner_turn(struct agenda_task *turn);

/* schedule.c: draws a world from the seed, runs it to its end, and checks that end. */
void schedule_run(uint64_t seed);
