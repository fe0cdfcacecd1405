/* Domains, and the counts that keep one from being destroyed while it is in use. */
#include "verbs/verbs.h"

enum {
    ALLOW_UNPROTECTED_MEMORY = 1 << 2, /* of newer headers: a permission that we have no use for */
    PARENT_FIELDS = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
                    IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT | ALLOW_UNPROTECTED_MEMORY,
};

struct ibv_pd *pd_create(struct ibv_context *base)
{
    SCOPED_REPLY(reply);
    struct pd *pd =
        context_create(context_of(base), sizeof(*pd), "pd.create", json_object(), &reply);

    if (!pd)
        return NULL;
    pd->base = (struct ibv_pd){base, (uint32_t)field_number(reply.result, "pd")};
    return &pd->base;
}

struct ibv_pd *pd_create_parent(struct ibv_context *base, struct ibv_parent_domain_init_attr *attr)
{
    struct context *context = context_of(base);
    bool has_allocator = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;

    if (!attr->pd || attr->pd->context != base || (attr->td && attr->td->context != base))
        return fail_with(context_refuse(context, EINVAL,
                                        "a parent domain needs a pd, and any td, of its context"));
    if (attr->comp_mask & ~(uint32_t)PARENT_FIELDS)
        return fail_with(context_refuse(
            context, EINVAL, "parent domain comp_mask %#x has unknown bits", attr->comp_mask));
    if (has_allocator && (!attr->alloc || !attr->free))
        return fail_with(context_refuse(context, EINVAL, "an allocator needs alloc and free"));
    struct pd *pd = context_allocate(context, sizeof(*pd));

    if (!pd)
        return fail_with(-ENOMEM);
    pd->base = *attr->pd;
    pd->wrapped = pd_of(attr->pd);
    pd->wrapped->users++;
    if (has_allocator) {
        pd->allocator.alloc = attr->alloc;
        pd->allocator.free = attr->free;
    }
    if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
        pd->allocator.pd_context = attr->pd_context;
    if (attr->td) {
        pd->td = container_of(attr->td, struct td, base);
        pd->td->users++;
    }
    return &pd->base;
}

int pd_destroy(struct ibv_pd *base)
{
    struct context *context = context_of(base->context);
    struct pd *pd = pd_of(base);
    int error = 0;

    if (pd->users)
        error = context_refuse(context, EBUSY, "pd %u still has %u object%s to be destroyed first",
                               base->handle, pd->users, pd->users == 1 ? "" : "s");
    else if (!pd->wrapped)
        error = context_destroy_handle(context, "pd", base->handle);
    if (error)
        return as_errno(error);
    if (pd->wrapped)
        pd->wrapped->users--;
    if (pd->td)
        pd->td->users--;
    context_free(context, pd);
    return 0;
}

struct ibv_td *td_create(struct ibv_context *base, struct ibv_td_init_attr *attr)
{
    if (attr->comp_mask)
        return fail_with(-EINVAL);
    struct td *td = context_allocate(context_of(base), sizeof(*td));

    if (!td)
        return fail_with(-ENOMEM);
    td->base.context = base;
    return &td->base;
}

int td_destroy(struct ibv_td *base)
{
    struct td *td = container_of(base, struct td, base);

    if (td->users)
        return as_errno(-EBUSY);
    context_free(context_of(base->context), td);
    return 0;
}
