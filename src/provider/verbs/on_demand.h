/* On-demand paging: a region with no lease, which reaches whatever is mapped at its addresses. */
#pragma once

#include "context/context.h"

static inline bool on_demand_is_offered(const struct context *context)
{
    return context->extended && host_is_used(&context->host);
}

/* Fills in the capability bits, if it is offered. */
void on_demand_describe(const struct context *context, struct ibv_device_attr_ex *attr);

/* ibv_advise_mr(). */
int on_demand_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                     struct ibv_sge *segments, uint32_t count);

/* Faults pages in. False if any is missing or protected. */
bool pages_populate(const void *address, size_t length, bool writable);
