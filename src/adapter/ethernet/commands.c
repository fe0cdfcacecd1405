/* PF commands for the Ethernet device: its ports, queues, steering and statistics. */
#include <inttypes.h>
#include <string.h>

#include "ethernet/ethernet.h"
#include "mana/ethernet.h"

/* A vPort that has been registered, and its filter, have handles of their own. */
enum {
    REGISTERED_HANDLE = 0x100,
    FILTER_HANDLE = 0x200,
};

static void close_queue(struct ethernet *ethernet, struct ethernet_queue *queue)
{
    if (!queue->handle)
        return;
    if (queue->wq.task)
        agenda_cancel_task(queue->wq.task);
    queues_remove(&ethernet->shared->queues, &queue->wq.queue);
    queues_remove(&ethernet->shared->queues, &queue->cq.queue);
    eq_put(eq_of(queue->cq.eq));
    dma_region_destroy(queue->wq.queue.memory.base);
    dma_region_destroy(queue->cq.queue.memory.base);
    queue->handle = 0;
}

void ethernet_init(struct ethernet *ethernet, struct resources *shared,
                   const struct engine_host *keys, struct tap *tap)
{
    ethernet->shared = shared;
    ethernet->keys = keys;
    ethernet->tap = tap;
    ethernet->last_handle = FILTER_HANDLE + PROFILE_MAX_VPORTS;
    ethernet_reset(ethernet);
}

void ethernet_reset(struct ethernet *ethernet)
{
    for (uint32_t i = 0; i < ethernet->shared->profile.vports; i++) {
        struct vport *vport = &ethernet->vports[i];

        for (size_t j = 0; j < VPORT_QUEUES; j++) {
            close_queue(ethernet, &vport->sqs[j]);
            close_queue(ethernet, &vport->rqs[j]);
        }
        *vport = (struct vport){.ethernet = ethernet};
        memcpy(vport->mac, ethernet->shared->mac, ETH_ALEN);
        vport->mac[ETH_ALEN - 1] += i;
    }
    memset(ethernet->statistics, 0, sizeof(ethernet->statistics));
}

static uint32_t refuse_handle(const char *kind, uint64_t handle)
{
    return command_refuse(EXT_STATUS_NOT_FOUND, "there is no %s %#" PRIx64, kind, handle);
}

/* The vPort whose handle this is, among those that count from `first`; or NULL. */
static struct vport *vport_from(struct ethernet *ethernet, uint64_t first, uint64_t handle)
{
    return handle - first < ethernet->shared->profile.vports ? &ethernet->vports[handle - first]
                                                             : NULL;
}

static struct vport *find_vport(struct ethernet *ethernet, uint64_t handle)
{
    if (!ethernet_is_physical(ethernet))
        return vport_from(ethernet, VPORT_FIRST_HANDLE, handle);
    struct vport *vport = vport_from(ethernet, REGISTERED_HANDLE, handle);

    return vport && vport->registered ? vport : NULL;
}

static struct ethernet_queue *find_queue(struct ethernet *ethernet, uint32_t type, uint64_t handle)
{
    struct ethernet_queue *queue = NULL;

    if (!handle || (type != MANA_QUEUE_SQ && type != MANA_QUEUE_RQ))
        return NULL;
    for (uint32_t i = 0; !queue && i < ethernet->shared->profile.vports; i++) {
        struct vport *vport = &ethernet->vports[i];

        queue = ethernet_find_queue(type == MANA_QUEUE_SQ ? vport->sqs : vport->rqs, handle);
    }
    return queue;
}

PF_HANDLER(query_ethernet, const struct ethernet *ethernet, mana_query_ethernet_request,
           struct mana_query_ethernet_response *response)
{
    if (request->request.device.type != MANA_DEVICE_ETHERNET ||
        request->major != MANA_ETHERNET_MAJOR)
        return command_refuse(EXT_STATUS_INVALID, "device type %u has no Ethernet protocol %u",
                              request->request.device.type, request->major);
    response->vports = (uint16_t)ethernet->shared->profile.vports;
    response->max_eqs = QUEUE_EQ_ID_LIMIT - 1;
    response->frame_size = ETHERNET_MAX_FRAME;
    return MANA_STATUS_OK;
}

