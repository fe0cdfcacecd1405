/* PF commands for protection domains, memory regions, windows and device memory. */
#include <stdlib.h>
#include <sys/random.h>

#include "engine/rdma/keys.h"
#include "extension/region.h"
#include "extension/wqe.h"
#include "rdma/device.h"

enum {
    KNOWN_ACCESS = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE | MANA_ACCESS_REMOTE_READ |
                   MANA_ACCESS_REMOTE_WRITE | MANA_ACCESS_REMOTE_ATOMIC | MANA_ACCESS_BIND |
                   EXT_ACCESS_FLUSH,
};

struct device_memory {
    uint32_t users; /* MRs */
    uint64_t length;
    uint8_t bytes[];
};

/*
 * An MR or a window. The adapter's own engine is given each, and can reach those of a guest. A
 * program gives its own to its engines.
 */
struct rdma_key {
    struct key_spec spec;
    struct dma_region *region;           /* that it has taken, or NULL */
    struct device_memory *device_memory; /* that it lies in, or NULL */
    struct pd *pd;
    uint64_t handle;
};

PF_HANDLER(create_pd, struct rdma *rdma, mana_create_pd_request,
           struct mana_create_pd_response *reply)
{
    uint32_t flags = request->flags;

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

PF_HANDLER(destroy_pd, struct rdma *rdma, mana_handle_request, void *response UNUSED)
{
    struct pd *pd = device_find(rdma, OBJECT_PD, request->handle);

    if (!pd)
        return EXT_STATUS_NOT_FOUND;
    if (pd->users)
        return command_refuse(EXT_STATUS_BUSY, "the PD has keys or queues");
    device_remove(rdma, OBJECT_PD, request->handle);
    free(pd);
    return MANA_STATUS_OK;
}

PF_HANDLER(allocate_dm, struct rdma *rdma, mana_allocate_dm_request,
           struct mana_handle_response *reply)
{
    if (!request->length || request->flags)
        return command_refuse(EXT_STATUS_INVALID, "device memory has a length, and no flags");
    bool fits = request->length <= LIMIT_DEVICE_MEMORY_BYTES &&
                !device_room_for(rdma, OBJECT_DEVICE_MEMORY);
    struct device_memory *memory = fits ? calloc(1, sizeof(*memory) + request->length) : NULL;

