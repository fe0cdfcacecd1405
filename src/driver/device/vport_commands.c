/* Sends a vPort's commands, as mana_ib does for a program's raw queues. */
#include "device/vport_commands.h"

#include "gdma/command.h"
#include "gdma/region.h"

#include <string.h>

static int register_vport(struct gdma *gdma, struct vport *vport, struct refusal *why)
{
    struct mana_register_vport_request request = {
        .function = 1, .is_default = 1, .any_ether_type = 1};
    struct mana_handle_response response;
    int error = GDMA_CALL(gdma, MANA_CMD_REGISTER_VPORT, &request, &response, why);

    if (error)
        return error;
    vport->registered = true;
    vport->handle = response.handle;
    return 0;
}

int vport_configure(struct device *device, struct vport *vport, uint32_t pd_id,
                    uint32_t doorbell_page, struct refusal *why)
{
    int error = vport->needs_registering ? register_vport(&device->gdma, vport, why) : 0;

    if (error)
        return error;
    struct mana_configure_transmit_request request = {
        .vport = vport->handle, .pd_id = pd_id, .doorbell = doorbell_page};
    struct mana_configure_transmit_response response;

    error = GDMA_CALL(&device->gdma, MANA_CMD_CONFIGURE_TRANSMIT, &request, &response, why);
    vport->offset = response.vport_offset;
    return error;
}

/* No command undoes the transmit settings: the next user's replace them. */
void vport_unconfigure(struct device *device, struct vport *vport)
{
    struct mana_handle_request request = {.handle = vport->handle};

    if (vport->registered)
        GDMA_DESTROY(&device->gdma, MANA_CMD_DEREGISTER_VPORT, &request);
    vport->registered = false;
}

int vport_create_queue(struct device *device, const struct vport *vport,
                       const struct region_pages rings[2], uint32_t eq_id,
                       struct vport_queue *queue, struct refusal *why)
{
    struct gdma *gdma = &device->gdma;
    uint64_t regions[2];
    int error = regions_create(gdma, rings, ARRAY_SIZE(regions), regions, why);

    if (error)
        return error;
    struct mana_create_wq_request_v3 request = {.v1 = {.vport = vport->handle,
                                                       .type = queue->type,
                                                       .wq_region = regions[0],
                                                       .cq_region = regions[1],
                                                       .wq_size = (uint32_t)rings[0].length,
                                                       .cq_size = (uint32_t)rings[1].length,
                                                       .eq_id = eq_id}};
    struct mana_create_wq_response_v2 response;

    error = GDMA_CALL(gdma, MANA_CMD_CREATE_WQ, &request, &response, why);
    if (error) {
        region_destroy(gdma, regions[0]);
        region_destroy(gdma, regions[1]);
        return error;
    }
    *queue = (struct vport_queue){queue->type, true, response.v1.handle, response.v1.wq_id,
                                  response.v1.cq_id};
    return 0;
}

void vport_destroy_queue(struct device *device, struct vport_queue *queue)
{
    struct mana_destroy_wq_request request = {.type = queue->type, .handle = queue->handle};

    if (queue->exists)
        GDMA_DESTROY(&device->gdma, MANA_CMD_DESTROY_WQ, &request);
    queue->exists = false;
}

static struct mana_configure_receive_request_v2 receive_request(const struct vport *vport)
{
    return (struct mana_configure_receive_request_v2){
        .v1 = {.vport = vport->handle,
               .table_entries = MANA_RSS_ENTRIES,
               .table_offset = offsetof(struct mana_configure_receive_request_v2, table)}};
}

static int add_filter(struct gdma *gdma, struct vport *vport, struct refusal *why)
{
    struct mana_register_filter_request request = {.vport = vport->handle};
    struct mana_handle_response response;

    memcpy(request.mac, vport->mac, sizeof(request.mac));
    int error = GDMA_CALL(gdma, MANA_CMD_REGISTER_FILTER, &request, &response, why);

    vport->filtered = !error;
    vport->filter = response.handle;
    return error;
}

int vport_steer(struct device *device, struct vport *vport, const struct vport_steering *steering,
                struct refusal *why)
{
    struct mana_configure_receive_request_v2 request = receive_request(vport);
    struct mana_configure_receive_response response;

    request.v1.receive = request.v1.update_default = request.v1.update_key = 1;
    request.v1.update_table = 1;
    request.v1.rss = steering->count > 1;
    request.v1.default_rq = steering->rqs[steering->count - 1];
    request.coalesce = steering->coalesce;
    memcpy(request.v1.key, steering->key, sizeof(request.v1.key));
    for (size_t i = 0; i < MANA_RSS_ENTRIES; i++)
        request.table[i] = steering->rqs[i % steering->count];
    int error = GDMA_CALL(&device->gdma, MANA_CMD_CONFIGURE_RECEIVE, &request, &response, why);

    vport->steered = !error;
    return error || !vport->registered ? error : add_filter(&device->gdma, vport, why);
}

void vport_stop_receiving(struct device *device, struct vport *vport)
{
    struct gdma *gdma = &device->gdma;
    struct mana_handle_request filter = {.handle = vport->filter};
    struct mana_configure_receive_request_v2 request = receive_request(vport);
    struct mana_configure_receive_response response;

    if (vport->filtered)
        GDMA_DESTROY(gdma, MANA_CMD_DEREGISTER_FILTER, &filter);
    /* As for Linux, a refusal changes nothing: the RQs are destroyed next. */
    if (vport->steered)
        GDMA_CALL(gdma, MANA_CMD_CONFIGURE_RECEIVE, &request, &response, NULL);
    vport->steered = vport->filtered = false;
}
