/*
 * An engine as a program hosts it, with work of its own under way, whose peer writes anything into
 * the rings that they share. Its memory is plain, so only its own checks keep it inside a key.
 */
#include <infiniband/verbs.h>
#include <unistd.h>

#include "engine/rdma/queue_pair.h"
#include "extension/cqe.h"
#include "fuzz/adapter/confine.h"
#include "fuzz/link/forge.h"
#include "mana/wqe.h"

enum {
    PD = 1,
    ALL_ACCESS = 0x3f,
    CANARY = 0xc5, /* in each byte that no key opens, and never sent */
    FIRST_QPN = 16,
    PEER_QPNS = 1024, /* each peer's is so much higher */
    ON_SRQ = 4,
    POLLS_MAX = 2 * RING_BYTES / FRAME_UNIT, /* more, and it is making work for itself */
};

struct scene scene;

static struct directory directory;
static struct context_status status;
static struct engine_host host;
static struct engine *engine;
static struct eq_ring eq;
static struct engine_cq cqs[2];
static struct receive_queue srq;
static struct engine_qp *qps[SCENE_QPS];
static struct ring_end peer;
static struct route route;
static uint64_t fenced_start, fenced_end; /* bus addresses round the regions */
static bool peer_is_honest;               /* about the ring that it reads */

static void notify(struct engine_host *from UNUSED, const struct notice *notice)
{
    MUST(notice->kind >= NOTICE_INTRODUCE && notice->kind <= NOTICE_WQE);
}

static void interrupt(struct eq_ring *ring UNUSED, struct engine *from UNUSED)
{
}

void scene_ring(enum mana_doorbell doorbell, uint64_t value)
{
    uint32_t id = (uint32_t)MANA_GET(MANA_DOORBELL_QUEUE, value);

    for (int i = 0; i <= SCENE_QPS * QP_RINGS; i++) {
        struct queue *queue = i < SCENE_QPS * QP_RINGS
                                  ? engine_qp_queue(qps[i / QP_RINGS], i % QP_RINGS)
                                  : &srq.ring.queue;

        if (queue->size && queue->id == id)
            queue->rung(queue, doorbell, value);
    }
}

static struct ring_spec new_ring(struct rig_ring *ring, uint32_t trailer, uint32_t stride)
{
    *ring = (struct rig_ring){.iova = rig_allocate(MANA_PAGE_SIZE + trailer),
                              .size = MANA_PAGE_SIZE,
                              .id = rig.memory_used / MANA_PAGE_SIZE};
    return (struct ring_spec){ring->id, ring->size, stride, {.base = rig_at(ring->iova)}};
}

static void set_key(enum scene_key key, uint32_t kind, uint32_t pd, uint64_t iova, uint32_t access)
{
    const struct key_spec spec = {
        .value = scene.keys[key] = (key + 1U) << 8,
        .kind = kind,
        .pd = pd,
        .access = access,
        .address = SCENE_ADDRESS,
        .length = iova ? SCENE_BUFFER_SIZE : 0,
        .memory.base = iova ? rig_at(iova) : NULL,
    };

    MUST(engine_key_set(&host, &spec) == 0);
}

/* The peer may write the first region, read the second, and do nothing with the third. */
static void create_keys(void)
{
    fenced_start = rig_allocate(SCENE_BUFFER_SIZE);
    scene.buffer = rig_allocate(2 * SCENE_BUFFER_SIZE);
    scene.constant = rig_allocate(2 * SCENE_BUFFER_SIZE);
    uint64_t hidden = rig_allocate(SCENE_BUFFER_SIZE);

    fenced_end = hidden + SCENE_BUFFER_SIZE;
    memset(rig_at(fenced_start), CANARY, fenced_end - fenced_start);
    memset(rig_at(scene.buffer), 0, SCENE_BUFFER_SIZE);
    memset(rig_at(scene.constant), 0, SCENE_BUFFER_SIZE);
    set_key(KEY_BUFFER, MANA_MR_VIRTUAL, PD, scene.buffer, ALL_ACCESS);
    set_key(KEY_READ_ONLY, MANA_MR_VIRTUAL, PD, scene.constant,
            MANA_ACCESS_LOCAL_READ | MANA_ACCESS_REMOTE_READ | MANA_ACCESS_BIND);
    set_key(KEY_OTHER_PD, MANA_MR_VIRTUAL, PD + 1, hidden, ALL_ACCESS);
    set_key(KEY_WINDOW_1, MANA_MR_WINDOW_1, PD, 0, 0);
    set_key(KEY_WINDOW_2, MANA_MR_WINDOW_2, PD, 0, 0);
}

