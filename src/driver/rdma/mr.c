/* Memory regions: a range is reserved, mapped, paged to the PF and then given keys. */
#include "contract/access.h"
#include "extension/commands.h"
#include "extension/region.h"
#include "gdma/command.h"
#include "gdma/region.h"
#include "mana/memory_commands.h"
#include "mana/registers.h"
#include "rdma/checks.h"
#include "rdma/private.h"
#include "rdma/usage.h"

/* IBV_ACCESS_HUGETLB is only a hint. */
#define KNOWN_ACCESS                                                                               \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |                   \
     IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB |  \
     IBV_ACCESS_ON_DEMAND)

static bool is_congruent(const struct mr_spec *spec)
{
    return !((spec->address ^ spec->iova) % MANA_PAGE_SIZE);
}

/* Whether the adapter is given no page of it. */
static bool is_pageless(const struct context *context, const struct mr_spec *spec)
{
    return context_capabilities(context)->pageless_mrs && !spec->dm && !spec->reservation &&
           (!spec->length || spec->access & IBV_ACCESS_ON_DEMAND);
}

static int check_range(const struct context *context, const struct mr_spec *spec, bool pageless,
                       struct refusal *why)
{
    int error = pageless ? 0
                         : check_limit("length", spec->length, 1, "max_mr_size",
                                       context_capabilities(context)->max_mr_size, why);

    if (!error && spec->length && spec->length - 1 > UINT64_MAX - MAX(spec->address, spec->iova))
        return refuse(why, -EINVAL,
                      "%" PRIu64 " bytes at address %#" PRIx64 " and iova %#" PRIx64
                      " run past the end of the address space",
                      spec->length, spec->address, spec->iova);
    return error;
}

static int check_spec(const struct context *context, const struct mr_spec *spec,
                      struct refusal *why)
{
    const struct device *device = context->device;
    uint32_t access = spec->access;
    uint32_t known =
        KNOWN_ACCESS | (context_capabilities(context)->extended ? EXT_ACCESS_FLUSH : 0);
    bool pageless = is_pageless(context, spec);

    /* It needs the engines to be in the client. */
    if (access & IBV_ACCESS_ON_DEMAND && (!pageless || bus_info(device->gdma.bus)->client_maps))
        return refuse(why, -EOPNOTSUPP,
                      "access has IBV_ACCESS_ON_DEMAND, and %s does not page this on demand",
                      device->name);
    if (access & ~known)
        return refuse(why, -EINVAL, "access is %#x, and the known flags are %#x", access, known);
    if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
        !(access & IBV_ACCESS_LOCAL_WRITE))
        return refuse(why, -EINVAL,
                      "access is %#x: remote writes and atomics also need IBV_ACCESS_LOCAL_WRITE",
                      access);
    if (!(access & IBV_ACCESS_ZERO_BASED) && !is_congruent(spec))
        return refuse(why, -EINVAL,
                      "iova %#" PRIx64 " and address %#" PRIx64
                      " must have the same offset in a page",
                      spec->iova, spec->address);
    if (spec->dm && (!(access & IBV_ACCESS_ZERO_BASED) || spec->reservation ||
                     !range_contains(0, spec->dm->length, spec->address, spec->length)))
        return refuse(why, -EINVAL,
                      "a region of device memory needs IBV_ACCESS_ZERO_BASED, and must lie in its "
                      "%" PRIu64 " bytes",
                      spec->dm->length);
    return check_range(context, spec, pageless, why);
}

static struct bus_range range_of(const struct context *context, const struct mr_spec *spec)
{
    return (struct bus_range){
        .address = spec->address,
        .length = spec->length,
        .key_address = is_congruent(spec) ? spec->iova : spec->address,
        .page_sizes = context_capabilities(context)->page_sizes,
        .writable = spec->access & IBV_ACCESS_LOCAL_WRITE,
    };
}

static int reserve(struct context *context, const struct bus_range *range,
                   struct bus_mapping **memory, struct refusal *why)
{
    int error = usage_charge(context->usage, USAGE_REGISTERED_BYTES, range->length, why);

