/* Checks each PF request's framing, and hands it to the part that owns its command. */
#include "firmware/firmware.h"

#include <string.h>

#include "ethernet/ethernet.h"
#include "firmware/grudging.h"
#include "rdma/device.h"

void firmware_reset(struct firmware *firmware)
{
    struct resources *shared = firmware->shared;

    channel_close(&firmware->channel);
    rdma_reset(firmware->rdma);
    ethernet_reset(firmware->ethernet);
    eq_disable_all(&shared->queues);
    dma_regions_clear(&shared->regions);
    memset(shared->queues.page_allocated, 0, sizeof(shared->queues.page_allocated));
    firmware->extensions = firmware->rdma->suspended = false;
    memset(firmware->device_pages, 0, sizeof(firmware->device_pages));
    memset(firmware->registered, 0, sizeof(firmware->registered));
}

/* The command with this code, or NULL, and in `*owner` what it runs on. */
static const struct command *find_command(struct firmware *firmware, uint32_t code, void **owner)
{
    const struct command *const own[] = {region_commands, queue_commands, device_commands, NULL};
    const struct command *command = command_find(own, code);

    *owner = firmware;
    if (!command) {
        *owner = firmware->rdma;
        command = rdma_find_command(*owner, code);
    }
    if (!command) {
        *owner = firmware->ethernet;
        command = command_find((const struct command *[]){ethernet_commands, NULL}, code);
    }
    return command;
}

bool firmware_device_is_registered(const struct firmware *firmware, struct mana_device_id device)
{
    return device.type < ARRAY_SIZE(firmware->registered) && device.instance == 0 &&
           firmware->registered[device.type];
}

static bool is_response_size(uint32_t size)
{
    return size >= sizeof(struct mana_response) && size <= MANA_MESSAGE_MAX_SIZE;
}

static uint32_t check(const struct firmware *firmware, const struct command *command,
                      const struct mana_request *request, uint32_t size)
{
    const struct mana_message_header *header = &request->header;

    if (header->type != 0 || header->version == 0)
        return command_refuse(EXT_STATUS_INVALID, "its header has type %u and version %u",
                              header->type, header->version);
    if (header->size > size)
        return command_refuse(EXT_STATUS_INVALID, "its header says %u bytes, and its SGE holds %u",
                              header->size, size);
    if (!is_response_size(request->wanted.size))
        return command_refuse(EXT_STATUS_INVALID, "it wants a response of %u bytes",
                              request->wanted.size);
    if (!command)
        return command_refuse(MANA_STATUS_UNKNOWN_COMMAND, "there is no command %#x", header->code);
    if (header->size < command->request_size)
        return command_refuse(EXT_STATUS_INVALID, "%s takes %u bytes, not %u", command->name,
                              command->request_size, header->size);
    if (command->device == MANA_DEVICE_NONE)
        return MANA_STATUS_OK;
    if (request->device.type != command->device)
        return command_refuse(EXT_STATUS_INVALID, "%s is for device type %u, not %u", command->name,
                              command->device, request->device.type);
    if (!firmware_device_is_registered(firmware, request->device))
        return command_refuse(EXT_STATUS_WRONG_STATE, "%s is for a device that is not registered",
                              command->name);
    return MANA_STATUS_OK;
}

void firmware_execute(struct firmware *firmware, const union message_buffer *request, uint32_t size,
                      uint32_t forced_status, union message_buffer *response)
{
    const struct mana_request *asked = &request->request;
    void *owner;
    const struct command *command = find_command(firmware, asked->header.code, &owner);
    uint32_t status = forced_status ? forced_status : check(firmware, command, asked, size);
    bool grudging = firmware->shared->profile.grudging;

    memset(response, 0, sizeof(*response));
    if (status == MANA_STATUS_OK && grudging)
        status = grudging_check(firmware, request);
    if (status == MANA_STATUS_OK)
        status = command->run(owner, request, response);
    command_log_outcome(command, status);

    /* Linux takes neither more bytes than it asked for nor, from the Ethernet device, fewer. */
    response->response = (struct mana_response){
        .header = {.code = asked->header.code,
                   .version = asked->wanted.version,
                   .slot = asked->header.slot,
                   .size = is_response_size(asked->wanted.size) ? asked->wanted.size
                                                                : sizeof(struct mana_response)},
        .device = asked->device,
        .activity = asked->activity,
        .status = status,
    };
    if (grudging)
        grudging_amend(request, response);
    trace_command(firmware->trace, command, request, MIN(size, asked->header.size), response);
}
