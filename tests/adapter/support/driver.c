/* The least of a MANA driver: rings, the hardware channel, and the commands that set things up. */
#include <string.h>

#include "adapter/support/rig.h"

uint64_t rig_allocate(uint32_t size)
{
    uint64_t iova = RIG_IOVA + rig.memory_used;

    rig.memory_used += align_up(size, MANA_PAGE_SIZE);
    MUST(rig.memory_used <= RIG_MEMORY_SIZE);
    return iova;
}

void *rig_at(uint64_t iova)
{
    return rig.memory + (iova - RIG_IOVA);
}

struct rig_ring rig_new_ring(uint32_t size)
{
    return (struct rig_ring){.iova = rig_allocate(size), .size = size};
}

bool rig_poll(struct rig_ring *ring, void *entry, uint32_t entry_size)
{
    uint32_t entries = ring->size / entry_size;
    const uint8_t *slot = rig_at(ring->iova + (uint64_t)(ring->count % entries) * entry_size);

    if (slot[entry_size - 1] >> 5 != (ring->count / entries + 1) % 8)
        return false;
    memcpy(entry, slot, entry_size);
    ring->count++;
    return true;
}

void rig_post(struct rig_ring *ring, uint32_t flags, const void *oob, uint32_t oob_size,
              const struct mana_sge *sges, uint32_t sge_count)
{
    uint32_t code = oob_size <= 8 ? MANA_OOB_8 : oob_size <= 24 ? MANA_OOB_24 : MANA_OOB_32;
    const struct mana_wqe_header header = {0,
                                           flags | MANA_PUT(MANA_WQE_OOB_CODE, code) | sge_count};
    uint8_t wqe[MANA_SQ_WQE_MAX_SIZE] = {0};
    uint8_t *bytes = rig_at(ring->iova);

    memcpy(wqe, &header, sizeof(header));
    if (oob)
        memcpy(wqe + sizeof(header), oob, oob_size);
    memcpy(wqe + mana_wqe_sge_offset(code), sges, sge_count * sizeof(*sges));
    for (uint32_t i = 0; i < mana_wqe_size(code, sge_count); i++)
        bytes[ring->count++ % ring->size] = wqe[i];
}

uint32_t rig_window(enum mana_window_type type, const struct mana_window *window)
{
    uint64_t offset = rig_read(0, MANA_REG_WINDOW_OFFSET, 8);
    uint32_t words[8] = {0};

    if (window)
        memcpy(words, window, sizeof(words));
    words[7] = type;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        rig_write(0, offset + 4 * i, 4, words[i]);

    uint32_t header = (uint32_t)rig_read(0, offset + 28, 4);

    MUST((header & ~MANA_WINDOW_STATUS) == (type | MANA_WINDOW_RESPONSE));
    return MANA_GET(MANA_WINDOW_STATUS, header);
}

void rig_establish(void)
{
    struct rig_ring *const rings[] = {&rig.eq, &rig.cq, &rig.rq, &rig.sq};
    struct mana_window window = {0};
    struct mana_eqe event;

    for (enum mana_window_ring i = 0; i < MANA_WINDOW_RINGS; i++) {
        *rings[i] = rig_new_ring(MANA_PAGE_SIZE);
        mana_window_set_ring(&window, i, rings[i]->iova);
    }
    rig.requests = rig_allocate(CHANNEL_DEPTH * MANA_MESSAGE_MAX_SIZE);
    rig.responses = rig_allocate(CHANNEL_DEPTH * MANA_MESSAGE_MAX_SIZE);
    rig.sent = rig.received = 0;
    MUST(rig_window(MANA_WINDOW_ESTABLISH, &window) == 0);

    MUST(rig_poll(&rig.eq, &event, sizeof(event)) && (uint8_t)event.info == MANA_EQE_CHANNEL_EQ);
    rig.eq.id = MANA_GET(MANA_EQE_EQ_ID, event.data[0]);
    while (rig_poll(&rig.eq, &event, sizeof(event)) && (uint8_t)event.info == MANA_EQE_CHANNEL_DATA)
        rig.channel_values[MANA_GET(MANA_EQE_KEY, event.data[0])] =
            MANA_GET(MANA_EQE_VALUE, event.data[0]);
    MUST((uint8_t)event.info == MANA_EQE_CHANNEL_DONE);
    rig.cq.id = rig.channel_values[MANA_CHANNEL_CQ_ID];
    rig.rq.id = rig.channel_values[MANA_CHANNEL_RQ_ID];
    rig.sq.id = rig.channel_values[MANA_CHANNEL_SQ_ID];
}

void rig_start(void)
{
    rig_start_with(rig_defaults());
}

