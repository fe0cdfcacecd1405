/*
 * Sends any frames to every kind of queue pair, while those have work of their own under way. Most
 * have a right ICRC and a PSN near one that is awaited, so that they reach the transport. Memory
 * that no key opens never changes, and all that the adapter sends is well formed.
 */
#include <infiniband/verbs.h>

#include "fuzz/adapter/scene.h"
#include "wire/connection.h"

enum {
    OPCODES = 32,
    LARGEST_FRAME = sizeof(struct headers) + ROCE_MAX_PACKET,
};

static uint8_t frame[LARGEST_FRAME];

/* The PSN that the queue pair waits for, as a request or as a response. */
static uint32_t awaited_psn(const struct qp *qp, bool response)
{
    const struct wire_qp *connection = qp->carrier_state;

    if (!qp->carrier || qp->carrier == &local_carrier)
        return 0;
    return response ? connection->roce.requester.unacked : connection->roce.responder.expected;
}

static uint32_t choose_length(struct input *input)
{
    uint8_t choice = input_u8(input);

    return choice < 128 ? choice : (choice - 127U) * (choice < 192 ? SCENE_MTU : 1);
}

static size_t build_packet(struct input *input, const struct qp *qp, uint8_t *bytes)
{
    static const uint8_t services[] = {[QP_RC] = ROCE_RC, [QP_UC] = ROCE_UC, [QP_UD] = ROCE_UD};
    struct roce_packet packet;
    size_t size = ROCE_BTH_SIZE + ROCE_ICRC_SIZE;

    /* Parsing an empty packet gives the fields that stand for its opcode. */
    memset(bytes, 0, ROCE_MAX_PACKET);
    bytes[0] = services[qp->type] * OPCODES + input_u8(input) % OPCODES;
    bytes[2] = bytes[3] = 0xff;
    while (roce_packet_parse(&packet, bytes, size) != 0)
        size += sizeof(uint32_t);
    bool carries = roce_packet_parse(&packet, bytes, size + sizeof(uint32_t)) == 0;

    packet.qpn = qp->qpn;
    packet.qkey = SCENE_QKEY;
    packet.flags |= input_u8(input) & (ROCE_SOLICITED | ROCE_ACK_REQUEST);
    packet.psn = awaited_psn(qp, packet.operation >= ROCE_READ_RESPONSE) + (int8_t)input_u8(input);
    packet.syndrome = input_u8(input);
    packet.rkey = packet.immediate = scene.keys[input_u8(input) % SCENE_KEYS];
    packet.address = SCENE_ADDRESS + input_u16(input);
    packet.dma_length = choose_length(input);
    packet.length = !carries ? 0 : packet.flags & ROCE_LAST ? choose_length(input) : SCENE_MTU;
    packet.length = MIN(packet.length, ROCE_MAX_MTU);
    packet.operand = 1;
    size = roce_packet_build(&packet, bytes);
    memset(packet.payload, 0xee, packet.length);
    return size;
}

static void send_packet(struct input *input)
{
    const struct qp *qp =
        rdma_find_qp(rig.function->rdma, scene.qps[input_u8(input) % SCENE_QPS].qpn);
    struct route path = {.destination_mac = {RIG_MAC}};
    struct headers headers;

    memcpy(path.source_gid, qp->attributes.path.destination_gid, sizeof(path.source_gid));
    gid_from_ipv4(path.destination_gid, (uint8_t[]){192, 0, 2, 1});
    headers_build(&headers, &path);

    uint8_t *bytes = frame + headers_size(&headers);
    size_t size = build_packet(input, qp, bytes);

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

    scene_start();
    rdma_intercept(rig.function->rdma, true);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    run(&input);
    MUST(memcmp(rig_at(scene.constant - MANA_PAGE_SIZE), zeros, sizeof(zeros)) == 0);
    scene_stop();
    return 0;
}