PF_HANDLER(query_vport, const struct ethernet *ethernet, mana_query_vport_request,
           struct mana_query_vport_response *response)
{
    if (request->index >= ethernet->shared->profile.vports)
        return refuse_handle("vPort", request->index);
    response->max_sqs = response->max_rqs = VPORT_QUEUES;
    response->rss_entries = MANA_RSS_ENTRIES;
    response->vport = VPORT_FIRST_HANDLE + request->index;
    memcpy(response->mac, ethernet->vports[request->index].mac, ETH_ALEN);
    return MANA_STATUS_OK;
}

PF_HANDLER(configure_transmit, struct ethernet *ethernet, mana_configure_transmit_request,
           struct mana_configure_transmit_response *response)
{
    struct vport *vport = find_vport(ethernet, request->vport);

    if (!vport)
        return refuse_handle("vPort", request->vport);
    if (!doorbells_page_is_allocated(&ethernet->shared->queues, request->doorbell))
        return refuse_handle("doorbell page", request->doorbell);
    for (size_t i = 0; i < VPORT_QUEUES; i++)
        if ((vport->sqs[i].handle || vport->rqs[i].handle) &&
            (vport->pd_id != request->pd_id || vport->doorbell_page != request->doorbell))
            return command_refuse(EXT_STATUS_BUSY, "the vPort has the queues of another user");
    vport->configured = true;
    vport->pd_id = request->pd_id;
    vport->doorbell_page = request->doorbell;
    response->short_form_allowed = 1;
    return MANA_STATUS_OK;
}

static struct dma_region *find_ring(const struct ethernet *ethernet, uint64_t handle, uint32_t size)
{
    struct dma_region *region = dma_regions_find_complete(&ethernet->shared->regions, handle);

    return region && queue_region_is_ring(region, 0) && region->length == size ? region : NULL;
}

/* On success the queue has taken the regions and the hold on `eq`. */
static uint32_t open_queue(struct vport *vport, struct ethernet_queue *queue,
                           const struct mana_create_wq_request *request, struct eq *eq)
{
    struct ethernet *ethernet = vport->ethernet;
    struct resources *shared = ethernet->shared;
    struct dma_region *ring = find_ring(ethernet, request->wq_region, request->wq_size);
    struct dma_region *cq_ring = find_ring(ethernet, request->cq_region, request->cq_size);

    if (!ring || !cq_ring || ring == cq_ring)
        return command_refuse(EXT_STATUS_INVALID, "the regions are not rings of %u and %u bytes",
                              request->wq_size, request->cq_size);
    queue->vport = vport;
    queue->pd_id = vport->pd_id;
    agenda_task_init(&queue->transmit, ethernet_transmit);
    wq_init(&queue->wq, request->type, ring, shared->loop,
            request->type == MANA_QUEUE_SQ ? &queue->transmit : NULL);
    cq_ring_init(&queue->cq, dma_region_memory(cq_ring), request->cq_size, eq_ring_of(eq));
    if (queues_add_new(&shared->queues, &queue->wq.queue, vport->doorbell_page) < 0 ||
        queues_add_new(&shared->queues, &queue->cq.queue, vport->doorbell_page) < 0) {
        queues_remove(&shared->queues, &queue->wq.queue);
        return command_refuse(EXT_STATUS_EXHAUSTED, "there is no room for another queue");
    }
    dma_regions_take(&shared->regions, request->wq_region);
    dma_regions_take(&shared->regions, request->cq_region);
    queue->handle = ++ethernet->last_handle;
    return MANA_STATUS_OK;
}

PF_HANDLER(create_wq, struct ethernet *ethernet, mana_create_wq_request,
           struct mana_create_wq_response *response)
{
    struct vport *vport = find_vport(ethernet, request->vport);

    if (!vport)
        return refuse_handle("vPort", request->vport);
    if (request->type != MANA_QUEUE_SQ && request->type != MANA_QUEUE_RQ)
        return command_refuse(EXT_STATUS_INVALID, "%u is no type of work queue", request->type);
    if (!vport->configured)
        return command_refuse(EXT_STATUS_WRONG_STATE, "configure_transmit has to come first");

