/*
 * Feeds both CQE decoders and the EQ reader whatever a device might write, between real posts.
 * No request may complete twice, and nothing may complete that was not posted.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "fuzz/input.h"
#include "provider/rig.h"
#include "verbs/srq.h"

enum {
    REQUESTS_MAX = 4096
};

struct run {
    struct input input;
    struct ibv_qp *qps[2];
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
    if (context_of(rig.context)->extended)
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

/* Deregistering reads the unpolled entries too, to deliver their data. */
static void register_again(void)
{
    stand_in_override(json_pack("{s:i}", "lkey", STAND_IN_LKEY));
    mr_modify(rig.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE);
}

static void step(struct run *run)
{
    uint8_t choice = input_u8(&run->input);
    struct ibv_qp *qp = run->qps[choice / 8 % 2];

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
        if (choice >= 0xf0 && rig_move(qp, IBV_QPS_RESET) == 0)
            rig_connect(qp);
        else if (choice >= 0xd0)
            register_again();
        else if (choice >= 0x80)
            ibv_req_notify_cq(rig.cq, 0);
        break;
    default:
        poll_some(run);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct run run = {.input = {data, size}};
    bool extended = input_u8(&run.input) % 2;
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = 8, .max_sge = 1}};

    rig_open(extended, false);
    fcntl(rig.channel->fd, F_SETFL, O_NONBLOCK);
    run.qps[0] = rig.qp;
    run.qps[1] = rig_add_qp(rig.pd, IBV_QPT_RC, extended ? srq_create(rig.pd, &shared) : NULL);
    while (run.input.size)
        step(&run);
    mr_destroy(rig.mr);
    rig_close();
    return 0;
}
