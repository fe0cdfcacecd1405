/* What every object asks of its context: calls to the daemon, and memory. */
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "context/context.h"

struct block {
    struct list link;
    alignas(max_align_t) char memory[];
};

struct host *context_lock_engines(struct context *context)
{
    if (!host_is_used(&context->host))
        return NULL;
    host_lock(&context->host);
    return &context->host;
}

int context_call(struct context *context, const char *method, json_t *params, struct reply *reply)
{
    if (context->disowned || context->dead) {
        log_warning("%s: %s", method,
                    context->disowned ? "the context is closed, or is the parent process's"
                                      : "the device has gone");
        json_decref(params);
        return context->disowned ? -EPERM : -EIO;
    }
    SCOPED_LOCK(&context->call_lock);
    current_verb.context = context;
    current_verb.reason[0] = '\0';
    int error = connection_call(&context->connection, method, params, reply);

    /* The daemon records what it refuses a context, but for the GIDs that it lacks. */
    current_verb.recorded |= *current_verb.reason && strcmp(method, "context.gid") != 0;
    return error;
}

int context_destroy_handle(struct context *context, const char *kind, uint32_t handle)
{
    char method[32];

    if (!handle)
        return 0;
    snprintf(method, sizeof(method), "%s.destroy", kind);
    int error = context_call(context, method, json_pack("{s:I}", kind, (json_int_t)handle), NULL);

    return error == -EIO || error == -ENODEV ? 0 : error;
}

int context_refuse(struct context *context, int error, const char *format, ...)
{
    char message[512];
    int used = snprintf(message, sizeof(message),
                        "%s was refused (%s): ", current_verb.name ? current_verb.name : "a call",
                        strerrorname_np(error));
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message + used, sizeof(message) - used, format, arguments);
    va_end(arguments);
    log_warning("%s", message);
    current_verb.recorded |=
        !context_call(context, "context.report",
                      json_pack("{s:s,s:s}", "kind", "refusal", "message", message), NULL);
    return -error;
}

int context_find_queue(struct context *context, const json_t *result, const char *name,
                       uint64_t bytes, size_t trailer, struct ring_spec *queue)
{
    const json_t *given = json_object_get(result, name);
    uint64_t offset = field_number(given, "offset");
    uint64_t size = field_number(given, "bytes");
    uint64_t id = field_number(given, "id");

    if (!is_power_of_two(size) || size < MANA_RING_MIN_SIZE || size > 1ULL << 31 ||
        (bytes && size != bytes) || offset % MANA_RING_MIN_SIZE || id > MANA_CQE_QUEUE ||
        !range_contains(0, context->arena_bytes, offset, size + trailer)) {
        log_error("rnicd described an impossible \"%s\" queue", name);
        return -EPROTO;
    }
    SCOPED_LOCK(&context->lock);
    void *base =
        arena_reach(&context->arena, held_fd(&context->arena_file), offset, size + trailer);

    *queue = (struct ring_spec){(uint32_t)id, (uint32_t)size, .memory.base = base};
    return base ? 0 : errno == EBADF ? -EIO : -ENOMEM;
}

void *context_allocate(struct context *context, size_t size)
{
    struct block *block = calloc(1, sizeof(*block) + size);

    if (!block)
        return NULL;
    SCOPED_LOCK(&context->lock);
    list_append(&context->blocks, &block->link);
    return block->memory;
}

void *context_create(struct context *context, size_t size, const char *method, json_t *params,
                     struct reply *reply)
{
    void *object = context_allocate(context, size);

    if (!object) {
        json_decref(params);
        return fail_with(-ENOMEM);
    }
    int error = context_call(context, method, params, reply);

    if (!error)
        return object;
    context_free(context, object);
    return fail_with(error);
}

void context_free(struct context *context, void *memory)
{
    if (!memory)
        return;
    struct block *block = container_of(memory, struct block, memory);

    SCOPED_LOCK(&context->lock);
    list_remove(&block->link);
    free(block);
}

void context_free_all(struct context *context)
{
    if (!context)
        return;
    list_for_each_safe (block, &context->blocks, struct block, link)
        free(block);
    free(context);
}
