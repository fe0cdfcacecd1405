/* Raw packet queue pairs, work queues and their tables, by libmana's rules. */
#include "verbs/raw.h"

#include <stdio.h>

#include "mana/ethernet_commands.h"
#include "verbs/device.h"

/* What a send queue and a receive queue have in common. */
struct raw_queue {
    struct ring_spec ring;
    uint32_t depth;
    uint32_t vport_offset;
};

struct raw_wq {
    struct ibv_wq base;
    struct raw_queue queue;
    atomic_uint users; /* places in tables */
};

struct raw_table {
    struct ibv_rwq_ind_table base;
    atomic_uint users;
    uint32_t count;
    struct raw_wq *wqs[MANA_RSS_ENTRIES];
};

struct raw_qp {
    struct qp qp; /* only as much of it as lets the daemon refuse the other verbs */
    struct raw_queue send;
    struct raw_table *table; /* or NULL */
};

static struct raw_wq *wq_of(struct ibv_wq *base)
{
    return container_of(base, struct raw_wq, base);
}

static struct raw_qp *raw_qp_of(struct ibv_qp *base)
{
    return container_of(qp_of(base), struct raw_qp, qp);
}

struct queue_spec {
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    uint32_t depth, sges, most_sges;
    uint32_t port; /* 0 for a receive queue */
};

static int check_queue(struct context *context, const struct queue_spec *spec)
{
    struct ibv_context *base = &context->verbs.context;

    if (!spec->pd || !spec->cq || spec->pd->context != base || spec->cq->context != base)
        return context_refuse(context, EINVAL, "a raw queue needs a pd and a CQ of its context");
    if (!spec->depth || spec->depth > (uint32_t)context->limits.max_qp_wr ||
        spec->sges > spec->most_sges)
        return context_refuse(context, EINVAL,
                              "a raw queue has 1 to %d requests of up to %u SGEs, not %u of %u",
                              context->limits.max_qp_wr, spec->most_sges, spec->depth, spec->sges);
    return 0;
}

static int open_queue(struct context *context, const struct queue_spec *spec,
                      struct raw_queue *queue, uint32_t *handle)
{
    int error = check_queue(context, spec);
    SCOPED_REPLY(reply);

    if (error)
        return error;
    uint64_t bytes = ring_bytes(
        &(struct ring_shape){spec->depth, .wqe_size = mana_wqe_size(MANA_OOB_8, spec->sges)});
    json_t *params = json_pack("{s:I,s:I,s:I}", "pd", (json_int_t)spec->pd->handle, "cq",
                               (json_int_t)spec->cq->handle, "bytes", (json_int_t)bytes);

    if (spec->port)
        params = field_add(params, "port", json_integer(spec->port));
    error = context_call(context, "wq.create", params, &reply);
    *handle = (uint32_t)field_number(reply.result, "wq");
    if (!error)
        error = context_find_queue(context, reply.result, "queue", bytes, 0, &queue->ring);
    if (!error)
        error = channel_renumber(cq_of(spec->cq), (uint32_t)field_number(reply.result, "cq_id"));
    if (error) {
        context_destroy_handle(context, "wq", *handle);
        return error;
    }
    queue->depth = spec->depth;
    queue->vport_offset = (uint32_t)field_number(reply.result, "vport_offset");
    pd_of(spec->pd)->users++;
    cq_of(spec->cq)->users++;
    return 0;
}

static int refuse_post_wq(struct ibv_wq *wq UNUSED, struct ibv_recv_wr *wr,
                          struct ibv_recv_wr **bad)
{
    *bad = wr;
    return EOPNOTSUPP;
}

static struct ibv_wq *wq_create(struct ibv_context *base, struct ibv_wq_init_attr *attr)
{
    struct context *context = context_of(base);
    struct queue_spec spec = {attr->pd, attr->cq, attr->max_wr, attr->max_sge, MANA_RQ_MAX_SGES, 0};

    if (attr->wq_type != IBV_WQT_RQ || (attr->comp_mask && attr->create_flags))
        return fail_with(
            context_refuse(context, EOPNOTSUPP, "a wq is of IBV_WQT_RQ, with no flags"));
    struct raw_wq *wq = context_allocate(context, sizeof(*wq));
    int error = wq ? open_queue(context, &spec, &wq->queue, &wq->base.handle) : -ENOMEM;

    if (error) {
        context_free(context, wq);
        return fail_with(error);
    }
    wq->base = (struct ibv_wq){.context = base,
                               .wq_context = attr->wq_context,
                               .pd = attr->pd,
                               .cq = attr->cq,
                               .wq_num = wq->base.handle,
                               .handle = wq->base.handle,
                               .state = IBV_WQS_RESET,
                               .wq_type = IBV_WQT_RQ,
                               .post_recv = refuse_post_wq};
    return &wq->base;
}

static int wq_destroy(struct ibv_wq *base)
{
    struct context *context = context_of(base->context);

    if (context->disowned)
        return 0;
    int error = wq_of(base)->users
                    ? context_refuse(context, EBUSY, "wq %u is in a table", base->handle)
                    : context_destroy_handle(context, "wq", base->handle);

    if (error)
        return as_errno(error);
    cq_of(base->cq)->users--;
    pd_of(base->pd)->users--;
    context_free(context, wq_of(base));
    return 0;
}

