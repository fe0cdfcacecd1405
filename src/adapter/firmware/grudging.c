/* Takes only what Linux's drivers and libmana send, and gives them no more than they need. */
#include "firmware/grudging.h"

#include "base/clock.h"
#include "base/log.h"
#include "ethernet/ethernet.h"
#include "mana/cqe.h"
#include "mana/memory_commands.h"
#include "rdma/device.h"

enum {
    SLOW_REPLY_EVERY = 64,
    MODIFY_PATH = 1 << 7,
    NAK_SYNDROME = 0x60,
    NO_POSITION = 0x7fffffe0, /* that of a receive after 2 GiB of them */
};

static uint32_t check_eq(struct firmware *firmware, const struct mana_create_queue_request *request)
{
    size_t count = 0;

    list_for_each (eq, &firmware->shared->queues.eqs, struct eq, link)
        count++;
    if (count >= GRUDGING_EQS)
        return command_refuse(EXT_STATUS_EXHAUSTED, "the function has all of its %d EQs",
                              GRUDGING_EQS);
    if (request->size > MANA_EQ_SIZE)
        return command_refuse(EXT_STATUS_INVALID, "an EQ has at most %u bytes, not %u",
                              MANA_EQ_SIZE, request->size);
    if (firmware_device_is_registered(firmware, request->request.device) &&
        request->doorbell != firmware->device_pages[request->request.device.type])
        return command_refuse(EXT_STATUS_INVALID, "an EQ is on its device's doorbell page, not %u",
                              request->doorbell);
    return 0;
}

static uint32_t check_eq_owner(const struct firmware *firmware, const struct mana_request *request,
                               uint32_t id)
{
    const struct eq *eq = eq_find(&firmware->shared->queues, id);

    if (eq && eq->device != request->device.type)
        return command_refuse(EXT_STATUS_INVALID, "EQ %u belongs to device type %u, not %u", id,
                              eq->device, request->device.type);
    return 0;
}

static uint32_t check_room(const struct firmware *firmware, enum object_kind kind)
{
    if (firmware->rdma->objects[kind].count >= GRUDGING_OBJECTS)
        return command_refuse(EXT_STATUS_EXHAUSTED, "there are %d such objects", GRUDGING_OBJECTS);
    return 0;
}

static uint32_t check_qp(const struct firmware *firmware,
                         const struct mana_create_rc_qp_request *request)
{
    for (size_t i = 0; i < MANA_RC_QUEUES; i++) {
        const struct dma_region *ring =
            dma_regions_find_complete(&firmware->shared->regions, request->regions[i]);
        uint32_t most = i == MANA_RC_REQUESTER_RQ ? GRUDGING_READ_RING_BYTES : GRUDGING_RING_BYTES;

        if (ring && align_down(ring->length, MANA_PAGE_SIZE) > most)
            return command_refuse(EXT_STATUS_INVALID, "ring %zu is over its limit of %u bytes", i,
                                  most);
    }
    return check_room(firmware, OBJECT_QP);
}

/* Linux's port has a GID only while its interface is up, and so its vPort receives. */
static uint32_t check_path(const struct firmware *firmware,
                           const struct mana_modify_qp_request *request)
{
    if ((request->mask & MODIFY_PATH) && !firmware->ethernet->vports[0].receiving)
        return command_refuse(EXT_STATUS_WRONG_STATE, "a path needs a vPort that receives");
    return 0;
}

uint32_t grudging_check(struct firmware *firmware, const union message_buffer *request)
{
    const struct mana_request *header = &request->request;
    const void *any = request;

    switch (header->header.code) {
    case MANA_CMD_CREATE_QUEUE:
        return check_eq(firmware, any);
    case MANA_CMD_TEST_EQ:
        return check_eq_owner(firmware, header, ((const struct mana_test_eq_request *)any)->eq_id);
    case MANA_CMD_DISABLE_QUEUE:
        return check_eq_owner(firmware, header,
                              ((const struct mana_disable_queue_request *)any)->id);
    case MANA_CMD_CREATE_WQ:
        return check_eq_owner(firmware, header,
                              ((const struct mana_create_wq_request *)any)->eq_id);
    case MANA_CMD_CREATE_CQ: {
        uint32_t status = check_room(firmware, OBJECT_CQ);

        return status ? status
                      : check_eq_owner(firmware, header,
                                       ((const struct mana_create_cq_request *)any)->eq_id);
    }
    case MANA_CMD_CREATE_PD:
        return check_room(firmware, OBJECT_PD);
    case MANA_CMD_CREATE_MR:
        return check_room(firmware, OBJECT_MR);
    case MANA_CMD_CREATE_RC_QP:
        return check_qp(firmware, any);
    case MANA_CMD_MODIFY_QP:
        return check_path(firmware, any);
    default:
        return 0;
    }
}