    reply->handle = memory ? device_add(rdma, OBJECT_DEVICE_MEMORY, memory) : 0;
    if (!reply->handle) {
        free(memory);
        return EXT_STATUS_EXHAUSTED;
    }
    memory->length = request->length;
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_dm, struct rdma *rdma, mana_handle_request, void *response UNUSED)
{
    struct device_memory *memory = device_find(rdma, OBJECT_DEVICE_MEMORY, request->handle);

    if (!memory)
        return EXT_STATUS_NOT_FOUND;
    if (memory->users)
        return command_refuse(EXT_STATUS_BUSY, "an MR lies in the device memory");
    device_remove(rdma, OBJECT_DEVICE_MEMORY, request->handle);
    free(memory);
    return MANA_STATUS_OK;
}

static uint32_t cover_range(struct rdma_key *key, struct memory memory, uint64_t address,
                            uint64_t length, uint32_t access)
{
    bool changed_remotely = access & (MANA_ACCESS_REMOTE_WRITE | MANA_ACCESS_REMOTE_ATOMIC);

    if ((access & ~(uint32_t)KNOWN_ACCESS) || (length && address + length - 1 < address) ||
        (changed_remotely && !(access & MANA_ACCESS_LOCAL_WRITE)))
        return command_refuse(EXT_STATUS_INVALID, "the range wraps, or access %#x is not allowed",
                              access);
    key->spec.address = address;
    key->spec.length = length;
    key->spec.access = access | MANA_ACCESS_LOCAL_READ;
    key->spec.memory = memory;
    return MANA_STATUS_OK;
}

static uint32_t cover_device_memory(struct rdma *rdma, struct rdma_key *key,
                                    const struct mana_create_mr_request *mr)
{
    struct device_memory *memory =
        device_find(rdma, OBJECT_DEVICE_MEMORY, mr->device_memory.handle);
    uint64_t offset = mr->device_memory.offset, length = mr->device_memory.length;

    if (!memory)
        return EXT_STATUS_NOT_FOUND;
    if (!length || !range_contains(0, memory->length, offset, length))
        return command_refuse(EXT_STATUS_INVALID, "the MR does not lie in its device memory");
    key->device_memory = memory;
    memory->users++;
    return cover_range(key, (struct memory){.base = memory->bytes + offset}, 0, length,
                       mr->device_memory.access);
}

static uint32_t cover_region(struct rdma *rdma, struct rdma_key *key, uint64_t handle,
                             uint64_t address, uint32_t access)
{
    struct dma_region *region = dma_regions_find_complete(&rdma->shared->regions, handle);

    if (!region)
        return command_refuse(EXT_STATUS_NOT_FOUND, "the MR's region is missing or incomplete");
    return cover_range(key, dma_region_memory(region), address, region->length, access);
}

static uint32_t cover_bus(struct rdma *rdma, struct rdma_key *key)
{

    if (!key->pd->allows_raw)
        return command_refuse(EXT_STATUS_INVALID, "the PD does not allow an MR of bus addresses");
    key->spec.memory = dma_space_memory(&rdma->shared->space);
    key->spec.length = UINT64_MAX;
    key->spec.access = MANA_ACCESS_LOCAL_READ | MANA_ACCESS_LOCAL_WRITE;
    return MANA_STATUS_OK;
}

static uint32_t cover(struct rdma *rdma, struct rdma_key *key,
                      const struct mana_create_mr_request *mr)
{
    switch (mr->kind) {
    case MANA_MR_RAW:
        return cover_bus(rdma, key);
    case MANA_MR_VIRTUAL:
        return cover_region(rdma, key, mr->virt.region, mr->virt.address, mr->virt.access);
    case MANA_MR_ZERO_BASED:
        return cover_region(rdma, key, mr->zero_based.region, 0, mr->zero_based.access);
    case MANA_MR_DEVICE_MEMORY:
        return cover_device_memory(rdma, key, mr);
    case EXT_MR_PAGELESS:
        return rdma->extensions ? cover_range(key, (struct memory){0}, 0, 0, mr->virt.access)
                                : EXT_STATUS_INVALID;
    case MANA_MR_WINDOW_1:
    case MANA_MR_WINDOW_2:
        return MANA_STATUS_OK;
    default:
        return EXT_STATUS_INVALID;
    }
}

/*
 * A random value, so that a peer cannot guess it. At most an eighth of the names are taken, so few
 * draws are needed. The lowest and highest names are left out: programs use them to mean "no key".
 */
static bool draw(const struct engine_host *host, uint32_t *value)
{
    do {
        if (getrandom(value, sizeof(*value), 0) != sizeof(*value))
            return false;
    } while (*value < 0x10000 || *value >= 0xffff0000 || key_find(host, *value));
    return true;
}

static enum object_kind kind_of(const struct rdma_key *key)
{
    return key->spec.kind == MANA_MR_WINDOW_1 || key->spec.kind == MANA_MR_WINDOW_2 ? OBJECT_WINDOW
                                                                                    : OBJECT_MR;
}

void rdma_key_destroy(struct rdma *rdma, void *object)
{
    struct rdma_key *key = object;

    engine_key_remove(&rdma->fabric.own.host, key->spec.value);
    dma_region_destroy(key->region);
    if (key->device_memory)
        key->device_memory->users--;
    device_remove(rdma, kind_of(key), key->handle);
    key->pd->users--;
    free(key);
}

static uint32_t issue(struct rdma *rdma, struct rdma_key *key)
{
    struct engine_host *host = &rdma->fabric.own.host;
    uint32_t value;

    if (device_room_for(rdma, kind_of(key)) || !draw(host, &value))
        return EXT_STATUS_EXHAUSTED;
    key->spec.value = value;
    key->handle = device_add(rdma, kind_of(key), key);
    return key->handle && !engine_key_set(host, &key->spec) ? MANA_STATUS_OK : EXT_STATUS_EXHAUSTED;
}

PF_HANDLER(create_mr, struct rdma *rdma, mana_create_mr_request,
           struct mana_create_mr_response *reply)
{
    struct pd *pd = device_find(rdma, OBJECT_PD, request->pd);
    struct rdma_key *key = pd ? malloc(sizeof(*key)) : NULL;

