/* The client's end of a vfio-user socket: requests sent in order, replies matched, deadlines kept.
 */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "base/descriptors.h"
#include "base/list.h"
#include "base/map.h"
#include "vfio_user/protocol.h"

enum {
    CONNECTION_MESSAGE_MAX = 64 * 1024
};

struct user_reply {
    /*
     * The server's refusal, or -ETIMEDOUT, or what user_connection_close() was given. Only the last
     * has been worded for bus_reason(), and then `aborted` is set.
     */
    int error;
    bool aborted;
    const void *payload; /* at least the request's `reply_size` bytes, unless there is an error */
    size_t size;
};

typedef void user_reply_fn(void *arg, const struct user_reply *reply);

struct user_request {
    uint16_t command;
    const void *payload;
    size_t size;
    struct descriptors fds;  /* the caller's own */
    user_reply_fn *on_reply; /* NULL asks for no reply */
    void *arg;
    size_t reply_size; /* the least that a successful reply holds */
};

struct user_connection {
    uint64_t timeout_ns;
    /* The stream is of no more use, for bus_reason(). `hung_up`: the server closed it. */
    void (*broken)(struct user_connection *connection, bool hung_up);

    int socket;
    sd_event_source *io, *timer;
    bool usable;
    struct list unsent, unanswered; /* in order */
    size_t head_sent;               /* bytes of the first unsent message */
    struct map by_id;               /* the unanswered, and those whose reply is too late */
    uint16_t next_id;
    size_t received;
    _Alignas(8) char input[CONNECTION_MESSAGE_MAX];
};

/* Prepares a zeroed connection, so that it can be closed whether or not it is ever opened. */
void user_connection_init(struct user_connection *connection, uint64_t timeout_ns,
                          void (*broken)(struct user_connection *, bool));

/* Takes the socket, whatever the outcome. */
int user_connection_open(struct user_connection *connection, sd_event *loop, int socket);

/* Queues a request. After success `on_reply` runs once, but never inside this call. */
int user_connection_send(struct user_connection *connection, const struct user_request *request);

/* Closes the socket and stops using it. Requests stay queued. */
void user_connection_hang_up(struct user_connection *connection);

/* Hangs up, and ends every request with `error`. */
void user_connection_close(struct user_connection *connection, int error);
