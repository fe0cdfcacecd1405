/* The process's rdma_cm event channels, and the identifiers on them. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "control/connection.h"

/* One connection to rnicd. All channels share it, since an identifier can move between them. */
struct cm_session {
    struct connection connection;
    struct map ids;
    struct map memberships;
    uint32_t last_membership;
    size_t channel_count;
};

struct cm_channel {
    struct cm_session *session;
    struct held ready; /* the descriptor that librdmacm has */
    uint32_t handle;
    uint64_t serial; /* unlike a descriptor or an address, never used twice */
    struct list ids;
    bool found_empty; /* by the last call for an event */
    bool polled;      /* found empty twice running: the program does not wait for the descriptor */
};

/* What only the program's side knows of an identifier. */
struct cm_id {
    struct list on_channel;
    uint32_t handle;
    uint64_t uid;             /* librdmacm's name for it; 0 until a request is accepted */
    uint32_t events_reported; /* rdma_destroy_id() waits for as many acknowledgements */
    bool datagram;
    bool removed; /* the program has been told that its device has gone */
    struct list memberships;
};

/* A multicast group that an identifier has joined. librdmacm counts its events apart. */
struct cm_membership {
    struct list on_id;
    struct cm_id *id;
    uint32_t handle;
    uint64_t uid;
    uint32_t events_reported;
};

/* Returns the descriptor of a new channel, or a negative errno. */
int cm_channel_open(void);

/* Does not wait for another thread's command. */
bool cm_channel_exists(int fd);

/* Destroys the channel with its identifiers and descriptor. Returns false if `fd` names none. */
bool cm_channel_close(int fd);

/* One lock covers everything here. The calls below need it. */
void cm_lock(void);
void cm_unlock(void);

struct cm_channel *cm_channel_find(int fd);

/* Takes over an identifier from calloc(). On failure the daemon's side is destroyed too. */
int cm_id_add(struct cm_channel *channel, struct cm_id *id);

/* Destroys it here and in the daemon. */
void cm_id_destroy(struct cm_session *session, struct cm_id *id);

/* NULL if memory is short. It goes with its identifier at the latest. */
struct cm_membership *cm_membership_add(struct cm_session *session, struct cm_id *id, uint64_t uid);
void cm_membership_free(struct cm_session *session, struct cm_membership *membership);

/* Calls a method on an identifier, and takes over `params`. `reply` may be NULL. */
int cm_id_call(struct cm_session *session, const struct cm_id *id, const char *method,
               json_t *params, struct reply *reply);
