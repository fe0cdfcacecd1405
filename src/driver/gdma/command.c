/* Frames PF commands, judges their replies, and resets a function whose state is in doubt. */
#include "gdma/command.h"

#include "gdma/command_table.h"

#include <string.h>

static void frame(const struct gdma *gdma, const struct command_kind *kind,
                  struct mana_request *request, size_t request_size, size_t response_size)
{
    const struct mana_device_id addressees[] = {
        [TO_FUNCTION] = {0},
        [TO_ETHERNET] = gdma->ethernet.id,
        [TO_RDMA] = gdma->rdma.id,
        [TO_GIVEN] = request->device,
    };

    *request = (struct mana_request){
        .header = {.code = kind->code,
                   .version = MAX(kind->request_version, 1),
                   .size = (uint32_t)request_size},
        .wanted = {.code = kind->code,
                   .version = MAX(kind->response_version, 1),
                   .size = (uint32_t)response_size},
        .device = addressees[kind->addressee],
    };
}

/* Returns 0 if the reply says what became of the command, be that success or not. */
static int check_reply(const struct gdma *gdma, const struct command_kind *kind,
                       const struct mana_response *response, size_t response_size, int length,
                       struct refusal *why)
{
    if (length == -ENODEV)
        return refuse(why, length, "the adapter has failed, and cannot %s", kind->name);
    if (length == -ETIMEDOUT)
        return refuse(why, length, "the PF did not answer in %u ms when asked to %s",
                      gdma->timeout_ms, kind->name);
    size_t least = kind->least_response ? kind->least_response : response_size;
    bool succeeded =
        response->status == MANA_STATUS_OK || response->status == MANA_STATUS_MORE_ENTRIES;
    /* Linux looks at the code and the length only in replies to its Ethernet driver. */
    bool is_exact = gdma->ordered || kind->addressee == TO_ETHERNET;

    if (length >= 0 && (!is_exact || (response->header.code == kind->code &&
                                      (!succeeded || (size_t)length >= least))))
        return 0;
    gdma->counters->bad_replies++;
    if (length < 0)
        return refuse(why, -EPROTO, "asked to %s, the PF sent more than the %zu bytes wanted",
                      kind->name, response_size);
    return refuse(why, -EPROTO,
                  "asked to %s, the PF sent %d bytes of code %#x, not %zu of code %#x", kind->name,
                  length, response->header.code, least, kind->code);
}

void gdma_begin(struct gdma *gdma, struct gdma_command *command, uint32_t code, void *request,
                size_t request_size, void *response, size_t response_size)
{
    *command = (struct gdma_command){
        .kind = command_kind(code),
        .request_size = request_size,
        .exchange.reply = response ? response : &command->bare,
        .exchange.capacity = response ? response_size : sizeof(command->bare),
    };
    memset(command->exchange.reply, 0, command->exchange.capacity);
    frame(gdma, command->kind, request, request_size, command->exchange.capacity);
    hwc_send(gdma, request, &command->exchange);
}

int gdma_finish(struct gdma *gdma, struct gdma_command *command, uint32_t wanted,
                struct refusal *why)
{
    const struct command_kind *kind = command->kind;
    const struct mana_response *reply = command->exchange.reply;
    int length = hwc_await(gdma, &command->exchange);
    struct refusal doubt;
    const char *meaning;

    if (length == -EMSGSIZE)
        return refuse(why, length, "the request to %s has %zu bytes, and the adapter takes %u",
                      kind->name, command->request_size, hwc_max_request(gdma));
    int error = check_reply(gdma, kind, reply, command->exchange.capacity, length, &doubt);

    if (error) {
        if (!kind->query)
            gdma_fail(gdma, "%s", doubt.text);
        if (gdma->broken)
            task_wait(&gdma->quiet);
        return refuse(why, error, "%s", doubt.text);
    }
    if (reply->status == wanted)
        return 0;
    gdma->counters->command_failures++;
    error = command_status_error(reply->status, &meaning);
    return refuse(why, error, "asked to %s, the PF answered with status %#x (%s)", kind->name,
                  reply->status, meaning);
}

int gdma_call(struct gdma *gdma, uint32_t code, void *request, size_t request_size, void *response,
              size_t response_size, struct refusal *why)
{
    struct gdma_command command;

    gdma_begin(gdma, &command, code, request, request_size, response, response_size);
    return gdma_finish(gdma, &command, MANA_STATUS_OK, why);
}

void gdma_destroy(struct gdma *gdma, uint32_t code, void *request, size_t request_size)
{
    struct refusal why;

    if (!gdma_call(gdma, code, request, request_size, NULL, 0, &why))
        return;
    gdma_fail(gdma, "%s", why.text);
    task_wait(&gdma->quiet);
}
