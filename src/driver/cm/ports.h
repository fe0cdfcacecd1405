/* Who holds which port. Each port space is the daemon's own, apart from TCP's and UDP's. */
#pragma once

#include "cm/id.h"

/* Takes the port of `id->source`, or if that is 0 a free one, which it writes there. */
int ports_take(struct id *id, struct refusal *why);

/* Records that a request came through this listener's port, until ports_release(). */
void ports_serve(struct id *request, const struct id *listener);

/* Tells whether a connection that was made to this port still has its identifier. */
bool ports_is_serving(enum cm_port_space space, uint16_t port);

/* Harmless for an identifier that holds none. */
void ports_release(struct id *id);

/* Checks that no other identifier shares the address and port, as a listener needs. */
int ports_check_alone(const struct id *id, struct refusal *why);

/* Returns who listens at `address` for requests that come through `cm_device`, or NULL. */
struct id *ports_find_listener(enum cm_port_space space, const struct cm_address *address,
                               const struct cm_device *cm_device);

/* Frees the table, which has to be empty. */
void ports_clear(void);
