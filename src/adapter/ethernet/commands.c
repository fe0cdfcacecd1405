/* PF commands for the Ethernet device: its port, queues, steering and statistics. */
#include <inttypes.h>
#include <string.h>

#include "ethernet/ethernet.h"
#include "mana/ethernet.h"

enum {
    VPORT_HANDLE = 1,
    RSS_ENTRIES = 64,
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

void ethernet_init(struct ethernet *ethernet, struct resources *shared, struct tap *tap)
{

    ethernet->shared = shared;
    ethernet->tap = tap;
    ethernet->last_handle = VPORT_HANDLE;
    agenda_task_init(&ethernet->transmit, ethernet_transmit);
}

void ethernet_reset(struct ethernet *ethernet)
{
    close_queue(ethernet, &ethernet->sq);
    close_queue(ethernet, &ethernet->rq);
    ethernet->configured = ethernet->receiving = false;
    memset(ethernet->statistics, 0, sizeof(ethernet->statistics));
}

static uint32_t refuse_handle(const char *kind, uint64_t handle)
{
    return command_refuse(EXT_STATUS_NOT_FOUND, "there is no %s %#" PRIx64, kind, handle);
}

static bool names(uint64_t handle, const struct ethernet_queue *queue)
{
    return handle && handle == queue->handle;
}

static struct ethernet_queue *queue_of_type(struct ethernet *ethernet, uint32_t type)
{
    if (type != MANA_QUEUE_SQ && type != MANA_QUEUE_RQ)
        return NULL;
    return type == MANA_QUEUE_SQ ? &ethernet->sq : &ethernet->rq;
}

PF_HANDLER(query_ethernet, void *owner UNUSED, mana_query_ethernet_request,
           struct mana_query_ethernet_response *response)
{
    if (request->request.device.type != MANA_DEVICE_ETHERNET ||
        request->major != MANA_ETHERNET_MAJOR)
        return command_refuse(EXT_STATUS_INVALID, "device type %u has no Ethernet protocol %u",
                              request->request.device.type, request->major);
    response->vports = 1;
    response->max_eqs = QUEUE_EQ_ID_LIMIT - 1;
    response->frame_size = ETHERNET_MAX_FRAME;
    return MANA_STATUS_OK;
}

PF_HANDLER(query_vport, const struct ethernet *ethernet, mana_query_vport_request,
           struct mana_query_vport_response *response)
{
    if (request->index != 0)
        return refuse_handle("vPort", request->index);
    response->max_sqs = response->max_rqs = 1;
    response->rss_entries = RSS_ENTRIES;
    response->vport = VPORT_HANDLE;
    memcpy(response->mac, ethernet->shared->mac, ETH_ALEN);
    return MANA_STATUS_OK;
}

PF_HANDLER(configure_transmit, struct ethernet *ethernet, mana_configure_transmit_request,
           struct mana_configure_transmit_response *response)
{
    if (request->vport != VPORT_HANDLE)
        return refuse_handle("vPort", request->vport);
    if (!doorbells_page_is_allocated(&ethernet->shared->queues, request->doorbell))
        return refuse_handle("doorbell page", request->doorbell);
    ethernet->configured = true;
    ethernet->doorbell_page = request->doorbell;
    response->short_form_allowed = 1;
    return MANA_STATUS_OK;
}

static struct dma_region *find_ring(const struct ethernet *ethernet, uint64_t handle, uint32_t size)
{
    struct dma_region *region = dma_regions_find_complete(&ethernet->shared->regions, handle);

