/* The state of a bus that is reached over vfio-user, shared by the files of that back end. */
#pragma once

#include <sys/un.h>

#include "bus/backend.h"
#include "bus/vfio_user/child.h"
#include "bus/vfio_user/connection.h"

struct user_bus {
    struct bus bus;
    struct child child;
    struct user_connection connection;
    struct sockaddr_un address;
    char breakage[256]; /* why the connection ended, while the child is being reaped */
    bool hung_up;
    bool child_running;
    uint8_t msix_capability; /* its offset in configuration space */
    uint32_t last_context;
};

static inline struct user_bus *user_bus_of(struct bus *bus)
{
    return container_of(bus, struct user_bus, bus);
}

/*
 * Sends one of a call's requests, whose `on_reply` is given the call and must end with
 * user_part_done(). The call ends with its last reply.
 */
int user_send_part(struct bus_call *call, struct user_request *request);

/* The same for a call that has been accepted: a failure becomes the call's outcome. */
void user_send_next_part(struct bus_call *call, struct user_request *request);

/* Records a failed reply as "the adapter refused to `what`". Returns true after success. */
bool user_part_succeeded(struct bus_call *call, const struct user_reply *reply, const char *what);

void user_part_done(struct bus_call *call);

/* Makes a request that reads or writes `width` bytes of a region, with its payload in `access`. */
struct user_request user_access(struct vfio_user_short_write *access, uint32_t region,
                                uint64_t offset, unsigned width, const uint64_t *value_to_write);

/* handshake.c: agrees the version, learns the function and resets it. */
int user_handshake(struct bus_call *call);
int user_reset(struct bus_call *call);

/* dma.c */
int user_attach(struct bus_context *context, const struct bus_client *client);
int user_detach(struct bus_context *context);
int user_leave_in_place(struct mapping *mapping);
