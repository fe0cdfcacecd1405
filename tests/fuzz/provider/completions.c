/*
 * Feeds one CQE decoder, as EXTENDED says, and the EQ reader whatever a device might write, between
 * real posts. No request may complete twice, and nothing may complete that was not posted.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "fuzz/input.h"
#include "provider/rig.h"
#include "queue/poll.h"
#include "verbs/verbs.h"

enum {
    REQUESTS_MAX = 4096,
    INPUTS_PER_RIG = 2000, /* the stand-in daemon remembers every report */
};

static struct ibv_qp *qps[2];

struct run {
    struct input input;
    uint64_t posted;
    bool outstanding[REQUESTS_MAX];
};

static void post(struct run *run, struct ibv_qp *qp, bool send)
{
    uint64_t id = run->posted;
    uint8_t shape = input_u8(&run->input);
    uint32_t length = input_u8(&run->input);

    if (id == REQUESTS_MAX)
        return;
    int error =
        send ? rig_send(qp, id, shape % 16, shape / 16, length * 16) : rig_receive(qp, id, length);

    run->outstanding[run->posted++] = !error;
}

/* Ids are offsets from the queue pair's own, so that small inputs reach past the look-up. */
static void write_cqe(struct run *run, struct ibv_qp *qp)
{
    union {
        struct mana_cqe native;
        struct ext_cqe extended;
    } entry = {0};
    uint8_t queue = input_u8(&run->input);

    input_bytes(&run->input, &entry, input_u8(&run->input) % sizeof(entry));
    entry.native.info =
        (queue & 0x80 ? qp_of(qp)->send.id | MANA_CQE_IS_SQ : qp->qp_num) + queue % 8;
    if (EXTENDED)
        entry.extended.qpn += qp->qp_num;
    rig_write_cqe(&entry);
}

static void write_eqe(struct run *run)
{
    const struct entry_ring *ring = &channel_of(rig.channel)->ring;
    struct ibv_cq *cq;
    void *cq_context;

    input_bytes(&run->input, entry_at(ring, input_u8(&run->input), sizeof(struct mana_eqe)),
                sizeof(struct mana_eqe));
    rig_interrupt();
    if (channel_get_event(rig.channel, &cq, &cq_context) == 0)
        channel_acknowledge(cq, 1);
}

static void poll_some(struct run *run)
{
    struct ibv_wc wc[4];
    int room = input_u8(&run->input) % 5;
    int count = ibv_poll_cq(rig.cq, room, wc);

    if (count > room)
        abort();
    for (int i = 0; i < count; i++) {
        if (wc[i].wr_id >= run->posted || !run->outstanding[wc[i].wr_id] ||
            (wc[i].status == IBV_WC_SUCCESS) != (wc[i].vendor_err == 0))
            abort();
        run->outstanding[wc[i].wr_id] = false;
    }
}

/* The provider's part of going through RESET to RTS. Calls to the daemon would take all the time.
 */
static void restart(struct qp *qp)
{
    pthread_mutex_lock(&qp->base.mutex);
    qp_empty(qp);
    qp->send.gate = GATE_OPEN;
    qp->receive.gate = qp->base.srq ? GATE_CLOSED : GATE_OPEN;
    if (!EXTENDED)
        native_start_sending(qp, RIG_FIRST_PSN);
    pthread_mutex_unlock(&qp->base.mutex);
}

static void step(struct run *run)
{
    uint8_t choice = input_u8(&run->input);
    struct ibv_qp *qp = qps[choice / 8 % 2];

    switch (choice % 8) {
    case 0:
    case 1:
        post(run, qp, choice % 2);
        break;
    case 2:
    case 3:
        write_cqe(run, qp);
        break;
    case 4:
        write_eqe(run);
        break;
    case 5:
        if (choice >= 0xf0)
            restart(qp_of(qp));
        else if (choice >= 0x80)
            ibv_req_notify_cq(rig.cq, 0);
        break;
    default:
        poll_some(run);
    }
}

static void open_rig(void)
{
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = 8, .max_sge = 1}};

    if (rig.context)
        rig_close();
    rig_open(EXTENDED);
    fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
    qps[0] = rig.qp;
    qps[1] = rig_add_qp(rig.pd, IBV_QPT_RC, EXTENDED ? srq_create(rig.pd, &shared) : NULL);
}

static void clear_ring(struct entry_ring *ring, size_t size)
{
    memset(ring->base, 0, ring->entries * size);
    ring->next = ring->entries;
}

static void clear_queues(void)
{
    struct queue_request dropped;

    clear_ring(&cq_of(rig.cq)->ring, sizeof(struct mana_cqe));
    clear_ring(&channel_of(rig.channel)->ring, sizeof(struct mana_eqe));
    rig.cqes = rig.eqes = 0;
    for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
        restart(qp_of(qps[i]));
    for (uint32_t tag = 0; EXTENDED && tag <= srq_of(qps[1]->srq)->queue.request_mask; tag++)
        srq_take(srq_of(qps[1]->srq), tag, &dropped);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static unsigned inputs;
    struct run run = {.input = {data, size}};

    if (inputs++ % INPUTS_PER_RIG == 0)
        open_rig();
    while (run.input.size)
        step(&run);
    clear_queues();
    return 0;
}
