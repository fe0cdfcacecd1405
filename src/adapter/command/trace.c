/* A record of the PF commands and WQEs that the adapter sees, one JSON object a line. */
#include "command/command.h"

#include <jansson.h>

#include "base/log.h"

static json_t *hex(const void *bytes, uint32_t size)
{
    static const char digits[] = "0123456789abcdef";
    char text[2 * MANA_MESSAGE_MAX_SIZE];
    size_t length = 0;

    for (const uint8_t *byte = bytes; length < 2 * (size_t)size; byte++) {
        text[length++] = digits[*byte >> 4];
        text[length++] = digits[*byte & 0xf];
    }
    return json_stringn(text, length);
}

/* Each line is flushed, so that the trace is whole when a driver has crashed the guest. */
static void write_record(struct trace *trace, json_t *record)
{
    if (!record || json_dumpf(record, trace->file, JSON_COMPACT) < 0 ||
        fputc('\n', trace->file) == EOF || fflush(trace->file) == EOF) {
        log_error("the trace ends here, because it cannot be written: %m");
        trace->failed = true;
    }
    json_decref(record);
}

void trace_command(struct trace *trace, const struct command *command,
                   const union message_buffer *request, uint32_t request_size,
                   const union message_buffer *response)
{
    if (!trace || trace->failed)
        return;
    write_record(trace,
                 json_pack("{s:s,s:I,s:I,s:o,s:o}", "command", command ? command->name : "unknown",
                           "code", (json_int_t)request->request.header.code, "status",
                           (json_int_t)response->response.status, "request",
                           hex(request, request_size), "response",
                           hex(response, response->response.header.size)));
}

void trace_wqe(struct trace *trace, enum mana_queue_type type, uint32_t queue_id, const void *wqe,
               uint32_t size)
{
    if (!trace || trace->failed)
        return;
    write_record(trace, json_pack("{s:s,s:I,s:o}", "wqe", type == MANA_QUEUE_SQ ? "sq" : "rq",
                                  "queue", (json_int_t)queue_id, "bytes", hex(wqe, size)));
}

void trace_doorbell(struct trace *trace, uint32_t offset, uint64_t value)
{
    if (!trace || trace->failed)
        return;
    write_record(trace, json_pack("{s:I,s:o}", "doorbell", (json_int_t)offset, "bytes",
                                  hex(&value, sizeof(value))));
}