static struct ibv_rwq_ind_table *table_create(struct ibv_context *base,
                                              struct ibv_rwq_ind_table_init_attr *attr)
{
    struct context *context = context_of(base);

    if (attr->comp_mask || attr->log_ind_tbl_size > (uint32_t)__builtin_ctz(MANA_RSS_ENTRIES))
        return fail_with(context_refuse(
            context, EINVAL, "a table has up to %d entries, and no comp_mask", MANA_RSS_ENTRIES));
    uint32_t count = 1U << attr->log_ind_tbl_size;

    for (uint32_t i = 0; i < count; i++)
        if (!attr->ind_tbl[i] || attr->ind_tbl[i]->context != base)
            return fail_with(
                context_refuse(context, EINVAL, "entry %u is no wq of this context", i));
    struct raw_table *table = context_allocate(context, sizeof(*table));

    if (!table)
        return fail_with(-ENOMEM);
    table->base.context = base;
    for (; table->count < count; table->count++) {
        table->wqs[table->count] = wq_of(attr->ind_tbl[table->count]);
        table->wqs[table->count]->users++;
    }
    return &table->base;
}

static int table_destroy(struct ibv_rwq_ind_table *base)
{
    struct context *context = context_of(base->context);
    struct raw_table *table = container_of(base, struct raw_table, base);

    if (context->disowned)
        return 0;
    if (table->users)
        return as_errno(context_refuse(context, EBUSY, "a queue pair uses the table"));
    for (uint32_t i = 0; i < table->count; i++)
        table->wqs[i]->users--;
    context_free(context, table);
    return 0;
}

static json_t *describe_steering(const struct ibv_qp_init_attr_ex *init,
                                 const struct raw_table *table, uint32_t port)
{
    char key[2 * MANA_RSS_KEY_SIZE + 1];
    json_t *handles = json_array();
    int failed = 0;

    for (size_t i = 0; i < MANA_RSS_KEY_SIZE; i++)
        snprintf(key + 2 * i, 3, "%02x", init->rx_hash_conf.rx_hash_key[i]);
    for (uint32_t i = 0; i < table->count; i++)
        failed |= json_array_append_new(handles, json_integer(table->wqs[i]->base.handle));
    if (!failed)
        return json_pack("{s:I,s:I,s:s,s:o}", "pd", (json_int_t)init->pd->handle, "port",
                         (json_int_t)port, "key", key, "wqs", handles);
    json_decref(handles);
    return NULL;
}

/* MANA cannot be told which fields to hash, so like Linux we take any mask. */
static int open_steering(struct context *context, const struct ibv_qp_init_attr_ex *init,
                         uint32_t port, struct raw_qp *raw)
{
    const struct ibv_rx_hash_conf *hash = &init->rx_hash_conf;
    SCOPED_REPLY(reply);

    if (!init->rwq_ind_tbl || init->rwq_ind_tbl->context != init->pd->context ||
        !(init->comp_mask & IBV_QP_INIT_ATTR_RX_HASH) || !hash->rx_hash_key ||
        hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ ||
        hash->rx_hash_key_len != MANA_RSS_KEY_SIZE)
        return context_refuse(context, EINVAL,
                              "RSS needs a table of this context, and a Toeplitz key of %d bytes",
                              MANA_RSS_KEY_SIZE);
    struct raw_table *table = container_of(init->rwq_ind_tbl, struct raw_table, base);
    int error =
        context_call(context, "steering.create", describe_steering(init, table, port), &reply);

    raw->qp.base.handle = (uint32_t)field_number(reply.result, "steering");
    for (uint32_t i = 0; !error && i < table->count; i++) {
        const json_t *ids = json_array_get(json_object_get(reply.result, "queues"), i);

        table->wqs[i]->queue.ring.id = (uint32_t)field_number(ids, "id");
        error =
            channel_renumber(cq_of(table->wqs[i]->base.cq), (uint32_t)field_number(ids, "cq_id"));
    }
    if (error) {
        context_destroy_handle(context, "steering", raw->qp.base.handle);
        return error;
    }
    raw->table = table;
    table->users++;
    pd_of(init->pd)->users++;
    return 0;
}

/* Returns the port, which a program names as the `pd_context` of a parent domain; or an error. */
static int check_qp(struct context *context, const struct ibv_qp_init_attr_ex *init)
{
    uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH;

    if (init->qp_type != IBV_QPT_RAW_PACKET || (init->comp_mask & ~known) || init->srq)
        return context_refuse(
            context, EOPNOTSUPP,
            "a raw Ethernet device has only IBV_QPT_RAW_PACKET, with no srq and a "
            "comp_mask within %#x",
            known);
    bool has_pd = (init->comp_mask & IBV_QP_INIT_ATTR_PD) && init->pd &&
                  init->pd->context == &context->verbs.context;
    uintptr_t port = has_pd ? (uintptr_t)pd_of(init->pd)->allocator.pd_context : 0;

    if (!port || port > context->limits.phys_port_cnt)
        return context_refuse(context, EINVAL,
                              "a raw queue pair needs a parent domain whose pd_context is a port, "
                              "from 1 to %u",
                              context->limits.phys_port_cnt);
    return (int)port;
}

