/* PF commands for event queues and doorbell pages. */
#include <inttypes.h>

#include "firmware/firmware.h"
#include "mana/gdma_commands.h"

static uint32_t refuse_vector(const struct firmware *firmware, uint32_t vector)
{
    return command_refuse(EXT_STATUS_INVALID, "vector %u is not one of the function's %u", vector,
                          firmware->shared->interrupts.count);
}

static uint32_t refuse_eq(uint32_t id)
{
    return command_refuse(EXT_STATUS_NOT_FOUND, "there is no EQ %u", id);
}

PF_HANDLER(create_queue, const struct firmware *firmware, mana_create_queue_request,
           struct mana_create_queue_response *response)
{
    struct resources *shared = firmware->shared;
    struct dma_region *region = dma_regions_find_complete(&shared->regions, request->region);

    if (!firmware_device_is_registered(firmware, request->request.device))
        return command_refuse(EXT_STATUS_WRONG_STATE, "an EQ needs a registered device");
    if (request->type != MANA_QUEUE_EQ)
        return command_refuse(EXT_STATUS_INVALID, "create_queue makes EQs, not queues of type %u",
                              request->type);
    if (request->pd_id != WQ_BUS_PD)
        return command_refuse(EXT_STATUS_INVALID, "PD %#x is not the device's", request->pd_id);
    if (request->vector >= shared->interrupts.count)
        return refuse_vector(firmware, request->vector);
    if (!doorbells_page_is_allocated(&shared->queues, request->doorbell))
        return command_refuse(EXT_STATUS_NOT_FOUND, "doorbell page %u is not allocated",
                              request->doorbell);
    if (!region)
        return command_refuse(EXT_STATUS_NOT_FOUND, "there is no complete region %#" PRIx64,
                              request->region);
    if (!queue_region_is_ring(region, 0) || region->length != request->size)
        return command_refuse(EXT_STATUS_INVALID, "the region is not a ring of %u bytes",
                              request->size);

    int id = eq_create(&shared->queues, region, request->doorbell, request->vector);

    if (id < 0)
        return command_refuse(EXT_STATUS_EXHAUSTED, "there is no room for another EQ");
    dma_regions_take(&shared->regions, request->region);
    eq_find(&shared->queues, (uint32_t)id)->device = request->request.device.type;
    response->id = (uint32_t)id;
    return MANA_STATUS_OK;
}

PF_HANDLER(disable_queue, const struct firmware *firmware, mana_disable_queue_request,
           void *out UNUSED)
{
    if (request->type != MANA_QUEUE_EQ)
        return command_refuse(EXT_STATUS_INVALID, "disable_queue is for EQs, not type %u",
                              request->type);

    struct eq *eq = eq_find(&firmware->shared->queues, request->id);

    if (!eq)
        return refuse_eq(request->id);
    if (eq == firmware->channel.eq)
        return command_refuse(EXT_STATUS_BUSY, "EQ %u is the hardware channel's", request->id);
    eq_disable(eq);
    return MANA_STATUS_OK;
}

PF_HANDLER(test_eq, const struct firmware *firmware, mana_test_eq_request, void *out UNUSED)
{
    struct eq *eq = eq_find(&firmware->shared->queues, request->eq_id);

    if (!eq)
        return refuse_eq(request->eq_id);
    eq_post(eq, MANA_EQE_TEST, 0, 0);
    return MANA_STATUS_OK;
}

PF_HANDLER(move_eq, const struct firmware *firmware, mana_move_eq_request, void *out UNUSED)
{
    if (request->vector >= firmware->shared->interrupts.count)
        return refuse_vector(firmware, request->vector);

    struct eq *eq = eq_find(&firmware->shared->queues, request->eq_id);

    if (!eq)
        return refuse_eq(request->eq_id);
    eq->vector = request->vector;
    return MANA_STATUS_OK;
}

PF_HANDLER(allocate_doorbell, const struct firmware *firmware, mana_allocate_doorbell_request,
           struct mana_allocate_doorbell_response *response)
{
    if (request->resource != MANA_RESOURCE_DOORBELL_PAGE || request->count != 1 ||
        request->alignment > 1)
        return command_refuse(EXT_STATUS_INVALID,
                              "only single 4 KiB doorbell pages are allocated, not %u of kind %u "
                              "aligned to %u",
                              request->count, request->resource, request->alignment);

    int page = doorbells_allocate_page(&firmware->shared->queues, request->search_start);

    if (page < 0)
        return command_refuse(EXT_STATUS_EXHAUSTED, "no doorbell page from %u on is free",
                              request->search_start);
    response->doorbell = (uint32_t)page;
    return MANA_STATUS_OK;
}

PF_HANDLER(free_doorbell, struct firmware *firmware, mana_free_doorbell_request, void *out UNUSED)
{
    struct resources *shared = firmware->shared;

    if (request->resource != MANA_RESOURCE_DOORBELL_PAGE || request->count != 1)
        return command_refuse(EXT_STATUS_INVALID,
                              "only single doorbell pages are freed, not %u of kind %u",
                              request->count, request->resource);
    if (!doorbells_page_is_allocated(&shared->queues, request->doorbell))
        return command_refuse(EXT_STATUS_NOT_FOUND, "doorbell page %u is not allocated",
                              request->doorbell);
    if (shared->queues.page_users[request->doorbell] ||
        firmware_owns_page(firmware, request->doorbell))
        return command_refuse(EXT_STATUS_BUSY, "a queue still uses doorbell page %u",
                              request->doorbell);
    shared->queues.page_allocated[request->doorbell] = false;
    return MANA_STATUS_OK;
}

const struct command queue_commands[] = {
    PF_COMMAND(NONE, MANA_CMD_TEST_EQ, test_eq),
    PF_COMMAND(NONE, MANA_CMD_CREATE_QUEUE, create_queue),
    PF_COMMAND(NONE, MANA_CMD_DISABLE_QUEUE, disable_queue),
    PF_COMMAND(NONE, MANA_CMD_MOVE_EQ, move_eq),
    PF_COMMAND(NONE, MANA_CMD_ALLOCATE_DOORBELL, allocate_doorbell),
    PF_COMMAND(NONE, MANA_CMD_FREE_DOORBELL, free_doorbell),
    {0},
};
