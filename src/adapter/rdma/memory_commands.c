/* PF commands for protection domains, memory regions and windows. */
#include "rdma/device.h"
#include "rdma/keys.h"

enum {
    KNOWN_ACCESS = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE | MANA_ACCESS_REMOTE_READ |
                   MANA_ACCESS_REMOTE_WRITE | MANA_ACCESS_REMOTE_ATOMIC | MANA_ACCESS_BIND,
};

static uint32_t create_pd(void *owner, const void *request, void *response)
{
    struct rdma *rdma = owner;
    uint32_t flags = ((const struct mana_create_pd_request *)request)->flags;
    struct mana_create_pd_response *reply = response;

    /* Short numbers are left out with the rest: ids here only rise. */
    if (flags & ~MANA_PD_ALLOW_RAW_MR)
        return EXT_STATUS_INVALID;
    struct pd *pd = device_room_for(rdma, OBJECT_PD) ? NULL : calloc(1, sizeof(*pd));

    reply->handle = pd ? device_add(rdma, OBJECT_PD, pd) : 0;
    if (!reply->handle) {
        free(pd);
        return EXT_STATUS_EXHAUSTED;
    }
    pd->id = reply->pd_id = (uint32_t)reply->handle;
    pd->allows_raw = flags & MANA_PD_ALLOW_RAW_MR;
    return MANA_STATUS_OK;
}

static uint32_t destroy_pd(void *owner, const void *request, UNUSED void *response)
{
    uint64_t handle = ((const struct mana_handle_request *)request)->handle;
    struct pd *pd = device_find(owner, OBJECT_PD, handle);

    if (!pd)
        return EXT_STATUS_NOT_FOUND;
    if (pd->users)
        return command_refuse(EXT_STATUS_BUSY, "the PD has keys or queues");
    device_remove(owner, OBJECT_PD, handle);
    free(pd);
    return MANA_STATUS_OK;
}

static uint32_t cover_region(struct rdma *rdma, struct key *key, uint64_t handle, uint64_t address,
                             uint32_t access)
{
    const struct dma_region *region = dma_regions_find_complete(rdma->setup.regions, handle);
    bool changed_remotely = access & (MANA_ACCESS_REMOTE_WRITE | MANA_ACCESS_REMOTE_ATOMIC);

    if (!region)
        return command_refuse(EXT_STATUS_NOT_FOUND, "the MR's region is missing or incomplete");
    if ((access & ~(uint32_t)KNOWN_ACCESS) || address + region->length - 1 < address ||
        (changed_remotely && !(access & MANA_ACCESS_LOCAL_WRITE)))
        return command_refuse(EXT_STATUS_INVALID, "the range wraps, or access %#x is not allowed",
                              access);
    key->address = address;
    key->length = region->length;
    key->access = access | MANA_ACCESS_LOCAL_READ;
    key->region = dma_regions_take(rdma->setup.regions, handle);
    return MANA_STATUS_OK;
}

static uint32_t cover_bus(struct rdma *rdma, struct key *key)
{
    if (!key->pd->allows_raw)
        return command_refuse(EXT_STATUS_INVALID, "the PD does not allow an MR of bus addresses");
    if (dma_region_create_whole_bus(rdma->setup.space, &key->region) < 0)
        return EXT_STATUS_EXHAUSTED;
    key->length = key->region->length;
    key->access = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE;
    return MANA_STATUS_OK;
}

static uint32_t cover(struct rdma *rdma, struct key *key, const struct mana_create_mr_request *mr)
{
    switch (mr->kind) {
    case MANA_MR_RAW:
        return cover_bus(rdma, key);
    case MANA_MR_VIRTUAL:
        return cover_region(rdma, key, mr->virt.region, mr->virt.address, mr->virt.access);
    case MANA_MR_ZERO_BASED:
        return cover_region(rdma, key, mr->zero_based.region, 0, mr->zero_based.access);
    case MANA_MR_WINDOW_1:
    case MANA_MR_WINDOW_2:
        return MANA_STATUS_OK;
    default:
        return EXT_STATUS_INVALID;
    }
}

static uint32_t create_mr(void *owner, const void *request, void *response)
{
    const struct mana_create_mr_request *create = request;
    struct mana_create_mr_response *reply = response;
    struct pd *pd = device_find(owner, OBJECT_PD, create->pd);
    struct key *key;

    if (!pd)
        return EXT_STATUS_NOT_FOUND;
    uint32_t status = key_create(owner, pd, create->kind, &key);

    if (status)
        return status;
    status = cover(owner, key, create);
    if (status) {
        key_destroy(owner, key);
        return status;
    }
    reply->handle = key->handle;
    reply->lkey = reply->rkey = key->value;
    return MANA_STATUS_OK;
}

static uint32_t destroy_mr(void *owner, const void *request, UNUSED void *response)
{
    uint64_t handle = ((const struct mana_handle_request *)request)->handle;
    struct key *key = device_find(owner, OBJECT_MR, handle);

    if (!key)
        key = device_find(owner, OBJECT_WINDOW, handle);
    if (!key)
        return EXT_STATUS_NOT_FOUND;
    if (key->bound_windows)
        return command_refuse(EXT_STATUS_BUSY, "a window is bound to the MR");
    key_destroy(owner, key);
    return MANA_STATUS_OK;
}

static uint32_t replace_mr(void *owner, const void *request, UNUSED void *response)
{
    const struct ext_replace_mr_request *replace = request;
    struct key *mr = device_find(owner, OBJECT_MR, replace->mr);
    struct key *replacement = device_find(owner, OBJECT_MR, replace->replacement);

    if (!mr || !replacement || mr == replacement)
        return EXT_STATUS_NOT_FOUND;
    if (mr->bound_windows || replacement->bound_windows)
        return EXT_STATUS_BUSY;
    key_replace(owner, mr, replacement);
    return MANA_STATUS_OK;
}

const struct command memory_commands[] = {
    COMMAND_FOR(MANA_DEVICE_NONE, MANA_CMD_CREATE_PD, create_pd, mana_create_pd_request,
                mana_create_pd_response),
    COMMAND_FOR(MANA_DEVICE_NONE, MANA_CMD_DESTROY_PD, destroy_pd, mana_handle_request,
                mana_response),
    COMMAND_FOR(MANA_DEVICE_NONE, MANA_CMD_CREATE_MR, create_mr, mana_create_mr_request,
                mana_create_mr_response),
    COMMAND_FOR(MANA_DEVICE_NONE, MANA_CMD_DESTROY_MR, destroy_mr, mana_handle_request,
                mana_response),
    RDMA_COMMAND(EXT_REPLACE_MR, replace_mr, ext_replace_mr_request, mana_response),
    {0},
};