    struct ethernet_queue *queue =
        ethernet_find_queue(request->type == MANA_QUEUE_SQ ? vport->sqs : vport->rqs, 0);

    if (!queue)
        return command_refuse(EXT_STATUS_EXHAUSTED, "a vPort has %d queues in each direction",
                              VPORT_QUEUES);

    struct eq *eq = eq_get(&ethernet->shared->queues, request->eq_id);

    if (!eq && request->eq_id != MANA_NO_EQ)
        return refuse_handle("EQ", request->eq_id);

    uint32_t status = open_queue(vport, queue, request, eq);

    if (status != MANA_STATUS_OK) {
        eq_put(eq);
        return status;
    }
    response->wq_id = queue->wq.queue.id;
    response->cq_id = queue->cq.queue.id;
    response->handle = queue->handle;
    return MANA_STATUS_OK;
}

PF_HANDLER(destroy_wq, struct ethernet *ethernet, mana_destroy_wq_request, void *out UNUSED)
{
    struct ethernet_queue *queue = find_queue(ethernet, request->type, request->handle);

    if (!queue)
        return refuse_handle("work queue of that type with handle", request->handle);
    close_queue(ethernet, queue);
    return MANA_STATUS_OK;
}

PF_HANDLER(fence_rq, struct ethernet *ethernet, mana_handle_request, void *out UNUSED)
{
    static const uint32_t fence[MANA_CQE_DATA_WORDS] = {MANA_RX_FENCE |
                                                        MANA_ETHERNET_CQE_COMPLETION};
    struct ethernet_queue *rq = find_queue(ethernet, MANA_QUEUE_RQ, request->handle);

    if (!rq)
        return refuse_handle("RQ", request->handle);
    if (cq_ring_post(&rq->cq, fence, rq->wq.queue.id, false) < 0)
        return command_refuse(EXT_STATUS_BAD_ADDRESS, "the RQ's CQ is not mapped");
    return MANA_STATUS_OK;
}

static bool is_rq_of(struct vport *vport, uint64_t handle)
{
    return handle && ethernet_find_queue(vport->rqs, handle);
}

/* A table that is shorter than the vPort's is repeated. */
static uint32_t read_table(struct vport *vport,
                           const struct mana_configure_receive_request *request,
                           uint64_t table[MANA_RSS_ENTRIES])
{
    size_t entries = request->table_entries;

    if (!is_power_of_two(entries) || entries > MANA_RSS_ENTRIES ||
        !range_contains(sizeof(*request), request->request.header.size - sizeof(*request),
                        request->table_offset, entries * sizeof(*table)))
        return command_refuse(EXT_STATUS_INVALID,
                              "the RSS table has an impossible size, or lies outside the message");
    for (size_t i = 0; i < MANA_RSS_ENTRIES; i++) {
        memcpy(&table[i],
               (const char *)request + request->table_offset + i % entries * sizeof(*table),
               sizeof(*table));
        if (!is_rq_of(vport, table[i]))
            return refuse_handle("RQ", table[i]);
    }
    return MANA_STATUS_OK;
}

static bool is_setting(uint32_t value)
{
    return value <= 1 || value == MANA_SETTING_UNCHANGED;
}

PF_HANDLER(configure_receive, struct ethernet *ethernet, mana_configure_receive_request,
           void *out UNUSED)
{
    struct vport *vport = find_vport(ethernet, request->vport);
    uint64_t table[MANA_RSS_ENTRIES];

    if (!vport)
        return refuse_handle("vPort", request->vport);
    if (!is_setting(request->receive) || !is_setting(request->rss))
        return command_refuse(EXT_STATUS_INVALID,
                              "%u and %u are not settings for receiving and RSS", request->receive,
                              request->rss);
    if (request->update_default && !is_rq_of(vport, request->default_rq))
        return refuse_handle("RQ", request->default_rq);
    if (request->update_table) {
        uint32_t status = read_table(vport, request, table);

        if (status)
            return status;
        memcpy(vport->table, table, sizeof(table));
    }
    if (request->update_default)
        vport->default_rq = request->default_rq;
    if (request->update_key)
        memcpy(vport->key, request->key, sizeof(vport->key));
    if (request->rss != MANA_SETTING_UNCHANGED)
        vport->hashing = request->rss;
    if (request->receive != MANA_SETTING_UNCHANGED)
        vport->receiving = request->receive;
    return MANA_STATUS_OK;
}

