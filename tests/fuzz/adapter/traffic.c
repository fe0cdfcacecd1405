/* The scene's WQEs and packets: well formed from a few bytes of input, then spoilt by more. */
#include "extension/wqe.h"
#include "fuzz/adapter/scene.h"
#include "mana/wqe.h"

enum {
    SGES_MAX = 3
};

struct draft {
    uint32_t control; /* the OOB's first word */
    uint32_t type, length, key, count;
    uint64_t address; /* remote */
    struct mana_sge sges[1 + SGES_MAX];
};

static const struct mana_address_vector to_ourselves = {
    .destination_ip = {[10] = 0xff, 0xff, 1, 2, 0, 192},
    .destination_mac = {0xcc, 0xbb, 0xaa, 0, 0, 2},
    .source_ip = {[12] = 1, 2, 0, 192},
    .flags = 64,
};

const struct scene_plan scene_plans[SCENE_QPS] = {
    {false, EXT_QP_RC, 1}, {false, EXT_QP_RC, 0}, {false, EXT_QP_UD, 7},
    {true, EXT_QP_RC, 4},  {true, EXT_QP_RC, 3},  {true, EXT_QP_UC, 6},
    {true, EXT_QP_UC, 5},  {true, EXT_QP_UD, 2},  {true, EXT_QP_RC, 8},
};

struct route scene_route(void)
{
    return (struct route){.source_gid = {[10] = 0xff, 0xff, 192, 0, 2, 1},
                          .destination_gid = {[10] = 0xff, 0xff, 192, 0, 2, 1},
                          .destination_mac = {RIG_MAC},
                          .hop_limit = 64};
}

void scene_spoil(struct input *input, void *bytes, size_t size)
{
    uint8_t how = input_u8(input);

    for (int left = how < 128 ? 0 : how % 4; left; left--) {
        size_t width = 1U << (input_u8(input) % 4);
        size_t at = input_u8(input) * 4U % size / width * width;
        uint64_t value = input_number(input, width);

        memcpy((uint8_t *)bytes + at, &value, MIN(width, size - at));
    }
}

static uint32_t choose_key(struct input *input)
{
    uint8_t choice = input_u8(input);

    return scene.keys[choice < 192 ? KEY_BUFFER : choice % SCENE_KEYS];
}

static uint64_t choose_address(struct input *input)
{
    return SCENE_ADDRESS + input_u16(input) % SCENE_BUFFER_SIZE;
}

static uint32_t choose_sges(struct input *input, struct mana_sge *sges)
{
    uint32_t count = (input_u8(input) + 1U) % (SGES_MAX + 1);

    for (uint32_t i = 0; i < count; i++) {
        uint8_t length = input_u8(input);

        sges[i].address = choose_address(input);
        sges[i].key = choose_key(input);
        sges[i].length = length < 192 ? length : (length - 191U) * 128;
    }
    return count;
}

/* Rings once the WQE that starts at `start` has been spoilt and padded to the stride. */
static void finish(struct input *input, struct rig_ring *ring, enum mana_doorbell doorbell,
                   uint32_t start, uint32_t stride)
{
    uint32_t offset = start % ring->size;

    if (stride)
        ring->count = start + stride;
    scene_spoil(input, rig_at(ring->iova + offset), MIN(ring->count - start, ring->size - offset));
    scene_ring(doorbell, mana_doorbell_wq(ring->id, ring->count));
}

static void post_native_ud(struct scene_qp *qp, struct draft *draft)
{
    const struct mana_ud_send_oob oob = {
        .control = draft->control, .peer_qpn = qp->peer_qpn, .qkey = SCENE_QKEY};

    memmove(draft->sges + 1, draft->sges, SGES_MAX * sizeof(draft->sges[0]));
    memcpy(rig_at(scene.buffer), &to_ourselves, sizeof(to_ourselves));
    draft->sges[0] = (struct mana_sge){SCENE_ADDRESS, scene.keys[KEY_BUFFER], sizeof(to_ourselves)};
    rig_post(&qp->sq, MANA_WQE_OOB_IN_SGE, &oob, sizeof(oob), draft->sges, draft->count + 1);
}

