/* How a part of the adapter offers PF commands to the hardware channel. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/macros.h"
#include "extension/commands.h"
#include "mana/message.h"
#include "mana/queue.h"

union message_buffer {
    struct mana_request request;
    struct mana_response response;
    uint64_t words[MANA_MESSAGE_MAX_SIZE / sizeof(uint64_t)];
};

struct command {
    uint32_t code;
    const char *name;
    /* The device that must be named and registered; MANA_DEVICE_NONE takes any. */
    enum mana_device_type device;
    uint32_t request_size; /* the least that is accepted */
    /*
     * Returns the status. Both buffers are private, aligned, MANA_MESSAGE_MAX_SIZE long and padded
     * with zeros. The channel fills in the response's header.
     */
    uint32_t (*run)(void *owner, const void *request, void *response);
};

/*
 * Begins the definition of a command's function, which returns the status. `owner` and `response`
 * declare its first and last parameters. Between them comes `request`, to a `struct request_type`.
 */
#define PF_HANDLER(name, owner, request_type, response)                                            \
    static uint32_t serve_##name(owner, const struct request_type *request, response);             \
    static uint32_t name(void *any_owner, const void *in, void *out)                               \
    {                                                                                              \
        return serve_##name(any_owner, in, out);                                                   \
    }                                                                                              \
    enum {                                                                                         \
        name##_size = sizeof(struct request_type)                                                  \
    };                                                                                             \
    static uint32_t serve_##name(owner, const struct request_type *request UNUSED, response)

/* A row of a table. The handler's name is the command's in logs and traces. */
#define PF_COMMAND(device, code, name)                                                             \
    {                                                                                              \
        (code), #name, MANA_DEVICE_##device, name##_size, (name)                                   \
    }

/* Notes why a request is refused, for whoever is writing the driver, and returns `status`. */
#define command_refuse(status, ...) (command_note_reason(__VA_ARGS__), (uint32_t)(status))
void command_note_reason(const char *format, ...) PRINTF_LIKE(1, 2);

/* Logs the status if it is a refusal, with the reason noted for it. `command` may be NULL. */
void command_log_outcome(const struct command *command, uint32_t status);

/* The row with this code, or NULL. `tables` ends with NULL, and each with an empty row. */
const struct command *command_find(const struct command *const *tables, uint32_t code);

/* The reply that refuses a control request, or NULL with no memory. */
#define control_refuse(error, ...)                                                                 \
    json_pack("{s{siso}}", "error", "errno", error, "message", json_sprintf(__VA_ARGS__))

/* A record of the PF commands, WQEs and doorbells that the adapter sees. */
struct trace {
    FILE *file; /* the creator's to close */
    bool failed;
};

/* Each does nothing without a trace. `command` is NULL for an unknown one. */
void trace_command(struct trace *trace, const struct command *command,
                   const union message_buffer *request, uint32_t request_size,
                   const union message_buffer *response);
void trace_wqe(struct trace *trace, enum mana_queue_type type, uint32_t queue_id, const void *wqe,
               uint32_t size);
void trace_doorbell(struct trace *trace, uint32_t offset, uint64_t value);
