/* Device memory. */
#include "verbs/verbs.h"

static int copy_to(struct ibv_dm *dm UNUSED, uint64_t offset UNUSED, const void *from UNUSED,
                   size_t length UNUSED)
{
    return as_errno(-EOPNOTSUPP);
}

static int copy_from(void *to UNUSED, struct ibv_dm *dm UNUSED, uint64_t offset UNUSED,
                     size_t length UNUSED)
{
    return as_errno(-EOPNOTSUPP);
}

struct ibv_dm *dm_create(struct ibv_context *base, struct ibv_alloc_dm_attr *attr)
{
    struct context *context = context_of(base);
    SCOPED_REPLY(reply);

    if (attr->comp_mask)
        return fail_with(context_refuse(context, EINVAL, "device memory comp_mask %#x is not 0",
                                        attr->comp_mask));
    struct dm *dm = context_create(context, sizeof(*dm), "dm.create",
                                   json_pack("{s:o,s:I}", "length", field_hex(attr->length),
                                             "log_align_req", (json_int_t)attr->log_align_req),
                                   &reply);

    if (!dm)
        return NULL;
    dm->base = (struct ibv_dm){base, copy_to, copy_from, IBV_DM_MASK_HANDLE,
                               .handle = (uint32_t)field_number(reply.result, "dm")};
    dm->length = attr->length;
    if (!host_is_used(&context->host) || (dm->bytes = context_allocate(context, dm->length)))
        return &dm->base;
    dm_destroy(&dm->base);
    return fail_with(-ENOMEM);
}

int dm_destroy(struct ibv_dm *base)
{
    struct context *context = context_of(base->context);
    struct dm *dm = container_of(base, struct dm, base);

    if (context->disowned)
        return 0;
    int error = dm->users ? context_refuse(context, EBUSY, "dm %u is used by %u regions",
                                           base->handle, dm->users)
                          : context_destroy_handle(context, "dm", base->handle);

    if (error)
        return as_errno(error);
    context_free(context, dm->bytes);
    context_free(context, dm);
    return 0;
}
