/* A record of the PF commands and WQEs that the adapter sees, one JSON object a line. */
#pragma once

#include <stdio.h>

#include "command/command.h"
#include "firmware/channel.h"

struct trace {
    FILE *file; /* the creator's to close */
    bool failed;
};

/* Both do nothing without a trace. `command` is NULL for an unknown one. */
void trace_command(struct trace *trace, const struct command *command,
                   const union message_buffer *request, uint32_t request_size,
                   const union message_buffer *response);
void trace_wqe(struct trace *trace, enum mana_queue_type type, uint32_t queue_id, const void *wqe,
               uint32_t size);
