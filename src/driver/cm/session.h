/* What one client holds of the connection manager: its event channels and its identifiers. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "rdma/usage.h"
#include "service/client.h"

/* librdmacm cannot index a larger handle. */
#define SESSION_HANDLES 65536

/* Small numbers for objects, handed out in rotation so that one is not soon used again. */
struct handles {
    struct map objects;
    uint32_t last;
};

struct session {
    struct list link;
    struct client *client;
    struct usage *usage;
    struct handles channels, ids;
    struct list open_channels;
};

/* Finds the client's session, or starts one that ends when the client goes. */
int session_get(struct client *client, struct session **out);

/* Returns the client's session, or NULL. */
struct session *session_find(struct client *client);

/* Returns the list of sessions, oldest first. */
struct list *sessions(void);

/* Names an object, and counts it against the user's limit of this kind. */
int session_add(struct session *session, struct handles *handles, enum usage_kind kind,
                void *object, uint32_t *handle, struct refusal *why);
void session_remove(struct session *session, struct handles *handles, enum usage_kind kind,
                    uint32_t handle);
