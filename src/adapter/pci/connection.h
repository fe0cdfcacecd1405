/* Frames vfio-user messages on a stream socket, without ever blocking. */
#pragma once

#include "base/descriptors.h"
#include "loop/loop.h"
#include "vfio_user/protocol.h"

enum {
    CONNECTION_MAX_DATA = 65536, /* in one region access or control call */
    CONNECTION_MAX_PAYLOAD = CONNECTION_MAX_DATA + sizeof(struct vfio_user_region_access),
};

struct vfio_user_message {
    struct vfio_user_header header;
    _Alignas(uint64_t) uint8_t payload[CONNECTION_MAX_PAYLOAD];
};

/* One request, and the room for its reply. */
struct exchange {
    uint16_t command;
    const void *request;
    uint32_t request_size;
    struct descriptors fds; /* those that the handler does not take are closed */
    void *reply;            /* CONNECTION_MAX_PAYLOAD bytes */
    uint32_t reply_size;    /* 0 until the handler sets it */
};

struct connection {
    struct loop *loop;
    /* Returns 0, or a negative errno for an error reply. */
    int (*serve)(struct connection *connection, struct exchange *exchange);
    /* The stream has ended (-ECONNRESET) or failed. This must call connection_close(). */
    void (*ended)(struct connection *connection, int error);

    struct loop_watch watch;
    struct descriptors fds;
    uint32_t received; /* of `in` */
    uint32_t unsent;   /* of `out`; no request is read until it has all gone */
    struct vfio_user_message in, out;
};

/* Takes `fd` on success. The first three members are filled in. Returns 0 or a negative errno. */
int connection_open(struct connection *connection, int fd);
void connection_close(struct connection *connection);