static void post_native_rc(struct input *input, struct scene_qp *qp, struct draft *draft)
{
    const struct mana_rollback rollback = {MANA_ROLLBACK_SIGNATURE, sizeof(rollback),
                                           (qp->sq.count - qp->sq.size / 2) / MANA_WQE_UNIT,
                                           qp->sq.count / MANA_WQE_UNIT};
    const struct mana_send_oob oob = {
        .control = draft->control | MANA_PUT(MANA_SEND_PSN, qp->psn),
        .sequence = ++qp->sequence,
        .rdma = {0, (uint32_t)draft->address, draft->key, draft->length},
    };

    if (draft->type == MANA_WQE_READ) {
        uint32_t start = qp->read_rq.count;

        rig_post(&qp->read_rq, 0, &qp->psn, sizeof(qp->psn), draft->sges, draft->count);
        finish(input, &qp->read_rq, MANA_DOORBELL_RQ, start, 0);
        draft->count = 0;
    }
    if (!draft->count)
        draft->sges[draft->count++] = (struct mana_sge){MANA_PLACEHOLDER_ADDRESS, 0, 0};
    memcpy(rig_at(qp->sq.iova + qp->sq.size), &rollback, sizeof(rollback));
    rig_post(&qp->sq, MANA_PUT(MANA_WQE_DATA_UNIT, SCENE_MTU), &oob,
             draft->type == MANA_WQE_WRITE_IMMEDIATE ? 32 : 24, draft->sges, draft->count);
    qp->psn += MAX(1U, (draft->length + SCENE_MTU - 1) / SCENE_MTU);
    scene_ring(MANA_DOORBELL_PSN, mana_doorbell_psn(qp->read_rq.id, qp->psn - 1));
}

static void post_extended(struct input *input, struct scene_qp *qp, const struct draft *draft)
{
    uint8_t *to = rig_at(qp->sq.iova + qp->sq.count % qp->sq.size);
    uint8_t form = input_u8(input);
    struct ext_send_wqe wqe = {
        .header[1] = MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_32) | draft->count |
                     (form == 1 ? MANA_WQE_INLINE : 0),
        .control = draft->control,
        .address_low = (uint32_t)draft->address,
        .key = draft->key,
        .length = draft->length,
    };
    size_t at = EXT_SEND_SGES_AT;

    if (draft->type == EXT_WQE_BIND) {
        wqe.key = scene.keys[form & 0x80 ? KEY_WINDOW_2 : KEY_WINDOW_1];
        wqe.length = draft->key;
        wqe.bind.length = draft->length;
        wqe.bind.new_key = wqe.key;
        wqe.bind.flags = (form & EXT_BIND_ACCESS) | (form & 0x80 ? EXT_BIND_TYPE_2 : 0);
    }
    if (qp->type == EXT_QP_UD) {
        wqe.peer_qpn = form & 0x80 ? qp->qpn : qp->peer_qpn;
        wqe.qkey = SCENE_QKEY;
        memcpy(to + at, &to_ourselves, sizeof(to_ourselves));
        at = EXT_UD_SEND_SGES_AT;
    }
    memcpy(to, &wqe, sizeof(wqe));
    memcpy(to + at, draft->sges, sizeof(draft->sges));
}

void scene_send(struct input *input)
{
    static const uint8_t types[16] = {2, 3, 5, 6, 7, 2, 5, 7, 4, 10, 16, 17, 18, 18, 0, 1};
    struct scene_qp *qp = &scene.qps[input_u8(input) % SCENE_QPS];
    uint8_t choice = input_u8(input);
    struct draft draft = {.type = qp->type == EXT_QP_UD ? choice % 2 : types[choice % 16]};
    uint32_t start = qp->sq.count;

    draft.control =
        draft.type | (choice & (MANA_SEND_FENCE | MANA_SEND_SIGNALED | MANA_SEND_SOLICITED));
    draft.address = choose_address(input);
    draft.key = choose_key(input);
    draft.count = choose_sges(input, draft.sges);
    for (uint32_t i = 0; i < draft.count; i++)
        draft.length += draft.sges[i].length;
    if (draft.type == MANA_WQE_READ)
        qp->read_length = draft.length;
    if (qp->extended)
        post_extended(input, qp, &draft);
    else if (qp->type == EXT_QP_UD)
        post_native_ud(qp, &draft);
    else
        post_native_rc(input, qp, &draft);
    finish(input, &qp->sq, MANA_DOORBELL_SQ, start, qp->extended ? SCENE_SQ_STRIDE : 0);
}