    if (!key)
        return pd ? EXT_STATUS_EXHAUSTED : EXT_STATUS_NOT_FOUND;
    *key = (struct rdma_key){.spec = {.kind = request->kind, .pd = pd->id}, .pd = pd};
    pd->users++;
    uint32_t status = cover(rdma, key, request);
    bool has_region = request->kind == MANA_MR_VIRTUAL || request->kind == MANA_MR_ZERO_BASED;

    if (status || (status = issue(rdma, key))) {
        rdma_key_destroy(rdma, key);
        return status;
    }
    if (has_region)
        key->region = dma_regions_take(&rdma->shared->regions, request->kind == MANA_MR_VIRTUAL
                                                                   ? request->virt.region
                                                                   : request->zero_based.region);
    reply->handle = key->handle;
    reply->lkey = reply->rkey = key->spec.value;
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_mr, struct rdma *rdma, mana_handle_request, void *response UNUSED)
{
    struct rdma_key *mr = device_find(rdma, OBJECT_MR, request->handle);
    struct rdma_key *key = mr ? mr : device_find(rdma, OBJECT_WINDOW, request->handle);

    if (!key)
        return EXT_STATUS_NOT_FOUND;
    if (engine_key_is_busy(&rdma->fabric.own.host, key->spec.value))
        return command_refuse(EXT_STATUS_BUSY, "a window is bound to the MR");
    rdma_key_destroy(rdma, key);
    return MANA_STATUS_OK;
}

PF_HANDLER(replace_mr, struct rdma *rdma, ext_replace_mr_request, void *response UNUSED)
{
    struct rdma_key *mr = device_find(rdma, OBJECT_MR, request->mr);
    struct rdma_key *replacement = device_find(rdma, OBJECT_MR, request->replacement);

    if (!mr || !replacement || mr == replacement)
        return EXT_STATUS_NOT_FOUND;
    if (engine_key_is_busy(&rdma->fabric.own.host, mr->spec.value) ||
        engine_key_is_busy(&rdma->fabric.own.host, replacement->spec.value))
        return EXT_STATUS_BUSY;
    const struct rdma_key old = *mr;

    mr->spec = replacement->spec;
    mr->spec.value = old.spec.value;
    mr->pd = replacement->pd;
    mr->region = replacement->region;
    mr->device_memory = replacement->device_memory;
    engine_key_set(&rdma->fabric.own.host, &mr->spec);
    replacement->region = old.region;
    replacement->device_memory = old.device_memory;
    replacement->pd = old.pd;
    rdma_key_destroy(rdma, replacement);
    return MANA_STATUS_OK;
}

const struct command memory_commands[] = {
    PF_COMMAND(NONE, MANA_CMD_CREATE_PD, create_pd),
    PF_COMMAND(NONE, MANA_CMD_DESTROY_PD, destroy_pd),
    PF_COMMAND(NONE, MANA_CMD_CREATE_MR, create_mr),
    PF_COMMAND(NONE, MANA_CMD_DESTROY_MR, destroy_mr),
    PF_COMMAND(NONE, MANA_CMD_ALLOCATE_DM, allocate_dm),
    PF_COMMAND(NONE, MANA_CMD_DESTROY_DM, destroy_dm),
    PF_COMMAND(RDMA, EXT_REPLACE_MR, replace_mr),
    {0},
};
