/* Creates and destroys QP1 and what it stands on. */
#include "cm/gsi/gsi.h"
#include "gdma/command.h"
#include "gdma/region.h"

static int create_memory(struct gsi *gsi, struct refusal *why)
{
    struct gdma *gdma = &gsi->device->gdma;
    struct mana_create_pd_request pd = {.flags = MANA_PD_ALLOW_RAW_MR};
    struct mana_create_pd_response pd_made;
    struct mana_create_mr_response mr_made;
    int error = GDMA_CALL(gdma, MANA_CMD_CREATE_PD, &pd, &pd_made, why);

    if (error)
        return error;
    gsi->pd = pd_made.handle;
    struct mana_create_mr_request mr = {.pd = gsi->pd, .kind = MANA_MR_RAW};

    error = GDMA_CALL(gdma, MANA_CMD_CREATE_MR, &mr, &mr_made, why);
    if (error)
        return error;
    gsi->mr = mr_made.handle;
    gsi->key = mr_made.lkey;
    return dma_allocate(gdma, bus_daemon_context(gdma->bus), GSI_SPILL_AT + GSI_SPILL_SIZE,
                        &gsi->buffers, why);
}

static int create_cq(struct gsi *gsi, struct refusal *why)
{
    struct device *device = gsi->device;
    uint64_t entries = round_up_to_power_of_two(GSI_SEND_DEPTH + GSI_RECEIVE_DEPTH);
    struct mana_create_cq_response made;
    int error = gdma_queue_open(&device->gdma, &gsi->cq, entries * sizeof(struct mana_cqe), why);

    if (error)
        return error;
    struct mana_create_cq_request request = {
        .adapter = device->adapter,
        .region = gsi->cq.region,
        .eq_id = device->events.id,
        .doorbell = device->gdma.doorbell_page,
    };

    error = GDMA_CALL(&device->gdma, MANA_CMD_CREATE_CQ, &request, &made, why);
    if (error)
        return error;
    gsi->cq_handle = made.handle;
    gsi->cq.id = made.id;
    gsi->cq.region = 0;
    error = gdma_cq_watch(&gsi->cq, gsi_complete, gsi);
    return error ? refuse(why, error, "cannot watch CQ %u", made.id) : 0;
}

static int create_qp(struct gsi *gsi, struct refusal *why)
{
    struct gdma *gdma = &gsi->device->gdma;
    struct mana_create_ud_qp_response made;
    int error = gdma_queue_open(gdma, &gsi->sq, GSI_SEND_DEPTH * GSI_WQE_SIZE, why);

    if (!error)
        error = gdma_queue_open(gdma, &gsi->rq, GSI_RECEIVE_DEPTH * GSI_WQE_SIZE, why);
    if (error)
        return error;
    struct mana_create_ud_qp_request request = {
        .adapter = gsi->device->adapter,
        .pd = gsi->pd,
        .send_cq = gsi->cq_handle,
        .receive_cq = gsi->cq_handle,
        .regions = {[MANA_UD_SQ] = gsi->sq.region, [MANA_UD_RQ] = gsi->rq.region},
        .type = MANA_QP_GSI,
        .doorbell = gdma->doorbell_page,
        .limits = {GSI_SEND_DEPTH, GSI_RECEIVE_DEPTH, .send_sges = 1, .receive_sges = 2},
    };

    error = GDMA_CALL(gdma, MANA_CMD_CREATE_UD_QP, &request, &made, why);
    if (error)
        return error;
    gsi->qp = made.handle;
    gsi->sq.id = made.ids[MANA_UD_SQ];
    gsi->rq.id = made.ids[MANA_UD_RQ];
    gsi->sq.region = gsi->rq.region = 0;
    return 0;
}

static int move_to(struct gsi *gsi, enum ibv_qp_state state, uint64_t mask, struct refusal *why)
{
    struct mana_modify_qp_request request = {
        .adapter = gsi->device->adapter,
        .qp = gsi->qp,
        .mask = IBV_QP_STATE | mask,
        .state = state,
        .qkey = MANA_GSI_QKEY,
    };

    return GDMA_SEND(&gsi->device->gdma, MANA_CMD_MODIFY_QP, &request, why);
}

int gsi_open(struct gsi *gsi, struct device *device, const struct gsi_events *events,
             struct refusal *why)
{
    *gsi = (struct gsi){.device = device, .events = events};
    int error = create_memory(gsi, why);

    if (!error)
        error = create_cq(gsi, why);
    if (!error)
        error = create_qp(gsi, why);
    if (!error)
        error = move_to(gsi, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_QKEY, why);
    if (!error)
        error = move_to(gsi, IBV_QPS_RTR, 0, why);
    if (!error)
        error = move_to(gsi, IBV_QPS_RTS, IBV_QP_SQ_PSN, why);
    if (error) {
        gsi_close(gsi);
        return refuse(why, error, "cannot create QP1: %s", why->text);
    }
    gsi->running = true;
    gsi_post_receives(gsi);
    return 0;
}

static void destroy_queue(struct device *device, uint32_t code, uint64_t handle)
{
    struct mana_destroy_request request = {.adapter = device->adapter, .handle = handle};

    if (handle)
        GDMA_DESTROY(&device->gdma, code, &request);
}

static void destroy_memory(struct device *device, uint32_t code, uint64_t handle)
{
    struct mana_handle_request request = {.handle = handle};

    if (handle)
        GDMA_DESTROY(&device->gdma, code, &request);
}

void gsi_close(struct gsi *gsi)
{
    struct device *device = gsi->device;

    if (!device)
        return;
    gsi->running = false;
    destroy_queue(device, MANA_CMD_DESTROY_UD_QP, gsi->qp);
    gdma_queue_close(&gsi->rq);
    gdma_queue_close(&gsi->sq);
    destroy_queue(device, MANA_CMD_DESTROY_CQ, gsi->cq_handle);
    gdma_queue_close(&gsi->cq);
    destroy_memory(device, MANA_CMD_DESTROY_MR, gsi->mr);
    destroy_memory(device, MANA_CMD_DESTROY_PD, gsi->pd);
    dma_release(&device->gdma, gsi->buffers);
    *gsi = (struct gsi){0};
}
