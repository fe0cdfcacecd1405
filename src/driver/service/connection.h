/* The inside of a client, for the service's own files. */
#pragma once

#include <systemd/sd-event.h>

#include "base/lines.h"
#include "base/list.h"
#include "service/client.h"

/* What one user's connections hold together. */
struct account {
    uint64_t connections;
    uint64_t unread_bytes;
    bool has_joined; /* one of them has shown a run's key */
};

struct client {
    struct list link;
    unsigned int references;
    struct client_identity identity;
    gid_t *groups;
    size_t group_count;
    struct account *account;
    struct list attachments;
    unsigned int holds; /* attachments that are not passive */
    unsigned int calls; /* unanswered */

    int socket;
    sd_event_source *traffic, *death, *resume;
    struct line_reader reader;
    struct list output;
    size_t output_bytes, output_count;
    bool input_ended; /* no more requests, but it may still read their answers */
    bool closing;     /* to go on the next turn of the loop */
    bool gone;
};

/* peer.c: fills in the identity and the groups from the socket. */
int peer_identify(struct client *client);

/* client.c: returns a client that owns the socket, with one reference, or NULL. */
struct client *client_new(int socket);

/* client.c: calls and frees the attachments. */
void client_release_attachments(struct client *client);

/* connection.c: starts and stops the traffic. */
int client_connection_start(struct client *client);
void client_connection_stop(struct client *client);

/* connection.c: sends the parts as one line, with copies of `fds`, which may be NULL. */
void client_connection_send_line(struct client *client, const struct iovec *parts, size_t count,
                                 const struct descriptors *fds);

/*
 * connection.c: sends an error with no id at once, with no allocation, and returns whether it went.
 * `sentence` must need no escapes.
 */
bool client_connection_refuse(int socket, int error, const char *sentence);

/* connection.c: looks again at what the connection waits for, after a call was answered. */
void client_connection_update(struct client *client);

/* service.c: returns whether the client may do nothing yet but show a run's key. */
bool service_is_stranger(const struct client *client);

#define SERVICE_NOT_FOR_STRANGERS "this is another user's private daemon"

/* service.c: makes the client go now. */
void service_drop(struct client *client);

/* service.c: the client got its first active attachment, or lost its last. */
void service_count_holder(struct client *client, bool holding);
