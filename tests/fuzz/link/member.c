/*
 * A program that has every kind of queue pair sends the adapter any notices, writes anything into
 * its uplinks and its status, and hangs up. What reaches the cable is well formed and from the
 * device's own address, the program's memory is never touched, and the PF still answers.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "engine/wire/codec.h"
#include "engine/wire/headers.h"
#include "fuzz/link/forge.h"
#include "rdma/device.h"

static struct ring_end uplinks[CONTEXT_ENGINES];

static const struct scene_qp *choose_qp(struct input *input)
{
    return &scene.qps[input_u8(input) % SCENE_QPS];
}

static struct directory_qp entry_of(const struct scene_qp *qp)
{
    return directory_find_qp(rig.function->rdma.fabric.directory, qp->qpn);
}

static void send_notice(const struct notice *notice, size_t size, const struct descriptors *fds)
{
    descriptors_send(scene.context.socket, &(struct iovec){(void *)notice, size}, 1, fds);
}

static void tell_of_uplink(enum notice_kind kind, uint32_t engine)
{
    const struct notice notice = {kind, engine, .peer = ENGINE_UPLINK};

    send_notice(&notice, notice_size(&notice), NULL);
}

static void run(struct input *input UNUSED)
{
    static uint8_t frame[sizeof(struct headers) + ROCE_MAX_PACKET];
    const struct route own = scene_route();
    struct roce_packet packet;
    struct headers headers;
    struct route route;
    uint8_t *bytes;

    rig_settle();
    for (size_t size; (size = rig_take_frame(&(struct virtio_net_hdr){0}, frame, sizeof(frame)));) {
        int length = headers_parse(&headers, &route, frame, size, (const uint8_t **)&bytes);

        MUST(length > 0 && roce_packet_parse(&packet, bytes, length) == 0);
        MUST(packet.operation != ROCE_UNKNOWN && !(packet.qkey & QKEY_PRIVILEGED));
        MUST(memcmp(route.source_gid, own.source_gid, sizeof(own.source_gid)) == 0);
    }
}

static void take_links(struct input *input)
{
    struct descriptors fds;
    struct notice notice;

    run(input);
    while (rig_take_notice(&scene.context, &notice, &fds)) {
        struct ring_end *uplink = &uplinks[engine_id_index(notice.engine)];

        MUST(notice.kind == NOTICE_LINK && notice.engine - scene.context.engine < CONTEXT_ENGINES);
        if (notice.peer == ENGINE_UPLINK && fds.count)
            MUST(!uplink->mapping && !ring_open(uplink, fds.fd[0], notice.engine, ENGINE_UPLINK));
        descriptors_close(&fds);
    }
}

static void send_any_notice(struct input *input)
{
    const struct scene_qp *qp = choose_qp(input);
    uint8_t choice = input_u8(input);
    struct notice notice;

    memset(&notice, 0, sizeof(notice));
    notice.kind = choice % (NOTICE_WQE + 2);
    notice.engine = entry_of(qp).engine;
    if (notice.kind == NOTICE_EVENT) {
        notice.event.type = input_u8(input);
        notice.event.id = choice & 0x40 ? scene.shared_rq.id : qp->qpn;
    } else if (notice.kind == NOTICE_FAULT) {
        notice.fault = (struct ext_fault){.qpn = qp->qpn, .peer_qpn = qp->peer_qpn};
        notice.fault.reason = input_u8(input) % 32;
        notice.fault.flags = input_u8(input);
    } else {
        notice.peer = choice & 0x40 ? entry_of(choose_qp(input)).engine : input_u32(input);
    }
    scene_spoil(input, &notice, notice_size(&notice));
    send_notice(&notice, choice < 240 ? notice_size(&notice) : input_u8(input),
                &(struct descriptors){{rig.vector[0]}, choice >> 7});
}

/* NULL if the adapter gives it none. */
static struct ring_end *get_uplink(struct input *input, uint32_t engine)
{
    struct ring_end *uplink = &uplinks[engine_id_index(engine)];

    if (!uplink->mapping) {
        tell_of_uplink(NOTICE_INTRODUCE, engine);
        take_links(input);
    }
    return uplink->mapping ? uplink : NULL;
}

static void write_uplink(struct input *input)
{
    const struct scene_qp *qp = choose_qp(input);
    uint8_t choice = input_u8(input);
    uint32_t engine = entry_of(choice & 1 ? choose_qp(input) : qp).engine;
    struct ring_end *uplink = get_uplink(input, engine);
    struct roce_packet packet = scene_draw_packet(input, qp, NULL);
    struct route route = scene_route();

    if (!uplink)
        return;
    packet.source_qpn = qp->qpn;
    packet.qpn = qp->peer_qpn;
    route.destination_gid[15] += choice >> 1 & 1;
    if (choice < 192)
        forge_frame(input, uplink, packet, 0, route);
    else
        forge_anything(input, uplink);
    if (ring_flush(uplink))
        tell_of_uplink(NOTICE_WAKE, engine);
}

/* The adapter writes to an uplink whose controls the program may have spoilt. */
static void request_arrives(struct input *input)
{
    const struct scene_qp *qp = choose_qp(input);
    const struct route route = scene_route();
    struct fabric *fabric = &rig.function->rdma.fabric;
    struct roce_packet packet = {.flags = ROCE_ONLY, .mtu = SCENE_MTU, .qpn = qp->qpn};

    packet.psn = input_u8(input);
    wire_send(fabric->wire, &route, &packet);
    wire_flush(fabric->wire);
}

static void write_status(struct input *input)
{
    struct context_status *status = scene.context.status;
    struct directory_qp entry = entry_of(choose_qp(input));

    status->qps[entry.slot].state = input_u8(input);
    scene_spoil(input, &status->qps[entry.slot], sizeof(status->qps[0]));
    scene_spoil(input, &status->counters[engine_id_index(entry.engine)],
                sizeof(status->counters[0]));
}

/* The commands that look at what the program has said. Any of them may be refused. */
static void ask_the_pf(struct input *input)
{
    const struct scene_qp *qp = choose_qp(input);
    uint8_t choice = input_u8(input);

    if (choice % 4 == 0)
        scene_modify(qp, choice / 4 % QP_STATES, 0);
    else if (choice % 4 == 1)
        RIG_CALL(EXT_QUERY_QPS, MANA_DEVICE_RDMA, ext_query_qps_request, .count = 1,
                 .qpn = {qp->qpn});
    else if (choice % 4 == 2)
        MUST(rig_bare_call(EXT_READ_FAULTS, MANA_DEVICE_RDMA) == 0);
    else
        fabric_counters(&rig.function->rdma.fabric);
}

static void hang_up(struct input *input)
{
    uint8_t choice = input_u8(input);

    if (choice >= 240)
        shutdown(scene.context.socket, choice % 3);
}

static void (*const steps[])(struct input *input) = {
    send_any_notice, send_any_notice, write_uplink,    write_uplink,
    write_uplink,    write_status,    ask_the_pf,      run,
    take_links,      hang_up,         request_arrives,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t before[SCENE_BUFFER_SIZE];
    struct input input = {data, size};

    scene_start(SCENE_IN_A_PROGRAM);
    memcpy(before, rig_at(scene.buffer), sizeof(before));
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    run(&input);
    MUST(rig_bare_call(EXT_READ_FAULTS, MANA_DEVICE_RDMA) == 0);
    MUST(memcmp(before, rig_at(scene.buffer), sizeof(before)) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(uplinks); i++)
        ring_close(&uplinks[i]);
    scene_stop();
    return 0;
}
