/* Raw Ethernet queues. We only make them: the program posts and polls by itself, as DPDK does. */
#pragma once

#include "mana/direct.h"
#include "mana/message.h"
#include "verbs/verbs.h"

static inline bool context_is_ethernet(const struct context *context)
{
    return context->limits.vendor_part_id == MANA_DEVICE_ETHERNET;
}

/* Adds the verbs of an Ethernet context, and has those that post and poll refused. */
void raw_set_operations(struct verbs_context *verbs);

/* A queue pair with a table receives, and any other sends. Each returns as its manual page says. */
struct ibv_qp *raw_qp_create(struct context *context, struct ibv_qp_init_attr_ex *init);
int raw_qp_destroy(struct ibv_qp *base);

/* manadv_init_obj(). */
int raw_describe(struct mana_direct_objects *objects, uint64_t mask);