void scene_receive(struct input *input)
{
    uint8_t choice = input_u8(input);
    struct scene_qp *qp = &scene.qps[choice % SCENE_QPS];
    const uint32_t oob[] = {0, 0};
    struct mana_sge sges[SGES_MAX];
    uint32_t start = qp->rq->count, count = choose_sges(input, sges);

    rig_post(qp->rq, 0, oob, sizeof(oob), sges, count);
    finish(input, qp->rq, MANA_DOORBELL_RQ, start, qp->extended ? SCENE_RQ_STRIDE : 0);
}

static uint8_t mostly(struct input *input, uint8_t usual)
{
    return input_u8(input) < 192 ? usual : input_u8(input);
}

static uint32_t choose_length(struct input *input)
{
    uint8_t choice = input_u8(input);

    return choice < 128 ? choice : (choice - 127U) * (choice < 192 ? SCENE_MTU : 1);
}

/* Often within a few bytes of an edge of the buffer, on either side. */
static uint64_t choose_target(struct input *input, const struct roce_packet *packet)
{
    bool atomic = packet->operation == ROCE_COMPARE_SWAP || packet->operation == ROCE_FETCH_ADD;
    uint32_t length = atomic ? sizeof(uint64_t) : packet->dma_length;
    uint8_t choice = input_u8(input);
    uint64_t address = choice & 1 ? choose_address(input)
                                  : SCENE_ADDRESS + (choice & 2 ? SCENE_BUFFER_SIZE - length : 0) +
                                        choice / 8 - 16;

    return atomic && choice & 4 ? align_down(address, sizeof(uint64_t)) : address;
}

struct roce_packet scene_draw_packet(struct input *input, const struct scene_qp *qp,
                                     const struct roce_qp *awaiting)
{
    static const uint8_t first_opcodes[] = {
        [EXT_QP_RC] = 0, [EXT_QP_UC] = 0x20, [EXT_QP_UD] = 0x64};
    struct roce_packet packet = {.mtu = SCENE_MTU, .qkey = SCENE_QKEY, .operand = 1};

    packet.opcode = first_opcodes[qp->type] + input_u8(input) % (qp->type == EXT_QP_UD ? 2 : 32);
    roce_opcode_describe(packet.opcode, &packet);
    packet.flags |= input_u8(input) & (ROCE_SOLICITED | ROCE_ACK_REQUEST);
    if (awaiting)
        packet.psn = packet.operation >= ROCE_READ_RESPONSE && packet.operation != ROCE_UNKNOWN
                         ? awaiting->requester.unacked
                         : awaiting->responder.expected;
    packet.psn += (int8_t)mostly(input, 0);
    packet.syndrome = mostly(input, ROCE_ACK);
    packet.rkey = packet.immediate = choose_key(input);
    packet.dma_length = choose_length(input);
    if (packet.operation <= ROCE_WRITE || packet.operation == ROCE_READ_RESPONSE)
        packet.length = packet.flags & ROCE_LAST ? choose_length(input)
                                                 : (input_u8(input) % 4 + 1U) * SCENE_MTU;
    if (packet.operation == ROCE_READ_RESPONSE && packet.flags & ROCE_LAST && mostly(input, 1) == 1)
        packet.length = qp->read_length;
    if (packet.operation == ROCE_WRITE && (packet.flags & ROCE_ONLY) == ROCE_ONLY)
        packet.dma_length = packet.length;
    packet.address = choose_target(input, &packet);
    return packet;
}
