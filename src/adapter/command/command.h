/* How a part of the adapter offers PF commands to the hardware channel. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/macros.h"
#include "extension/commands.h"
#include "mana/message.h"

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

/* A row of a table. The function's name is the command's in logs and traces. */
#define PF_COMMAND(for_device, its_code, function, request)                                        \
    {                                                                                              \
        (its_code), #function, MANA_DEVICE_##for_device, sizeof(struct request), .run = (function) \
    }

/* Notes why a request is refused, for whoever is writing the driver, and returns `status`. */
#define command_refuse(status, ...) (command_note_reason(__VA_ARGS__), (uint32_t)(status))
void command_note_reason(const char *format, ...) PRINTF_LIKE(1, 2);

/* Logs the status if it is a refusal, with the reason noted for it. `command` may be NULL. */
void command_log_outcome(const struct command *command, uint32_t status);

/* The entry with this code in a table that ends with one that has no name, or NULL. */
const struct command *command_find(const struct command *table, uint32_t code);

/* The reply that refuses a control request, or NULL with no memory. */
#define control_refuse(error, ...)                                                                 \
    json_pack("{s{siso}}", "error", "errno", error, "message", json_sprintf(__VA_ARGS__))
