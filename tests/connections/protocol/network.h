/* Two protocol agents on a simulated network, with a simulated clock. */
#pragma once

#include "cm/protocol/agent.h"
#include "support/test.h"

#define MS 1000000ULL
#define ENDS_MAX 256
#define LONGER_THAN_ANY_TIMER (3600000 * MS)

/* The owner of a connection. */
struct end {
    struct cm_connection *connection; /* NULL once released */
    unsigned notices[CM_NOTICES];     /* how many of each */
    struct cm_message heard;          /* the request, or what caused the latest notice */
};

struct node {
    struct cm_agent agent;
    struct in6_addr address;
    uint64_t wake_ns;
    int verdict;             /* on requests */
    unsigned lose[CM_KINDS]; /* so many of its next messages of each kind */
    unsigned sent[CM_KINDS];
    struct cm_message last_sent;
    struct end ends[ENDS_MAX];
    size_t end_count;
};

extern struct network {
    struct node a, b;
    struct rng rng;
    uint64_t now_ns;
    unsigned loss_percent, duplicate_percent;
    uint64_t delay_max_ns;
} network;

void network_open(void);

/* Releases every end, lets all timers run out, and checks that the agents hold nothing. */
void network_close(void);

/* Delivers messages and ends timers, in order. */
void run_for(uint64_t duration_ns);

/* Sends a REQ or a SIDR_REQ to the other node, with the queue pair's number as private data too. */
struct end *start(struct node *from, enum cm_kind kind, uint32_t qpn);

int accept_with(struct end *end, uint32_t qpn);
void release(struct end *end);

/* Hands a node a message as if from `source`. */
void inject(struct node *to, const struct in6_addr *source, const struct cm_message *message);

#define assert_state(end, name) ck_assert_str_eq(cm_state_name((end)->connection->state), name)