    return region && queue_region_is_ring(region, 0) && region->length == size ? region : NULL;
}

/* On success the queue has taken the regions and the hold on `eq`. */
static uint32_t open_queue(struct ethernet *ethernet, struct ethernet_queue *queue,
                           const struct mana_create_wq_request *request, struct eq *eq)
{
    struct resources *shared = ethernet->shared;
    struct dma_region *ring = find_ring(ethernet, request->wq_region, request->wq_size);
    struct dma_region *cq_ring = find_ring(ethernet, request->cq_region, request->cq_size);

    if (!ring || !cq_ring || ring == cq_ring)
        return command_refuse(EXT_STATUS_INVALID, "the regions are not rings of %u and %u bytes",
                              request->wq_size, request->cq_size);
    wq_init(&queue->wq, request->type, ring, shared->loop,
            queue == &ethernet->sq ? &ethernet->transmit : NULL);
    cq_ring_init(&queue->cq, dma_region_memory(cq_ring), request->cq_size, eq_ring_of(eq));
    if (queues_add_new(&shared->queues, &queue->wq.queue, ethernet->doorbell_page) < 0 ||
        queues_add_new(&shared->queues, &queue->cq.queue, ethernet->doorbell_page) < 0) {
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
    struct ethernet_queue *queue = queue_of_type(ethernet, request->type);

    if (request->vport != VPORT_HANDLE)
        return refuse_handle("vPort", request->vport);
    if (!queue)
        return command_refuse(EXT_STATUS_INVALID, "%u is no type of work queue", request->type);
    if (!ethernet->configured)
        return command_refuse(EXT_STATUS_WRONG_STATE, "configure_transmit has to come first");
    if (queue->handle)
        return command_refuse(EXT_STATUS_EXHAUSTED, "the vPort has one queue in each direction");

    struct eq *eq = eq_get(&ethernet->shared->queues, request->eq_id);

    if (!eq && request->eq_id != MANA_NO_EQ)
        return refuse_handle("EQ", request->eq_id);

    uint32_t status = open_queue(ethernet, queue, request, eq);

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
    struct ethernet_queue *queue = queue_of_type(ethernet, request->type);

    if (!queue || !names(request->handle, queue))
        return refuse_handle("work queue of that type with handle", request->handle);
    close_queue(ethernet, queue);
    return MANA_STATUS_OK;
}

PF_HANDLER(fence_rq, struct ethernet *ethernet, mana_handle_request, void *out UNUSED)
{
    static const uint32_t fence[MANA_CQE_DATA_WORDS] = {MANA_RX_FENCE |
                                                        MANA_ETHERNET_CQE_COMPLETION};
    struct ethernet_queue *rq = &ethernet->rq;

    if (!names(request->handle, rq))
        return refuse_handle("RQ", request->handle);
    if (cq_ring_post(&rq->cq, fence, rq->wq.queue.id, false) < 0)
        return command_refuse(EXT_STATUS_BAD_ADDRESS, "the RQ's CQ is not mapped");
    return MANA_STATUS_OK;
}

/* With one RQ there is nothing to hash, so the key and table are only checked. */
PF_HANDLER(configure_receive, struct ethernet *ethernet, mana_configure_receive_request,
           void *out UNUSED)
{
    size_t entries = request->update_table ? request->table_entries : 0;

    if (request->vport != VPORT_HANDLE)
        return refuse_handle("vPort", request->vport);
    if (request->receive > 1 && request->receive != MANA_SETTING_UNCHANGED)
        return command_refuse(EXT_STATUS_INVALID, "%u is no receive setting", request->receive);
    if (request->update_default && !names(request->default_rq, &ethernet->rq))
        return refuse_handle("RQ", request->default_rq);
    if (entries &&
        !range_contains(sizeof(*request), request->request.header.size - sizeof(*request),
                        request->table_offset, entries * sizeof(uint64_t)))
        return command_refuse(EXT_STATUS_INVALID, "the RSS table lies outside the message");
    for (size_t i = 0; i < entries; i++) {
        uint64_t handle;

        memcpy(&handle, (const char *)request + request->table_offset + i * sizeof(handle),
               sizeof(handle));
        if (!names(handle, &ethernet->rq))
            return refuse_handle("RQ", handle);
    }
    if (request->receive != MANA_SETTING_UNCHANGED)
        ethernet->receiving = request->receive;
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
    {0},
};
