/* A queue of rdma_cm events, with a socket that is readable exactly while the queue holds one. */
#pragma once

#include "cm/session.h"

#include <rdma/rdma_cma.h>

struct id;

struct event_channel {
    struct list link;
    struct session *session;
    uint32_t handle;
    int signal_fd;
    int client_fd; /* the client has a copy; ours is for emptying it */
    struct list events;
    struct list ids;
};

int event_channel_open(struct session *session, struct event_channel **out, struct refusal *why);

/* Destroys its identifiers too. */
void event_channel_close(struct event_channel *channel);

/* Queues an event, and takes over `fields`: an object of what the event carries. */
void event_post(struct id *id, enum rdma_cm_event_type type, int status, json_t *fields);

/* The same for one that a program can ask for at will. Until read, it counts as an object. */
int event_post_asked(struct id *id, enum rdma_cm_event_type type, int status, json_t *fields,
                     struct refusal *why);

/* Whether it has an unread event other than those. */
bool events_await_reading(const struct id *id);

/* Drops the event of a multicast join, if that is unread. */
void events_discard_join(struct id *id, uint32_t membership);

/*
 * Takes the oldest event as JSON, or returns NULL. A client that is `polling` gets a disconnect
 * only at its second try. So it has looked at its CQs since the event came, however long it was
 * preempted, and has seen the connection's last completions. libfabric hangs or crashes if it has
 * not.
 */
json_t *event_take(struct event_channel *channel, bool polling);

/* Drops the identifier's unread events. */
void events_discard(struct id *id);

/* Moves the identifier, with its unread events, to another channel. */
void events_migrate(struct id *id, struct event_channel *to);
