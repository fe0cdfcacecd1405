/* What the agent, its connections and their transitions need of each other. */
#pragma once

#include "cm/protocol/agent.h"

/* Inputs of the state machine. Each enum cm_kind is one too: that message was received. */
enum cm_input {
    CM_INPUT_ACCEPT = CM_KINDS,
    CM_INPUT_REJECT,
    CM_INPUT_DISCONNECT,
    CM_INPUT_ESTABLISH,
    CM_INPUT_RELEASE,
    CM_INPUT_STALE,   /* the peer has offered this connection's queue pair in another */
    CM_INPUT_TIMEOUT, /* after the last retry, or at the end of a wait */
    CM_INPUTS,
};

/*
 * Applies an input, with the message received or the owner's answer, or NULL. Returns false if the
 * state has no use for it. A connection without an owner may be freed.
 */
bool cm_step(struct cm_connection *connection, unsigned input, const struct cm_message *message);

/* Enters a state, and starts or stops its timer. */
void cm_enter(struct cm_connection *connection, enum cm_state state);

/* Handles the end of the connection's timer. It may be freed. */
void cm_timer_ended(struct cm_connection *connection);

/* Makes a closed connection with a new ID and PSN, or returns NULL. */
struct cm_connection *cm_connection_new(struct cm_agent *agent, const struct cm_path *path);
void cm_connection_free(struct cm_connection *connection);

/* Records who sent a REQ, REP or SIDR_REQ, so that the next two find it. Returns 0 or -errno. */
int cm_connection_learn_peer(struct cm_connection *connection, const struct cm_message *message);

struct cm_connection *cm_find_by_peer(const struct cm_agent *agent, const struct in6_addr *peer,
                                      uint32_t remote_id);

/* Finds the connection that uses the queue pair which a REQ or REP offers. */
struct cm_connection *cm_find_by_qp(const struct cm_agent *agent, const struct in6_addr *peer,
                                    const struct cm_message *message);

/* Each takes the connection out of one of those two searches. */
void cm_connection_forget_qp(struct cm_connection *connection);
void cm_connection_forget_peer(struct cm_connection *connection);

/* Starts the timer, or starts it again, for 4.096 us * 2^timeout. */
void cm_connection_set_timer(struct cm_connection *connection, uint8_t timeout);

/* Sends an encoded message, and counts it. */
void cm_agent_send(struct cm_agent *agent, const struct cm_path *path, const uint8_t *mad);
