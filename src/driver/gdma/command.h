/* Commands to the PF, by code. One table knows each one's name, versions and addressee. */
#pragma once

#include "gdma/hwc.h"

/*
 * Fills in the request's header, sends it and waits for the response. `response` may be NULL where
 * that is a bare header. Fields that older firmware leaves out read as 0.
 *
 * A command that changes state and gets no usable reply has an unknown outcome, so the function is
 * reset before this returns. After any error, memory that the request named is safe to free.
 * Returns 0, the PF's refusal, -ETIMEDOUT, -EPROTO, or -ENODEV once the function has failed. Waits.
 */
int gdma_call(struct gdma *gdma, uint32_t code, void *request, size_t request_size, void *response,
              size_t response_size, struct refusal *why);

/* The same, for the two structures of one command. */
#define GDMA_CALL(gdma, code, request, response, why)                                              \
    gdma_call(gdma, code, request, sizeof(*(request)), response, sizeof(*(response)), why)

/* The same, for a command whose response is a bare header. */
#define GDMA_SEND(gdma, code, request, why)                                                        \
    gdma_call(gdma, code, request, sizeof(*(request)), NULL, 0, why)

/* A command in flight. Like its response, it must stay in place until gdma_finish() returns. */
struct gdma_command {
    const struct command_kind *kind;
    size_t request_size;
    struct hwc_exchange exchange;
    struct mana_response bare;
};

/*
 * gdma_call() in two halves, so that a task can have several commands in flight. The PF may carry
 * them out in any order, unless `gdma->ordered`. Success is the status `wanted`. Each waits.
 */
void gdma_begin(struct gdma *gdma, struct gdma_command *command, uint32_t code, void *request,
                size_t request_size, void *response, size_t response_size);
int gdma_finish(struct gdma *gdma, struct gdma_command *command, uint32_t wanted,
                struct refusal *why);

/*
 * Sends a command that destroys something. It cannot fail: if the PF refuses or says nothing, the
 * function is reset. On return the adapter no longer uses the object's memory. Waits.
 */
void gdma_destroy(struct gdma *gdma, uint32_t code, void *request, size_t request_size);

#define GDMA_DESTROY(gdma, code, request) gdma_destroy(gdma, code, request, sizeof(*(request)))