/* The request names no vPort, so it gets the first that is free. */
PF_HANDLER(register_vport, struct ethernet *ethernet, mana_register_vport_request,
           struct mana_handle_response *response)
{
    if (!ethernet_is_physical(ethernet))
        return command_refuse(MANA_STATUS_UNKNOWN_COMMAND, "this is a virtual function");
    for (uint32_t i = 0; i < ethernet->shared->profile.vports; i++) {
        if (!ethernet->vports[i].registered) {
            ethernet->vports[i].registered = true;
            response->handle = REGISTERED_HANDLE + i;
            return MANA_STATUS_OK;
        }
    }
    return command_refuse(EXT_STATUS_EXHAUSTED, "every vPort is registered");
}

PF_HANDLER(deregister_vport, struct ethernet *ethernet, mana_handle_request, void *out UNUSED)
{
    struct vport *vport = find_vport(ethernet, request->handle);

    if (!vport || !vport->registered)
        return refuse_handle("registered vPort", request->handle);
    if (vport->filtered)
        return command_refuse(EXT_STATUS_BUSY, "the vPort has a filter");
    vport->registered = false;
    return MANA_STATUS_OK;
}

PF_HANDLER(register_filter, struct ethernet *ethernet, mana_register_filter_request,
           struct mana_handle_response *response)
{
    struct vport *vport = find_vport(ethernet, request->vport);

    if (!vport || !vport->registered)
        return refuse_handle("registered vPort", request->vport);
    if (vport->filtered)
        return command_refuse(EXT_STATUS_WRONG_STATE, "the vPort has a filter already");
    vport->filtered = true;
    memcpy(vport->mac, request->mac, ETH_ALEN);
    response->handle = FILTER_HANDLE + (uint64_t)(vport - ethernet->vports);
    return MANA_STATUS_OK;
}

PF_HANDLER(deregister_filter, struct ethernet *ethernet, mana_handle_request, void *out UNUSED)
{
    struct vport *vport = vport_from(ethernet, FILTER_HANDLE, request->handle);

    if (!vport || !vport->filtered)
        return refuse_handle("filter", request->handle);
    vport->filtered = false;
    return MANA_STATUS_OK;
}

PF_HANDLER(query_statistics, const struct ethernet *ethernet, mana_query_statistics_request,
           struct mana_query_statistics_response *response)
{
    response->mask = request->mask & MANA_BITS64(0, MANA_STATISTICS - 1);
    memcpy(response->counters, ethernet->statistics, sizeof(response->counters));
    return MANA_STATUS_OK;
}

const struct command ethernet_commands[] = {
    /* Linux sends this one before it registers the device. */
    PF_COMMAND(NONE, MANA_CMD_QUERY_ETHERNET, query_ethernet),
    PF_COMMAND(ETHERNET, MANA_CMD_QUERY_STATISTICS, query_statistics),
    PF_COMMAND(ETHERNET, MANA_CMD_CONFIGURE_TRANSMIT, configure_transmit),
    PF_COMMAND(ETHERNET, MANA_CMD_CREATE_WQ, create_wq),
    PF_COMMAND(ETHERNET, MANA_CMD_DESTROY_WQ, destroy_wq),
    PF_COMMAND(ETHERNET, MANA_CMD_FENCE_RQ, fence_rq),
    PF_COMMAND(ETHERNET, MANA_CMD_CONFIGURE_RECEIVE, configure_receive),
    PF_COMMAND(ETHERNET, MANA_CMD_QUERY_VPORT, query_vport),
    PF_COMMAND(ETHERNET, MANA_CMD_REGISTER_VPORT, register_vport),
    PF_COMMAND(ETHERNET, MANA_CMD_DEREGISTER_VPORT, deregister_vport),
    PF_COMMAND(ETHERNET, MANA_CMD_REGISTER_FILTER, register_filter),
    PF_COMMAND(ETHERNET, MANA_CMD_DEREGISTER_FILTER, deregister_filter),
    {0},
};