static void connect_qp(int index)
{
    struct scene_qp *qp = &scene.qps[index];
    const struct qp_attributes attributes = {
        .path = route,
        .peer_qpn = qp->peer_qpn,
        .qkey = SCENE_QKEY,
        .access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
        .mtu = SCENE_MTU,
        .requester_reads = 2,
        .responder_reads = 2,
        .retries = 1,
        .rnr_retries = index % 2 ? 1 : 7,
        .ack_timeout = 1,
        .rnr_timer = 1,
    };

    for (enum qp_state state = QP_RESET; state <= QP_RTS; state++)
        engine_qp_modify(qps[index], state, &attributes, false);
    qp->sq.count = qp->own_rq.count = qp->read_rq.count = qp->psn = qp->sequence = 0;
}

static void create_qp(int index, uint32_t own_id, uint32_t peer_id)
{
    struct scene_qp *qp = &scene.qps[index];
    bool extended = scene_plans[index].extended;
    struct qp_spec spec = {
        .qpn = FIRST_QPN + 4 * index,
        .type = (enum qp_type)scene_plans[index].type,
        .pd = PD,
        .send_cq = &cqs[extended],
        .receive_cq = &cqs[extended],
        .srq = index == ON_SRQ ? &srq : NULL,
    };

    *qp = (struct scene_qp){.extended = extended,
                            .type = scene_plans[index].type,
                            .qpn = spec.qpn,
                            .peer_qpn = spec.qpn + PEER_QPNS,
                            .rq = spec.srq ? &scene.shared_rq : &qp->own_rq};
    spec.rings[QP_SQ] =
        new_ring(&qp->sq, sizeof(struct mana_rollback), extended ? SCENE_SQ_STRIDE : 0);
    if (!spec.srq)
        spec.rings[QP_RQ] = new_ring(&qp->own_rq, 0, extended ? SCENE_RQ_STRIDE : 0);
    if (!extended && spec.type == QP_RC)
        spec.rings[QP_READ_RQ] = new_ring(&qp->read_rq, 0, 0);
    directory_set_qp(&directory, qp->qpn, (struct directory_qp){.engine = own_id, .slot = index});
    directory_set_qp(&directory, qp->peer_qpn, (struct directory_qp){.engine = peer_id});
    MUST(qps[index] = engine_qp_create(engine, &spec));
    connect_qp(index);
}

static void start(bool through_uplink)
{
    static _Alignas(MANA_PAGE_SIZE) uint8_t memory[RIG_MEMORY_SIZE];
    uint32_t own_id = engine_id(1, 1, 0), peer_id = engine_id(1, 2, 0);
    uint32_t other_end = through_uplink ? ENGINE_UPLINK : peer_id;

    memset(rig.memory = memory, 0, rig.memory_used);
    rig.memory_used = 0;
    route = scene_route();
    memcpy((void *)directory.addresses[0], route.source_gid, sizeof(route.source_gid));
    directory.contexts[1] = own_id;
    directory.contexts[2] = peer_id;
    directory.address_count = 1;
    directory.flags = DIRECTORY_ERROR_CQES | (through_uplink ? DIRECTORY_INTERCEPTS : 0);
    host = (struct engine_host){.directory = &directory, .status = &status, .notify = notify};
    MUST(engine = engine_create(&host, own_id));
    create_keys();
    eq_ring_init(&eq, new_ring(&scene.eq, 0, 0).memory, MANA_PAGE_SIZE, interrupt);
    for (int i = 0; i < 2; i++) {
        const struct cq_spec spec = {.ring =
                                         new_ring(&scene.cqs[i], sizeof(struct ext_cq_trailer), 0),
                                     .eq = &eq,
                                     .extended = i};

        engine_cq_init(&cqs[i], engine, &spec);
    }
    const struct ring_spec shared = new_ring(&scene.shared_rq, 0, SCENE_RQ_STRIDE);

    srq = (struct receive_queue){0};
    receive_queue_init(&srq, engine, PD, &shared);
    for (int i = 0; i < SCENE_QPS; i++)
        create_qp(i, own_id, peer_id);
    int fd = ring_make_file(RING_BYTES);

    MUST(ring_open(&peer, fd, other_end, own_id) == 0);
    MUST(engine_link(engine, &(struct notice){NOTICE_LINK, own_id, .peer = other_end}, fd) == 0);
    close(fd);
    peer_is_honest = true;
}

