/* The inside of a call, for the service's own files. */
#pragma once

#include <stdarg.h>

#include "base/lines.h"
#include "service/call.h"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_REFUSED = -32000,
};

struct call {
    struct client *client;
    json_t *request;
    json_t *id; /* borrowed from the request; NULL for a notification, which gets no answer */
    struct descriptors fds;
    char mistake[256]; /* the first that a parameter reader met */
};

/* Makes a call of a line, whose descriptors it takes over, and hands that to its method. */
void request_dispatch(struct client *client, struct line *line);

/* Sends an error that answers no request in particular. */
void request_refuse_stream(struct client *client, int error, const char *sentence);

/* As call_fail(), with a chosen JSON-RPC code. */
void call_refuse(struct call *call, enum rpc_error code, int error, const char *sentence);
