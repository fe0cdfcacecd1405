/* The JSON-RPC service on the daemon's socket, run by the default sd-event loop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct client;

enum {
    SERVICE_CALLS_MAX = 64,         /* unanswered, for each client; more wait in its socket */
    SERVICE_NOTIFY_BYTES = 4 << 20, /* a client with this much unread gets no more events */
};

struct service_limits {
    uint64_t connections;   /* for each user */
    uint64_t unread_bytes;  /* of answers, for each user */
    uint64_t message_bytes; /* of a request */
    uint64_t nesting;       /* of a request's objects and arrays */
};

#define SERVICE_DEFAULT_LIMITS ((struct service_limits){1024, 256 << 20, 1 << 20, 16})

struct service_options {
    bool is_private;
    const char *runtime_dir; /* not copied */
    /* Either may be NULL. The first follows each change in service_holders() or service_clients().
     */
    void (*clients_changed)(void);
    void (*holder_added)(struct client *client);
};

/* Takes over a listening socket, which it closes in service_close(). Returns 0 or -errno. */
int service_open(int listener, const struct service_options *options);

/* Takes over a second one, at `path`, for other users' processes that have a run's key. */
int service_open_to_guests(int listener, const char *path);

/* Returns that path, or NULL. */
const char *service_guest_socket(void);

/* Begins or ceases to accept connections, which meanwhile wait in the kernel. */
void service_accept(bool accepting);

/* Serves a connected socket, which it takes over. Returns 0 or -errno. */
int service_add_connection(int socket);

/* Makes every client go. */
void service_drop_clients(void);

/* Drops every client and closes the listening socket. */
void service_close(void);

/* Applies to requests and connections from now on. */
void service_set_limits(const struct service_limits *limits);
const struct service_limits *service_limits(void);

/* Return how many clients are connected, and how many of them have an active attachment. */
size_t service_clients(void);
size_t service_holders(void);

/* Returns whether this daemon serves one user, whose programs trust each other. */
bool service_is_private(void);

/* Whether this is that user's private daemon. Its guests have only a system daemon's rights. */
bool service_belongs_to(uid_t user);

/* Returns the folder that holds the socket, and files that outlive the daemon. */
const char *service_runtime_dir(void);
