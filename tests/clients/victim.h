/* The fixture's two ends as a well-behaved client, beside a child process that is not. */
#ifndef TESTS_CLIENTS_VICTIM_H
#define TESTS_CLIENTS_VICTIM_H

#include <sys/types.h>

#include "fixture/expect.h"

/* Runs `body` in a child with connected ends of its own. With RNIC_TEST_USERS it leaves root. */
pid_t start_client(void (*body)(void));

/* Makes root an ordinary user, for good. */
void leave_root(void);

/* A client whose `there.qp` is connected to us. It and the client share this structure. */
extern struct peer {
    pid_t pid;
    struct ibv_qp *qp; /* ours. All its completions go to `here.recv_cq`. */
    uint32_t our_number, number, rkey;
    uint64_t address; /* of its `there.memory` */
    _Atomic int step; /* for the test's own use */
} * peer;

/*
 * Starts the peer, which first calls `prepare`, if there is one. It is left stopped, and runs
 * `body` when it is continued. Both ends give up on silence after some 30 ms.
 */
void start_peer(enum ibv_qp_type type, void (*prepare)(void), void (*body)(void));
void continue_peer(void);

/* A body that leaves everything to the library. */
void stay_idle(void);

/* Posts a signalled request between the start of our memory and of the peer's. */
void post_to_peer(enum ibv_wr_opcode opcode, uint64_t id, size_t length);

/* Returns when a connection that is twice as patient as the peer's has run out of retries. */
void outlast_retries(void);

/* Gives the end a region of four pages, and then takes the last two away. */
enum loss {
    UNMAPPED,
    PROTECTED,
    TRUNCATED,
    LOSSES
};
void lose_memory(struct end *end, enum loss loss);

/* A thread keeps these queue pairs, which share a send CQ, busy with `request` until it is ended.
 */
void start_traffic(struct ibv_qp **qps, int count, struct work request);

/* Returns when some more of it has completed. */
void await_traffic(void);

/* All of it must have succeeded. */
void end_traffic(void);

/* Waits for the child, which must have succeeded. */
void finish_client(pid_t child);

/* Kills the child, and waits for it. */
void kill_client(pid_t child);

/* Called by a child: stops as under a debugger, which ends the parent's await_stop(). */
void stop_here(void);
void await_stop(pid_t child);

/* Our memory is untouched, our connection works, and a new one can be made. */
void assert_unharmed(void);

/* A field of /proc/self/status that is in KiB, such as "VmSize:", in bytes. */
size_t own_bytes(const char *field);

/* The pid in an environment variable that the bats file sets. */
pid_t pid_from(const char *variable);

#endif
