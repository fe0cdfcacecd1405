/* Asynchronous events: queued for the program, delivered, then acknowledged. */
#pragma once

#include "context/context.h"

/* An object that events can name. Its fields are under the context's lock. */
struct event_source {
    void *object; /* the struct ibv_cq, ibv_qp or ibv_srq */
    enum source_kind kind;
    uint32_t handle;
    uint32_t holds;     /* events delivered and not acknowledged, and the watching thread's */
    struct list events; /* not yet delivered */
};

/* Lets events name the object. Returns 0 or a negative errno. */
int async_attach(struct context *context, struct event_source *source, enum source_kind kind,
                 uint32_t handle, void *object);

/*
 * Drops the object's undelivered events, and waits until the delivered ones are acknowledged.
 * Harmless for a zeroed source.
 */
void async_detach(struct context *context, struct event_source *source);

/* Queues an event. `element` is a handle or a port, by type; a handle that has gone is ignored. */
void async_raise(struct context *context, uint32_t type, uint32_t element);

/* Gives back one hold on the object. */
void async_release(struct context *context, struct event_source *source);

/* Frees what a closing context still has. */
void async_clear(struct context *context);

/* ibv_get_async_event(). */
int async_get(struct ibv_context *base, struct ibv_async_event *event);

/* What an event of this type names: SOURCE_KINDS for the port or the device. */
enum source_kind async_kind(uint32_t type);

/* The device of the object that an event names, or NULL if it names none of our kinds. */
struct ibv_device *async_device(const struct ibv_async_event *event);