static void run(struct input *input UNUSED)
{
    for (int polls = 0; engine_poll(engine); polls++)
        MUST(polls < POLLS_MAX);
}

/* What the engine sends is well formed, and holds nothing from outside a key. */
static void read_answers(struct input *input)
{
    uint8_t canaries[16];
    struct arrived_frame frame;

    memset(canaries, CANARY, sizeof(canaries));
    run(input);
    while (peer_is_honest && ring_has_input(&peer)) {
        MUST(ring_take(&peer, &frame));
        MUST(frame.packet.operation != ROCE_READ_RESPONSE ||
             !memmem(frame.packet.payload, frame.packet.length, canaries, sizeof(canaries)));
    }
    ring_flush(&peer);
}

static void send_frame_to(struct input *input, int index)
{
    struct roce_packet packet = scene_draw_packet(input, &scene.qps[index], &qps[index]->roce);

    packet.qpn = scene.qps[index].qpn;
    packet.source_qpn = scene.qps[index].peer_qpn;
    forge_frame(input, &peer, packet, ring_hash_addresses(route.source_gid, route.source_gid),
                route);
}

static void send_frame(struct input *input)
{
    send_frame_to(input, input_u8(input) % SCENE_QPS);
}

/* A request of its own, and at once what may be the answer. */
static void answer_request(struct input *input)
{
    struct input again = *input; /* scene_send()'s first byte names the queue pair */
    uint8_t choice = input_u8(&again);

    scene_send(input);
    run(input);
    send_frame_to(input, choice % SCENE_QPS);
}

static void write_anything(struct input *input)
{
    peer_is_honest = false;
    forge_anything(input, &peer);
}

static void expire_timers(struct input *input UNUSED)
{
    engine_look(engine, agenda_deadline(&engine->agenda) == UINT64_MAX
                            ? 1
                            : agenda_deadline(&engine->agenda));
    links_nudge(&engine->links);
    engine_rest(engine, false);
}

static void reconnect(struct input *input)
{
    connect_qp(input_u8(input) % SCENE_QPS);
}

static void peer_leaves(struct input *input)
{
    if (input_u8(input) < 240)
        return;
    directory.contexts[2] = 0;
    directory.generation++;
    engine_look(engine, 1);
}

static void check_canaries(void)
{
    static const uint8_t zeros[SCENE_BUFFER_SIZE];
    static uint8_t canaries[SCENE_BUFFER_SIZE];

    memset(canaries, CANARY, sizeof(canaries));
    for (uint64_t at = fenced_start; at < fenced_end; at += SCENE_BUFFER_SIZE)
        MUST(at == scene.buffer ||
             !memcmp(rig_at(at), at == scene.constant ? zeros : canaries, SCENE_BUFFER_SIZE));
}

static void (*const steps[])(struct input *input) = {
    send_frame, send_frame,   answer_request, answer_request, scene_send, scene_receive,
    run,        read_answers, write_anything, expire_timers,  reconnect,  peer_leaves,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};

    confine_begin();
    start(input_u8(&input) % 4 == 3);
    while (input.size)
        steps[input_u8(&input) % ARRAY_SIZE(steps)](&input);
    read_answers(&input);
    engine_host_clear(&host);
    check_canaries();

    engine_cq_close(&cqs[0]);
    engine_cq_close(&cqs[1]);
    engine_destroy(engine);
    ring_close(&peer);
    confine_end();
    return 0;
}
