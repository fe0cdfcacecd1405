/*
 * InfiniBand's connection management protocol for one port, as a pure state machine: datagrams,
 * requests and time in; datagrams and notices out.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "cm/protocol/message.h"

#define CM_RESPONSE_TIMEOUT 18 /* 1.07 s */
#define CM_MAX_RETRIES 15
#define CM_SERVICE_TIMEOUT 24 /* 69 s: what a slow program asks for, and the most that we grant */
#define CM_MAX_CONNECTIONS 131072 /* of one agent, those that are closing included */

enum cm_state {
    CM_CLOSED,
    CM_REQ_SENT,
    CM_REQ_RECEIVED,
    CM_REP_SENT,
    CM_REP_RECEIVED,
    CM_ESTABLISHED,
    CM_DREQ_SENT,
    CM_DREQ_RECEIVED,
    CM_TIME_WAIT,
    CM_SIDR_SENT,
    CM_SIDR_RECEIVED,
    CM_ANSWERED, /* over, but repeats its last answer to a peer that missed it */
    CM_STATES,
};

enum cm_notice {
    CM_NOTICE_REPLY,       /* the peer accepted: ready the queue pair, then accept too */
    CM_NOTICE_ESTABLISHED, /* to the passive side */
    CM_NOTICE_REJECTED,
    CM_NOTICE_UNREACHABLE,
    CM_NOTICE_DISCONNECTED,
    CM_NOTICE_DISCONNECT_TIMED_OUT,
    CM_NOTICE_TIME_WAIT_OVER,
    CM_NOTICE_SIDR_ANSWER,
    CM_NOTICES,
};

/* The owner may read the first group. */
struct cm_connection {
    void *owner; /* NULL once released */
    enum cm_state state;
    struct cm_path path;
    struct cm_terms local, remote;
    uint32_t local_id, remote_id;
    uint64_t remote_guid;

    struct cm_agent *agent;
    struct list link;
    uint64_t transaction, service_id;
    uint64_t peer_key, qp_key; /* in the agent's maps, or 0 */
    uint8_t timeout, max_retries;
    uint8_t retries_left;
    bool extended; /* by an MRA, since the latest send */
    struct list timer;
    uint64_t deadline_ns;
    uint8_t sent[CM_MAD_SIZE]; /* the message to repeat */
};

/* Say nothing, so that the peer tries again. */
#define CM_REQUEST_BUSY (-1)

/* None of these may call the agent. */
struct cm_agent_ops {
    uint64_t (*now_ns)(struct cm_agent *agent);
    uint64_t (*random)(struct cm_agent *agent);
    /* Asks for cm_agent_expire() at this time, in place of any earlier request. */
    void (*wake_at)(struct cm_agent *agent, uint64_t time_ns);
    /* The datagram may be lost. */
    void (*send)(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad);
    /* A new REQ or SIDR_REQ. Sets `owner` and returns 0, or an enum cm_reason, or CM_REQUEST_BUSY.
     */
    int (*request)(struct cm_connection *connection, const struct cm_message *message);
    /* Only while there is an owner. `message` is what caused the notice, or an empty one. */
    void (*notify)(struct cm_connection *connection, enum cm_notice notice,
                   const struct cm_message *message);
};

struct cm_counters {
    uint64_t opened, closed; /* connections, attempts included; one closes after its time-wait */
    uint64_t sent, received;
    uint64_t retries;    /* sent again after a timeout */
    uint64_t duplicates; /* received again, or too late to matter */
    uint64_t malformed;
    uint64_t refused; /* requests that reached no program */
    uint64_t stale;   /* connections ended because the peer's queue pair was used anew */
};

struct cm_agent {
    const struct cm_agent_ops *ops;
    uint64_t guid;
    struct cm_counters counters;
    struct list connections;
    struct map by_id;   /* our communication ID */
    struct map by_peer; /* the peer's address and communication ID, hashed */
    struct map by_qp;   /* the peer's address and queue pair, hashed */
    uint64_t hash_seed;
    struct list timers[CM_SERVICE_TIMEOUT + 1]; /* one for each length, so each is in order */
    uint64_t wake_ns;
};

void cm_agent_init(struct cm_agent *agent, const struct cm_agent_ops *ops, uint64_t guid);

/* Frees every connection, and sends nothing. */
void cm_agent_clear(struct cm_agent *agent);

/* Takes a datagram that came from `source` to our address `destination`. */
void cm_agent_receive(struct cm_agent *agent, const struct in6_addr *source,
                      const struct in6_addr *destination, const uint8_t *mad, size_t length);

/* Acts on every timer that has run out. */
void cm_agent_expire(struct cm_agent *agent);

/*
 * Sends a REQ or a SIDR_REQ. The caller fills in the kind, service ID, path, private data and the
 * terms but for the PSN. Returns 0 or -ENOMEM.
 */
int cm_connect(struct cm_agent *agent, const struct cm_message *request, void *owner,
               struct cm_connection **out);

/*
 * These four return 0, or -EINVAL in a state that does not allow them. An `answer` holds private
 * data and, to accept a request, the terms but for the PSN; to reject, the reason.
 */
int cm_accept(struct cm_connection *connection, const struct cm_message *answer);
int cm_reject(struct cm_connection *connection, const struct cm_message *answer);
/* Starts a disconnect, or confirms the peer's. */
int cm_disconnect(struct cm_connection *connection);
/* Data has arrived, which is as good as the RTU. */
int cm_establish(struct cm_connection *connection);

/* Gives the connection up. The agent ends it with the peer, and then frees it. */
void cm_release(struct cm_connection *connection);

/* Returns "established", "req_sent" and so on. */
const char *cm_state_name(enum cm_state state);
