/* How a part of the adapter offers PF commands to the hardware channel. */
#pragma once

#include <stdint.h>

#include "mana/message.h"

struct command {
    uint32_t code;
    const char *name;
    /* The device that must be named and registered; MANA_DEVICE_NONE takes any. */
    enum mana_device_type device;
    uint32_t request_size; /* the least that is accepted */
    uint32_t response_size;
    /*
     * Returns the status. Both buffers are private, aligned, MANA_MESSAGE_MAX_SIZE long and padded
     * with zeros. The channel fills in the response's header.
     */
    uint32_t (*run)(void *owner, const void *request, void *response);
};