void rig_start_with(struct function_setup setup)
{
    rig_create(setup);
    rig_connect();
    rig_establish();
    MUST(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_ETHERNET) == 0);
    MUST(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_RDMA) == 0);
}

struct mana_request rig_header(uint32_t code, enum mana_device_type device, uint32_t size)
{
    return (struct mana_request){.header = {0, code, 1, (uint16_t)rig.sent, size},
                                 .wanted = {0, code, 1, 0, MANA_MESSAGE_MAX_SIZE},
                                 .device = {device, 0}};
}

static uint64_t buffer(uint64_t first, uint32_t turn)
{
    return first + (uint64_t)(turn % CHANNEL_DEPTH) * MANA_MESSAGE_MAX_SIZE;
}

void rig_submit(const void *request, uint32_t size)
{
    const uint32_t key = rig.channel_values[MANA_CHANNEL_MEMORY_KEY];
    const struct mana_channel_oob oob = {.cq = rig.cq.id, .sq = rig.sq.id};
    const struct mana_sge out = {buffer(rig.requests, rig.sent), key, size};
    const struct mana_sge in = {buffer(rig.responses, rig.sent), key, MANA_MESSAGE_MAX_SIZE};

    rig.sent++;
    if (rig.submitted)
        rig.submitted(request, size);
    memcpy(rig_at(out.address), request, size);
    rig_post(&rig.rq, 0, NULL, 0, &in, 1);
    rig_post(&rig.sq, 0, &oob, sizeof(oob), &out, 1);
    doorbell_write(&rig.function->shared.queues, 0, MANA_DOORBELL_RQ,
                   mana_doorbell_wq(rig.rq.id, rig.rq.count));
    doorbell_write(&rig.function->shared.queues, 0, MANA_DOORBELL_SQ,
                   mana_doorbell_wq(rig.sq.id, rig.sq.count));
}

bool rig_collect(void)
{
    struct mana_cqe cqe;

    rig_settle();
    do {
        if (!rig_poll(&rig.cq, &cqe, sizeof(cqe)))
            return false;
    } while (cqe.info & MANA_CQE_IS_SQ);
    MUST(MANA_GET(MANA_CQE_QUEUE, cqe.info) == rig.rq.id);
    MUST(cqe.data[MANA_CHANNEL_CQE_POSITION] == rig.received * MANA_WQE_UNIT);
    rig.response_size = cqe.data[MANA_CHANNEL_CQE_LENGTH];
    memcpy(&rig.response, rig_at(buffer(rig.responses, rig.received++)), rig.response_size);
    return true;
}

uint32_t rig_call(const void *request, uint32_t size)
{
    rig_submit(request, size);
    MUST(rig_collect());
    return rig.response.response.status;
}

uint32_t rig_bare_call(uint32_t code, enum mana_device_type device)
{
    const struct mana_request request = rig_header(code, device, sizeof(request));

    return rig_call(&request, sizeof(request));
}

uint64_t rig_region(const struct rig_ring *ring)
{
    union message_buffer message;
    struct mana_create_region_request *request = (void *)&message;
    uint32_t pages = align_up(ring->size, MANA_PAGE_SIZE) / MANA_PAGE_SIZE;
    uint32_t size = sizeof(*request) + pages * sizeof(uint64_t);

    *request = (struct mana_create_region_request){
        rig_header(MANA_CMD_CREATE_REGION, MANA_DEVICE_NONE, size), ring->size, 0, 0, pages, pages};
    for (uint32_t i = 0; i < pages; i++)
        request->pages[i] = ring->iova + (uint64_t)i * MANA_PAGE_SIZE;
    MUST(rig_call(request, size) == 0);
    return RIG_RESPONSE(mana_handle_response)->handle;
}

struct rig_ring rig_create_eq(uint32_t doorbell_page, uint32_t vector)
{
    struct rig_ring eq = rig_new_ring(MANA_PAGE_SIZE);
    uint64_t region = rig_region(&eq);

    MUST(RIG_CALL(MANA_CMD_CREATE_QUEUE, MANA_DEVICE_RDMA, mana_create_queue_request,
                  .type = MANA_QUEUE_EQ, .pd_id = WQ_BUS_PD, .doorbell = doorbell_page,
                  .region = region, .size = eq.size, .vector = vector) == 0);
    eq.id = RIG_RESPONSE(mana_create_queue_response)->id;
    return eq;
}

uint32_t rig_allocate_doorbell(void)
{
    MUST(RIG_CALL(MANA_CMD_ALLOCATE_DOORBELL, MANA_DEVICE_NONE, mana_allocate_doorbell_request,
                  .resource = MANA_RESOURCE_DOORBELL_PAGE, .count = 1, .alignment = 1) == 0);
    return RIG_RESPONSE(mana_allocate_doorbell_response)->doorbell;
}
