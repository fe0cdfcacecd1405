/*
 * Sends any frames to every kind of queue pair, while those have work of their own under way. Most
 * have a right ICRC and a PSN near one that is awaited, so that they reach the transport. Memory
 * that no key opens never changes, and all that the adapter sends is well formed.
 */
#include <infiniband/verbs.h>

#include "engine/rdma/queue_pair.h"
#include "engine/wire/codec.h"
#include "engine/wire/headers.h"
#include "fuzz/adapter/scene.h"
#include "rdma/device.h"

enum {
    LARGEST_FRAME = sizeof(struct headers) + ROCE_MAX_PACKET,
};

static uint8_t frame[LARGEST_FRAME];
static struct scene_qp target;
static uint32_t srqs[SCENE_XRC_SRQS];
static const uint8_t group[16] = {[10] = 0xff, 0xff, 239, 1, 1, 1};

static size_t build_packet(struct input *input, const struct scene_qp *qp,
                           const struct roce_qp *awaiting, uint8_t *bytes)
{
    static uint8_t payload[ROCE_MAX_MTU];
    struct roce_packet packet = scene_draw_packet(input, qp, awaiting);

    packet.qpn = qp->qpn;
    if (qp == &target) {
        packet.service = ROCE_XRC;
        packet.opcode |= ROCE_XRC << 5;
        packet.srq = srqs[input_u8(input) % SCENE_XRC_SRQS];
    }
    packet.mtu = ROCE_MAX_MTU;
    packet.length = MIN(packet.length, ROCE_MAX_MTU);
    packet.payload = memset(payload, 0xee, packet.length);
    if (packet.operation == ROCE_UNKNOWN)
        packet.operation = ROCE_SEND;
    size_t size = roce_packet_build(&packet, bytes);

    bytes[0] = packet.opcode;
    return size;
}

static void send_packet_by(struct input *input, const struct scene_qp *qp, struct route path,
                           const struct roce_qp *awaiting)
{
    struct headers headers;

    headers_build(&headers, &path);

    uint8_t *bytes = frame + headers_size(&headers);
    size_t size = build_packet(input, qp, awaiting, bytes);

    scene_spoil(input, bytes, MIN(size, ROCE_MAX_OVERHEAD));
    headers_fit(&headers, size, 0);
    headers_finish(&headers);
    roce_icrc_seal(headers.ip, bytes, size);
    memcpy(frame, &headers, headers_size(&headers));
    scene_spoil(input, frame, headers_size(&headers));
    wire_take_frame(rig.function->wire, frame, headers_size(&headers) + size);
}

static void send_packet(struct input *input)
{
    const struct scene_qp *qp = &scene.qps[input_u8(input) % SCENE_QPS];
    const struct engine_qp *own = map_get(&rig.function->rdma.fabric.own.host.qps, qp->qpn);
    struct route path = scene_route();

    MUST(own);
    memcpy(path.source_gid, own->attributes.path.destination_gid, sizeof(path.source_gid));
    send_packet_by(input, qp, path, &own->roce);
}

/* Up to three PSNs ahead of what has been answered, so that requests wait for their turns. */
static void send_xrc(struct input *input)
{
    const struct fabric_qp *qp = fabric_find_qp(&rig.function->rdma.fabric, target.qpn);
    const struct roce_qp awaiting = {.responder.expected =
                                         fabric_qp_status(qp).receive_psn + input_u8(input) % 4};

    send_packet_by(input, &target, scene_route(), &awaiting);
}

static void send_to_group(struct input *input)
{
    struct route path = scene_route();

    memcpy(path.destination_gid, group, sizeof(group));
    send_packet_by(input, &(struct scene_qp){.type = EXT_QP_UD, .qpn = ROCE_MULTICAST_QPN}, path,
                   NULL);
}

static void connect_xrc(struct input *input UNUSED)
{
    MUST(!scene_modify(&target, IBV_QPS_RESET, 0));
    MUST(!scene_modify(&target, IBV_QPS_INIT,
                       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    MUST(!scene_modify(&target, IBV_QPS_RTR,
                       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
}

/* In memory of its exact size, so that ASan sees a read past the end. */
static void send_anything(struct input *input)
{
    size_t size = input_u8(input) + 1U;
    uint8_t *bytes = malloc(size);
    struct roce_packet packet;

    MUST(bytes);
    input_bytes(input, bytes, size);
    wire_take_frame(rig.function->wire, bytes, size);
    if (roce_packet_parse(&packet, bytes, size) == 0) {
        MUST(packet.payload + packet.length + ROCE_ICRC_SIZE <= bytes + size);
        roce_icrc_recover_id((uint8_t[ROCE_IPV4_HEADERS]){0x45}, bytes, size);
    }
    free(bytes);
}

static void run(struct input *input UNUSED)
{
    struct roce_packet packet;
    struct headers headers;
    struct route path;
    uint8_t *bytes;

    rig_settle();
    for (size_t size; (size = rig_take_frame(&(struct virtio_net_hdr){0}, frame, sizeof(frame)));) {
        int length = headers_parse(&headers, &path, frame, size, (const uint8_t **)&bytes);

        MUST(length > 0 && roce_packet_parse(&packet, bytes, length) == 0);
        MUST(packet.operation != ROCE_UNKNOWN && roce_icrc_check(headers.ip, bytes, length));
    }
}

static void reconnect(struct input *input)
{
    struct scene_qp *qp = &scene.qps[input_u8(input) % SCENE_QPS];

    MUST(scene_modify(qp, IBV_QPS_RESET, 0) == 0 && scene_connect(qp) == 0);
}

static void (*const steps[])(struct input *input) = {
    send_packet, send_packet, send_packet, send_anything, scene_send,    scene_receive, run,
    reconnect,   send_xrc,    send_xrc,    send_xrc,      send_to_group, connect_xrc,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t zeros[MANA_PAGE_SIZE + SCENE_BUFFER_SIZE];
    struct input input = {data, size};

    scene_start(SCENE_IN_THE_ADAPTER);
    fabric_set_flag(&rig.function->rdma.fabric, DIRECTORY_INTERCEPTS, true);
    scene_add_xrc(&target, srqs);
    connect_xrc(&input);
    scene_join(group);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    run(&input);
    MUST(memcmp(rig_at(scene.constant - MANA_PAGE_SIZE), zeros, sizeof(zeros)) == 0);
    scene_stop();
    return 0;
}
