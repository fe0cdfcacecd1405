/*
 * Writes 1 MiB messages over RC, and prints bytes a second. Unlike perftest it sleeps while it
 * waits, which leaves the cores to others. Its first third is not counted.
 *
 *   wire-writes target | wire-writes SECONDS     each with its input joined to the other's output
 *
 * The figure goes to descriptor 3.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "connect.h"

enum {
    MESSAGE = 1 << 20,
    DEPTH = 32,
    RESULT_FD = 3,
};

struct card {
    union ibv_gid gid;
    uint64_t address;
    uint32_t qpn, rkey;
};

static struct ibv_qp *create_qp(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
    struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
    struct ibv_comp_channel *channel = pd ? ibv_create_comp_channel(context) : NULL;
    struct ibv_cq *cq = channel ? ibv_create_cq(context, DEPTH, NULL, channel, 0) : NULL;
    struct ibv_qp_init_attr shape = {
        .send_cq = cq, .recv_cq = cq, .cap = {DEPTH, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = cq ? ibv_create_qp(pd, &shape) : NULL;

    if (!qp)
        err(1, "making a queue pair on the first device");
    ibv_free_device_list(devices);
    return qp;
}

static struct card swap(struct card card)
{
    if (write(STDOUT_FILENO, &card, sizeof(card)) != sizeof(card) ||
        read(STDIN_FILENO, &card, sizeof(card)) != sizeof(card))
        errx(1, "the other side has gone");
    return card;
}

static void connect_qp(struct ibv_qp *qp, const struct card *peer)
{
    struct ibv_port_attr port;

    if (ibv_query_port(qp->context, 1, &port))
        err(1, "reading the port's MTU");
    struct ibv_qp_attr attributes = {
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = port.active_mtu,
        .dest_qp_num = peer->qpn,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.dgid = peer->gid, .hop_limit = 1}},
        .timeout = 14,
        .retry_cnt = 7,
    };

    raise_to_rts(qp, &attributes);
}

static void post(struct ibv_qp *qp, const struct ibv_mr *mr, const struct card *peer)
{
    struct ibv_send_wr *refused,
        request = {
            .sg_list = &(struct ibv_sge){(uintptr_t)mr->addr, MESSAGE, mr->lkey},
            .num_sge = 1,
            .opcode = IBV_WR_RDMA_WRITE,
            .send_flags = IBV_SEND_SIGNALED,
            .wr.rdma = {peer->address, peer->rkey},
        };

    if (ibv_post_send(qp, &request, &refused))
        errx(1, "a write was refused");
}

static void await_completion(struct ibv_cq *cq)
{
    struct ibv_wc completion;
    void *unused;

    for (bool armed = false; !ibv_poll_cq(cq, 1, &completion); armed = !armed) {
        if (armed ? ibv_get_cq_event(cq->channel, &cq, &unused) : ibv_req_notify_cq(cq, 0))
            err(1, "waiting for a completion");
        ibv_ack_cq_events(cq, armed);
    }
    if (completion.status != IBV_WC_SUCCESS)
        errx(1, "a write failed: %s", ibv_wc_status_str(completion.status));
}

static void measure(struct ibv_qp *qp, const struct ibv_mr *mr, const struct card *peer,
                    double seconds)
{
    uint64_t span = (uint64_t)(seconds * NS_PER_S), end = clock_now_ns() + span;
    uint64_t posted = 0, completed = 0, counted = 0, first = 0, last = 0;

    do {
        for (; posted < completed + DEPTH && clock_now_ns() < end; posted++)
            post(qp, mr, peer);
        await_completion(qp->send_cq);
        uint64_t now = clock_now_ns();

        if (now < end - span * 2 / 3)
            first = now;
        else if (!last || now < end)
            last = now, counted++;
    } while (++completed < posted);
    if (!first)
        errx(1, "the first write took a third of the time");
    dprintf(RESULT_FD, "%.0f\n", 1e9 * MESSAGE * counted / (last - first));
}

int main(int argc, char **argv)
{
    static _Alignas(4096) char memory[MESSAGE];
    bool is_target = argc == 2 && strcmp(argv[1], "target") == 0;

    if (argc != 2 || (!is_target && strtod(argv[1], NULL) <= 0))
        errx(2, "usage: wire-writes target|SECONDS");
    memset(memory, !is_target, MESSAGE);

    struct ibv_qp *qp = create_qp();
    struct ibv_mr *mr =
        ibv_reg_mr(qp->pd, memory, MESSAGE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    struct card card = {.address = (uintptr_t)memory, .qpn = qp->qp_num};

    if (!mr || ibv_query_gid(qp->context, 1, 0, &card.gid))
        err(1, "registering memory");
    card.rkey = mr->rkey;
    card = swap(card);
    connect_qp(qp, &card);
    swap(card); /* both are connected */
    if (!is_target)
        measure(qp, mr, &card, strtod(argv[1], NULL));
    swap(card);
    if (memchr(memory, 0, MESSAGE))
        errx(1, "not every byte was written");
    return 0;
}
