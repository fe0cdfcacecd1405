/* A record of the PF commands and WQEs that the adapter sees, one JSON object a line. */
#pragma once

#include "firmware/channel.h"
#include "firmware/command.h"

struct trace;

/* Creates or empties the file. Returns 0 or a negative errno. */
int trace_open(const char *path, struct trace **opened);

/* This and the calls below do nothing without a trace. */
void trace_close(struct trace *trace);

/* `command` is NULL for an unknown one. */
void trace_command(struct trace *trace, const struct command *command,
                   const union message_buffer *request, uint32_t request_size,
                   const union message_buffer *response);

/* Its form is that of struct rdma_setup's hook, and `owner` is the trace. */
void trace_wqe(void *owner, const struct queue *queue, const void *wqe, uint32_t size);