    if (error)
        return error;
    error = bus_reserve(context->bus, range, memory);
    if (!error)
        return 0;
    *memory = NULL;
    usage_credit(context->usage, USAGE_REGISTERED_BYTES, range->length);
    return refuse(why, error, "%s", bus_reason());
}

static void unreserve(struct context *context, struct bus_mapping *memory)
{
    if (!memory)
        return;
    usage_credit(context->usage, USAGE_REGISTERED_BYTES, memory->length);
    dma_release(&context->device->gdma, memory);
}

int reservation_create(struct context *context, const struct mr_spec *spec,
                       struct reservation **out, struct refusal *why)
{
    struct device *device = context->device;

    if (!bus_info(device->gdma.bus)->client_maps)
        return refuse(why, -EOPNOTSUPP, "clients of %s do not map their own memory", device->name);
    int error = check_range(context, spec, false, why);

    if (error)
        return error;
    struct reservation *reservation =
        object_new(context, OBJECT_MAPPING, sizeof(*reservation), why);

    if (!reservation)
        return -ENOMEM;
    reservation->range = range_of(context, spec);
    error = reserve(context, &reservation->range, &reservation->memory, why);
    if (!error)
        *out = reservation;
    return object_finish(&reservation->object, error);
}

void reservation_release(struct object *object)
{
    unreserve(object->context, ((struct reservation *)object)->memory);
}

/* Until the region is complete, memory from a reservation still belongs to that. */
static int find_memory(struct context *context, const struct mr_spec *spec,
                       struct bus_mapping **memory, struct refusal *why)
{
    struct bus_range range = range_of(context, spec);
    const struct reservation *given = spec->reservation;

    if (!bus_info(context->device->gdma.bus)->client_maps)
        return reserve(context, &range, memory, why);
    if (!given || given->spent || given->range.address != range.address ||
        given->range.length != range.length || given->range.key_address != range.key_address ||
        given->range.writable < range.writable)
        return refuse(why, -EINVAL,
                      "a region on %s needs an unused mapping of the same range and access",
                      context->device->name);
    spec->reservation->spent = true;
    *memory = given->memory;
    return 0;
}

/* The key's address is the one given now, whatever it was when the pages were mapped. */
static int create_key(struct gdma *gdma, const struct mr_spec *spec, uint64_t region, struct mr *mr,
                      struct refusal *why)
{
    struct mana_create_mr_request request = {.pd = spec->pd->adapter_handle};
    struct mana_create_mr_response response;

    if (spec->dm) {
        request.kind = MANA_MR_DEVICE_MEMORY;
        request.device_memory.handle = spec->dm->adapter_handle;
        request.device_memory.offset = spec->address;
        request.device_memory.length = spec->length;
        request.device_memory.access = contract_region_access(spec->access);
    } else if (is_pageless(mr->object.context, spec)) {
        request.kind = EXT_MR_PAGELESS;
        request.virt.access = contract_region_access(spec->access);
        mr->iova = spec->access & IBV_ACCESS_ZERO_BASED ? 0 : spec->iova;
    } else if (spec->access & IBV_ACCESS_ZERO_BASED) {
        request.kind = MANA_MR_ZERO_BASED;
        request.zero_based.region = region;
        request.zero_based.access = contract_region_access(spec->access);
    } else {
        request.kind = MANA_MR_VIRTUAL;
        request.virt.region = region;
        request.virt.address = mr->iova = spec->iova;
        request.virt.access = contract_region_access(spec->access);
    }
    int error = GDMA_CALL(gdma, MANA_CMD_CREATE_MR, &request, &response, why);

    if (error) {
        region_destroy(gdma, region);
        return error;
    }
    mr->adapter_handle = response.handle;
    mr->lkey = response.lkey;
    mr->rkey = response.rkey;
    return 0;
}

