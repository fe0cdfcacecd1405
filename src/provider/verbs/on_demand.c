/* The engines copy with the processor, which pages on demand as it is. So little is left to do. */
#include "verbs/on_demand.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/rdma/keys.h"

enum {
    PLACEMENTS = 1 << 6 | 1 << 7, /* flush and atomic write, in newer headers */
    MESSAGES = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV,
    RELIABLE = MESSAGES | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC |
               PLACEMENTS,
};

void on_demand_describe(const struct context *context, struct ibv_device_attr_ex *attr)
{
    if (!on_demand_is_offered(context))
        return;
    attr->odp_caps = (struct ibv_odp_caps){
        .general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
        .per_transport_caps = {.rc_odp_caps = RELIABLE,
                               .uc_odp_caps = MESSAGES | IBV_ODP_SUPPORT_WRITE,
                               .ud_odp_caps = MESSAGES},
    };
    attr->xrc_odp_caps = RELIABLE & ~IBV_ODP_SUPPORT_RECV;
}

bool pages_populate(const void *address, size_t length, bool writable)
{
    uintptr_t start = align_down((uintptr_t)address, (uint64_t)getpagesize());

    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be any number, null included
    return !length || madvise((void *)start, (uintptr_t)address - start + length,
                              writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

/* Checks a segment, with the errors that Linux's drivers give, and finds its first byte. */
static int locate(const struct ibv_pd *pd, const struct ibv_sge *segment, bool writable,
                  const void **address)
{
    struct context *context = context_of(pd->context);
    struct key_spec spec = {0};

    with_engines (context) {
        const struct engine_key *key = key_find(&host->shared, segment->lkey);

        if (key && !key_is_window(key))
            spec = key->spec;
    }
    if (!spec.value || spec.value != segment->lkey)
        return context_refuse(context, ENOENT, "no region has lkey %#x", segment->lkey);
    if (spec.memory.lease)
        return context_refuse(context, EINVAL, "lkey %#x lacks IBV_ACCESS_ON_DEMAND", spec.value);
    if (spec.pd != pd->handle)
        return context_refuse(context, EPERM, "lkey %#x is another pd's", spec.value);
    if (writable && !(spec.access & MANA_ACCESS_LOCAL_WRITE))
        return context_refuse(context, EPERM, "lkey %#x lacks IBV_ACCESS_LOCAL_WRITE", spec.value);
    if (!range_contains(spec.address, spec.length, segment->addr, segment->length))
        return context_refuse(context, EFAULT, "lkey %#x does not cover the %u bytes at %#" PRIx64,
                              spec.value, segment->length, segment->addr);
    *address = memory_address(&spec.memory, segment->addr - spec.address);
    return 0;
}

static int prefetch(const struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                    const struct ibv_sge *segment)
{
    bool writable = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    const void *address = NULL;
    int error = locate(pd, segment, writable, &address);

    /* Pages that are there need nothing more. Without the flag, the rest is only a hint. */
    if (error || advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT ||
        pages_populate(address, segment->length, writable) || !(flags & IBV_ADVISE_MR_FLAG_FLUSH))
        return error;
    return context_refuse(context_of(pd->context), EFAULT,
                          "the %u bytes at %p are not all mapped and %s", segment->length, address,
                          writable ? "writable" : "readable");
}

int on_demand_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                     struct ibv_sge *segments, uint32_t count)
{
    struct context *context = context_of(pd->context);
    int error = 0;

    if (context->disowned || context->dead)
        error = context->disowned ? -EPERM : -EIO;
    else if (!on_demand_is_offered(context))
        error = context_refuse(context, EOPNOTSUPP, "advice is for on-demand paging");
    else if ((unsigned)advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
        error = context_refuse(context, EOPNOTSUPP, "advice is %u, which is not known", advice);
    else if ((flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH) || !count)
        error = context_refuse(context, EINVAL,
                               "advice needs a segment, and has only the flag "
                               "IBV_ADVISE_MR_FLAG_FLUSH");
    for (uint32_t i = 0; i < count && !error; i++)
        error = prefetch(pd, advice, flags, &segments[i]);
    return as_errno(error);
}
