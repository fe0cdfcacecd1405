/*
 * Posts any WQEs, rings any doorbells and scribbles on rings, on every kind of queue, while objects
 * change state and go. Memory that no key lets the QPs write never changes, and the PF still
 * answers.
 */
#include <infiniband/verbs.h>

#include "extension/cqe.h"
#include "fuzz/adapter/scene.h"
#include "mana/ethernet.h"

static struct scene_qp *choose_qp(struct input *input)
{
    return &scene.qps[input_u8(input) % SCENE_QPS];
}

static struct rig_ring *choose_ring(struct input *input)
{
    struct scene_qp *qp = choose_qp(input);
    struct rig_ring *const rings[] = {&qp->sq, qp->rq, &scene.qps[0].read_rq, &scene.cqs[0],
                                      &scene.eq};

    return rings[input_u8(input) % ARRAY_SIZE(rings)];
}

static void run(struct input *input UNUSED)
{
    rig_settle();
}

static void ring_anything(struct input *input)
{
    static const enum mana_doorbell doorbells[] = {
        MANA_DOORBELL_SQ, MANA_DOORBELL_RQ, MANA_DOORBELL_PSN, MANA_DOORBELL_CQ, MANA_DOORBELL_EQ};
    uint32_t id = choose_ring(input)->id;
    enum mana_doorbell doorbell = doorbells[input_u8(input) % ARRAY_SIZE(doorbells)];

    scene_ring(doorbell, mana_doorbell_wq(id, input_u32(input)));
}

static void scribble(struct input *input)
{
    uint8_t *ring = rig_at(choose_ring(input)->iova);
    size_t offset = input_u8(input) % 64 * MANA_WQE_UNIT;

    input_bytes(input, ring + offset, input_u8(input));
}

static void scribble_on_trailers(struct input *input)
{
    scene_spoil(input, rig_at(scene.cqs[1].iova + MANA_PAGE_SIZE), sizeof(struct ext_cq_trailer));
    scene_spoil(input, rig_at(scene.qps[0].sq.iova + MANA_PAGE_SIZE), 16);
}

static void change_state(struct input *input)
{
    struct scene_qp *qp = choose_qp(input);
    uint8_t state = input_u8(input) % 16;

    if (state <= IBV_QPS_ERR)
        scene_modify(qp, state, 0);
    else if (state == IBV_QPS_ERR + 1)
        scene_modify(qp, IBV_QPS_SQD, input_u32(input));
    else if (scene_modify(qp, IBV_QPS_RESET, 0) == 0)
        scene_connect(qp);
}

static void destroy(struct input *input)
{
    const struct scene_qp *qp = choose_qp(input);
    uint8_t key = input_u8(input);
    uint32_t code =
        qp->extended || qp->type == EXT_QP_RC ? MANA_CMD_DESTROY_QP : MANA_CMD_DESTROY_UD_QP;

    if (key < SCENE_KEYS)
        RIG_CALL(MANA_CMD_DESTROY_MR, MANA_DEVICE_NONE, mana_handle_request,
                 .handle = scene.key_handles[key]);
    else
        RIG_CALL(code, MANA_DEVICE_RDMA, mana_destroy_request, .adapter = scene.adapter,
                 .handle = qp->handle);
}

/* With a fault set, traffic within the adapter goes as packets. */
static void set_fault(struct input *input)
{
    static const char *const requests[] = {
        "{\"command\":\"fault\",\"duplicate\":0.2}",
        "{\"command\":\"fault\",\"drop\":0.2,\"reorder\":0.2}",
        "{\"command\":\"fault\",\"clear\":true}",
    };

    json_decref(rig_control(requests[input_u8(input) % ARRAY_SIZE(requests)]));
}

static void transmit_frame(struct input *input)
{
    static const uint8_t mac[] = {RIG_MAC};
    struct rig_ring *sq = &scene.port_sq.wq;
    const struct mana_sge sge = {scene.buffer, WQ_BUS_KEY, input_u16(input)};
    struct mana_transmit_oob oob = {0};
    uint32_t flags = input_u32(input) & (MANA_WQE_OOB_IN_SGE | MANA_WQE_DATA_UNIT);
    uint8_t *frame = rig_at(scene.buffer), *wqe = rig_at(sq->iova + sq->count % sq->size);

    input_bytes(input, &oob, 12);
    oob.control = (uint8_t)oob.control | MANA_PUT(MANA_TX_CQ, scene.port_sq.cq.id);
    input_bytes(input, frame, input_u8(input));
    memcpy(frame + ETH_ALEN, mac, ETH_ALEN);
    rig_post(sq, flags, &oob, sizeof(oob), &sge, 1);
    scene_spoil(input, wqe, MANA_WQE_UNIT);
    rig_ring(DOORBELL_DRIVER_PAGE, MANA_DOORBELL_SQ, mana_doorbell_wq(sq->id, sq->count));
}

/* An Ethernet SGE may name any bus address, so this one's is not the input's to choose. */
static void receive_frame(struct input *input)
{
    struct rig_ring *rq = &scene.port_rq.wq;
    uint8_t frame[UINT8_MAX], size = input_u8(input);

    rig_post(rq, 0, NULL, 0, &(struct mana_sge){scene.buffer, WQ_BUS_KEY, input_u8(input)}, 1);
    rig_ring(DOORBELL_DRIVER_PAGE, MANA_DOORBELL_RQ, mana_doorbell_wq(rq->id, rq->count));
    input_bytes(input, frame, size);
    rig_send_frame(frame, size);
}

static void (*const steps[])(struct input *input) = {
    scene_send,    scene_send, scene_send, scene_send,     scene_receive, scene_receive,
    scene_receive, run,        run,        ring_anything,  scribble,      scribble_on_trailers,
    change_state,  destroy,    set_fault,  transmit_frame, receive_frame,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t zeros[MANA_PAGE_SIZE + SCENE_BUFFER_SIZE];
    struct input input = {data, size};

    scene_start(SCENE_IN_THE_ADAPTER);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    MUST(rig_bare_call(EXT_READ_FAULTS, MANA_DEVICE_RDMA) == 0);
    MUST(memcmp(rig_at(scene.constant - MANA_PAGE_SIZE), zeros, sizeof(zeros)) == 0);
    scene_stop();
    return 0;
}