/* Fills in a zeroed region. settle() must follow, whatever the outcome. */
static int build(struct mr *mr, const struct mr_spec *spec, struct refusal *why)
{
    struct context *context = mr->object.context;
    struct gdma *gdma = &context->device->gdma;
    struct bus_outcome outcome = {.why = why};
    uint64_t region;

    mr->pd = spec->pd;
    mr->pd->object.users++;
    mr->address = spec->address;
    mr->length = spec->length;
    mr->access = spec->access;
    mr->dm = spec->dm;
    if (mr->dm)
        mr->dm->object.users++;
    if (mr->dm || is_pageless(context, spec))
        return create_key(gdma, spec, 0, mr, why);
    int error = find_memory(context, spec, &mr->memory, why);

    if (!error)
        error = gdma_await_bus(gdma, bus_map(mr->memory, gdma_bus_done, &outcome), &outcome);
    if (error)
        return error;
    struct region_pages pages = {mr->memory, 0, mr->memory->page_offset, spec->length};

    error = region_create(gdma, &pages, &region, why);
    return error ? error : create_key(gdma, spec, region, mr, why);
}

/* Leaves a reservation's memory with one owner: the region, or after an error the reservation. */
static void settle(struct mr *mr, const struct mr_spec *spec, int error)
{
    if (!spec->reservation)
        return;
    if (error) {
        mr->memory = NULL;
    } else {
        spec->reservation->memory = NULL;
        object_release(&spec->reservation->object);
    }
}

int mr_create(const struct mr_spec *spec, struct mr **out, struct refusal *why)
{
    struct context *context = spec->pd->object.context;
    int error = check_spec(context, spec, why);

    if (error)
        return error;
    struct mr *mr = object_new(context, OBJECT_MR, sizeof(*mr), why);

    if (!mr)
        return -ENOMEM;
    error = build(mr, spec, why);
    settle(mr, spec, error);
    if (!error)
        *out = mr;
    return object_finish(&mr->object, error);
}

/* Only a bound window may keep a key on its memory. Any other failure resets the function. */
static int judge_revocation(struct mr *mr, int error, const struct refusal *failure,
                            struct refusal *why)
{
    if (error == -EBUSY && mr->object.context->counts[OBJECT_MW])
        return refuse(why, error, "the region with lkey %#x still has a window bound to it",
                      mr->lkey);
    if (error)
        gdma_fail(object_gdma(&mr->object), "%s", failure->text);
    return 0;
}

/* Moves the keys to `spare`: peers that hold them need not be told of a re-registration. */
static int pass_keys(struct mr *mr, struct mr *spare, struct refusal *why)
{
    struct ext_replace_mr_request request = {.mr = mr->adapter_handle,
                                             .replacement = spare->adapter_handle};
    struct refusal failure;
    int error = GDMA_SEND(object_gdma(&mr->object), EXT_REPLACE_MR, &request, &failure);

    error = judge_revocation(mr, error, &failure, why);
    if (error)
        return error;
    spare->adapter_handle = mr->adapter_handle;
    spare->lkey = mr->lkey;
    spare->rkey = mr->rkey;
    mr->adapter_handle = 0;
    return 0;
}

int mr_modify(struct mr *mr, const struct mr_spec *spec, struct refusal *why)
{
    struct device *device = mr->object.context->device;
    struct mr spare = {.object = mr->object};
    int error = check_extended(device, "re-registration", why);

    if (!error)
        error = check_spec(mr->object.context, spec, why);
    if (error)
        return error;
    error = build(&spare, spec, why);
    if (!error)
        error = pass_keys(mr, &spare, why);
    settle(&spare, spec, error);
    if (!error) {
        struct mr old = *mr;

        spare.object = mr->object;
        *mr = spare;
        spare = old;
    }
    mr_release(&spare.object);
    return error;
}

int mr_revoke(struct mr *mr, struct refusal *why)
{
    struct gdma *gdma = object_gdma(&mr->object);
    struct mana_handle_request request = {.handle = mr->adapter_handle};
    struct refusal failure;
    int error = GDMA_SEND(gdma, MANA_CMD_DESTROY_MR, &request, &failure);

    error = judge_revocation(mr, error, &failure, why);
    if (!error)
        mr->adapter_handle = 0;
    return error;
}

void mr_release(struct object *object)
{
    struct mr *mr = (struct mr *)object;
    struct mana_handle_request request = {.handle = mr->adapter_handle};

    if (mr->adapter_handle)
        GDMA_DESTROY(object_gdma(object), MANA_CMD_DESTROY_MR, &request);
    unreserve(object->context, mr->memory);
    if (mr->dm)
        mr->dm->object.users--;
    mr->pd->object.users--;
}