static void lower_capabilities(struct mana_capabilities_response *limits)
{
    limits->max_qps = limits->max_cqs = limits->max_mrs = limits->max_pds = GRUDGING_OBJECTS;
    limits->max_inbound_reads = limits->max_outbound_reads = GRUDGING_READS;
    limits->max_send_sges = limits->max_receive_sges = GRUDGING_SGES;
    limits->max_requester_sq_size = limits->max_responder_sq_size = GRUDGING_RING_BYTES;
    limits->max_responder_rq_size = GRUDGING_RING_BYTES;
    limits->max_requester_rq_size = GRUDGING_READ_RING_BYTES;
}

void grudging_amend(const union message_buffer *request, union message_buffer *response)
{
    uint32_t code = request->request.header.code;

    if (code == MANA_CMD_QUERY_RESOURCES)
        ((struct mana_query_resources_response *)response)->max_eqs = GRUDGING_EQS;
    if (code == MANA_CMD_QUERY_CAPABILITIES)
        lower_capabilities((void *)response);
    /* Linux compares these with the request's only for the commands of its Ethernet driver. */
    if (code >> 16 != MANA_DEVICE_ETHERNET) {
        response->response.header.code = response->response.activity = 0;
        response->response.device = (struct mana_device_id){0};
    }
}

/* Each comes by interrupt, and now and then one takes longer than a driver would poll. */
uint64_t grudging_delay_ns(uint32_t number)
{
    return number % SLOW_REPLY_EVERY == SLOW_REPLY_EVERY / 2 ? 50 * NS_PER_MS : 300 * NS_PER_US;
}

/* libmana passes over each of these. */
static void post_odd_entries(const struct rdma_qp *qp, uint32_t psn)
{
    const union mana_rdma_cqe nak = {
        .psn_reached = {.control = MANA_CQE_PSN_REACHED,
                        .acknowledge = MANA_PUT(MANA_CQE_SYNDROME, NAK_SYNDROME),
                        .psn = psn}};
    const union mana_rdma_cqe stray = {
        .receive = {.control = MANA_CQE_SEND, .position = NO_POSITION}};
    const union mana_rdma_cqe nothing = {
        .receive = {.control = MANA_CQE_NOP, .position = NO_POSITION}};
    struct cq_ring *sends = &qp->send_cq->own.cq, *receives = &qp->receive_cq->own.cq;
    uint32_t qpn = qp->port.qpn;

    cq_ring_write(sends, &nak, qp->rings[MANA_RC_REQUESTER_RQ].queue.id, false);
    cq_ring_write(receives, &stray, qpn, false);
    cq_ring_write(receives, &nothing, qpn, false);
    cq_ring_write(receives, &stray, qpn ^ MANA_BIT(23), false);
}

bool grudging_doorbell(struct firmware *firmware, uint32_t offset, uint64_t value)
{
    uint32_t id = (uint32_t)MANA_GET(MANA_DOORBELL_QUEUE, value);
    struct rdma_qp *qp = device_find_qp(firmware->rdma, (uint32_t)align_down(id, MANA_QP_ID_BLOCK));

    if (!qp || !qp->own || qp->port.type != QP_RC)
        return true;
    if (offset == MANA_DOORBELL_RQ && !MANA_GET(MANA_DOORBELL_WQE_COUNT, value)) {
        log_warning("ignored a doorbell for RQ %u that counts no WQE", id);
        return false;
    }
    if (offset == MANA_DOORBELL_PSN && !qp->had_odd_entries) {
        qp->had_odd_entries = true;
        post_odd_entries(qp, (uint32_t)MANA_GET(MANA_DOORBELL_POSITION, value));
    }
    return true;
}
