/*
 * A connection to the service, and the process that made it.
 *
 * A client goes when its socket closes or its process exits, whichever is first: a forked child can
 * hold the socket open. That is always noticed from the event loop, never inside a call made here.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct client;

/* What the kernel said of the process when it connected. */
struct client_identity {
    uint64_t id; /* never reused */
    pid_t pid;   /* 0 for a process outside the daemon's pid namespace */
    uid_t uid;
    gid_t gid;
    int pidfd;        /* owned by the client; -1 when pid is 0 */
    uint64_t netns;   /* the network namespace's cookie, which is never reused; 0 if unknown */
    char command[16]; /* any bytes: put it in JSON through json_text */
    uint64_t run;     /* the run whose key it has shown since, or 0 */
};

/* Names one kind of state that a part of the daemon keeps for a client. */
struct client_attachment {
    /* Called once when the client goes, the latest attachment first. Calls may be unanswered. */
    void (*gone)(struct client *client, void *state);
    bool passive; /* does not keep a private daemon alive */
};

/* Returns who the client is. */
const struct client_identity *client_identity(const struct client *client);

/* Returns whether the client is root or the daemon's own user. */
bool client_is_admin(const struct client *client);

/* Makes the client one of a run's, which also admits another user's to a private daemon. */
void client_join(struct client *client, uint64_t run);

/* Returns whether the client had this group, as its own or a supplementary one. */
bool client_in_group(const struct client *client, gid_t group);

/* Returns whether the client has gone. Ask before finishing a call that had to wait. */
bool client_is_gone(const struct client *client);

/*
 * Ties state to a client. A private daemon lives while any client has an active attachment.
 * Returns 0, -ENOMEM, -EEXIST if it has one of this kind, or -ENOTCONN if it has gone.
 */
int client_attach(struct client *client, const struct client_attachment *kind, void *state);

/* Returns the state of this kind, or NULL. */
void *client_attached(const struct client *client, const struct client_attachment *kind);

/* Unties state without calling `gone`. */
void client_detach(struct client *client, const struct client_attachment *kind);

/* Keep a client's memory and identity, but not its connection, beyond a call or `gone`. */
struct client *client_ref(struct client *client);
void client_unref(struct client *client);

/*
 * Sends a JSON-RPC notification and drops the reference to `params`. Never blocks: a client that
 * lets too much go unread is disconnected.
 */
void client_notify(struct client *client, const char *method, json_t *params);

/* Ends the connection on the next turn of the event loop, and logs why. */
void client_disconnect(struct client *client, const char *reason);