struct ibv_qp *raw_qp_create(struct context *context, struct ibv_qp_init_attr_ex *init)
{
    int port = check_qp(context, init);
    struct raw_qp *raw = port < 0 ? NULL : context_allocate(context, sizeof(*raw));

    if (!raw)
        return fail_with(port < 0 ? port : -ENOMEM);
    struct ibv_qp *base = &raw->qp.base;
    struct queue_spec spec = {
        init->pd,         init->send_cq, init->cap.max_send_wr, init->cap.max_send_sge,
        MANA_SQ_MAX_SGES, (uint32_t)port};

    *base = (struct ibv_qp){.context = init->pd->context,
                            .qp_context = init->qp_context,
                            .pd = init->pd,
                            .send_cq = init->send_cq,
                            .recv_cq = init->recv_cq,
                            .qp_type = IBV_QPT_RAW_PACKET,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
    list_init(&raw->qp.failed_link);
    int error = init->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE
                    ? open_steering(context, init, (uint32_t)port, raw)
                    : open_queue(context, &spec, &raw->send, &base->handle);

    base->qp_num = base->handle;
    if (!error)
        return base;
    context_free(context, raw);
    return fail_with(error);
}

int raw_qp_destroy(struct ibv_qp *base)
{
    struct context *context = context_of(base->context);
    struct raw_qp *raw = raw_qp_of(base);
    int error = context_destroy_handle(context, raw->table ? "steering" : "wq", base->handle);

    if (error)
        return as_errno(error);
    if (raw->table)
        raw->table->users--;
    else
        cq_of(base->send_cq)->users--;
    pd_of(base->pd)->users--;
    context_free(context, raw);
    return 0;
}

static bool is_raw(struct ibv_context *base)
{
    return device_is_ours(base->device) && context_is_ethernet(context_of(base));
}

int raw_describe(struct mana_direct_objects *objects, uint64_t mask)
{
    if ((mask & ~(uint64_t)(MANA_DIRECT_QP | MANA_DIRECT_CQ | MANA_DIRECT_WQ)) ||
        ((mask & MANA_DIRECT_QP) && !is_raw(objects->qp->context)) ||
        ((mask & MANA_DIRECT_CQ) && !is_raw(objects->cq->context)) ||
        ((mask & MANA_DIRECT_WQ) && !is_raw(objects->wq->context)))
        return EINVAL;
    if (mask & MANA_DIRECT_QP) {
        const struct raw_queue *queue = &raw_qp_of(objects->qp)->send;

        *objects->qp_out = (struct mana_direct_qp){
            queue->ring.memory.base, queue->depth,
            queue->ring.size,        queue->ring.id,
            queue->vport_offset,     context_of(objects->qp->context)->doorbell_page};
    }
    if (mask & MANA_DIRECT_CQ) {
        const struct entry_ring *ring = &cq_of(objects->cq)->ring;

        *objects->cq_out = (struct mana_direct_cq){ring->base, ring->entries, ring->id};
    }
    if (mask & MANA_DIRECT_WQ) {
        const struct raw_queue *queue = &wq_of(objects->wq)->queue;

        *objects->wq_out = (struct mana_direct_wq){queue->ring.memory.base, queue->depth,
                                                   queue->ring.size, queue->ring.id,
                                                   context_of(objects->wq->context)->doorbell_page};
    }
    return 0;
}

static int refuse_send(struct ibv_qp *qp UNUSED, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    *bad = wr;
    return EOPNOTSUPP;
}

static int refuse_receive(struct ibv_qp *qp UNUSED, struct ibv_recv_wr *wr,
                          struct ibv_recv_wr **bad)
{
    *bad = wr;
    return EOPNOTSUPP;
}

static int refuse_poll(struct ibv_cq *cq UNUSED, int room UNUSED, struct ibv_wc *wc UNUSED)
{
    return -EOPNOTSUPP;
}

static int refuse_arm(struct ibv_cq *cq UNUSED, int solicited_only UNUSED)
{
    return EOPNOTSUPP;
}

void raw_set_operations(struct verbs_context *verbs)
{
    struct ibv_context_ops *ops = &verbs->context.ops;

    ops->post_send = refuse_send;
    ops->post_recv = refuse_receive;
    ops->poll_cq = refuse_poll;
    ops->req_notify_cq = refuse_arm;
    verbs->create_cq_ex = NULL;
    verbs->create_wq = wq_create;
    verbs->destroy_wq = wq_destroy;
    verbs->create_rwq_ind_table = table_create;
    verbs->destroy_rwq_ind_table = table_destroy;
    /* DPDK gives each receive queue a vector of its own. Any will do. */
    verbs->context.num_comp_vectors = MANA_RSS_ENTRIES;
}
