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

static size_t build_packet(struct input *input, const struct scene_qp *qp,
                           const struct roce_qp *awaiting, uint8_t *bytes)
{
    static uint8_t payload[ROCE_MAX_MTU];
    struct roce_packet packet = scene_draw_packet(input, qp, awaiting);

    packet.qpn = qp->qpn;
    packet.mtu = ROCE_MAX_MTU;
    packet.length = MIN(packet.length, ROCE_MAX_MTU);
    packet.payload = memset(payload, 0xee, packet.length);
    if (packet.operation == ROCE_UNKNOWN)
        packet.operation = ROCE_SEND;
    size_t size = roce_packet_build(&packet, bytes);

    bytes[0] = packet.opcode;
    return size;
}

static void send_packet(struct input *input)
{
    const struct scene_qp *qp = &scene.qps[input_u8(input) % SCENE_QPS];
    const struct engine_qp *own = map_get(&rig.function->rdma.fabric.own.host.qps, qp->qpn);
    struct route path = scene_route();
    struct headers headers;

    MUST(own);
    memcpy(path.source_gid, own->attributes.path.destination_gid, sizeof(path.source_gid));
    headers_build(&headers, &path);

    uint8_t *bytes = frame + headers_size(&headers);
    size_t size = build_packet(input, qp, &own->roce, bytes);

    scene_spoil(input, bytes, MIN(size, ROCE_MAX_OVERHEAD));
    headers_fit(&headers, size, 0);
    headers_finish(&headers);
    roce_icrc_seal(headers.ip, bytes, size);
    memcpy(frame, &headers, headers_size(&headers));
    scene_spoil(input, frame, headers_size(&headers));
    wire_take_frame(rig.function->wire, frame, headers_size(&headers) + size);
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
    send_packet, send_packet, send_packet, send_anything, scene_send, scene_receive, run, reconnect,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t zeros[MANA_PAGE_SIZE + SCENE_BUFFER_SIZE];
    struct input input = {data, size};

    scene_start(SCENE_IN_THE_ADAPTER);
    fabric_set_flag(&rig.function->rdma.fabric, DIRECTORY_INTERCEPTS, true);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    run(&input);
    MUST(memcmp(rig_at(scene.constant - MANA_PAGE_SIZE), zeros, sizeof(zeros)) == 0);
    scene_stop();
    return 0;
}
