/*
 * Prints the instructions that each call of the fast path takes, for 8-byte messages between two
 * queue pairs of one device. It is plain verbs, so it runs on any provider.
 *
 * Usage: fast-path DEVICE GID-INDEX
 */
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "step_count.h"

enum {
    DEPTH = 16,
    ROUNDS = 5,
    BYTES = 8,
    WAIT_MS = 60000,
};

enum kind {
    POST_SEND,
    POST_WRITE,
    POST_READ,
    POST_RECEIVE,
    POLL_SEND,
    POLL_RECEIVE,
    POLL_EMPTY,
    KINDS,
};

static const char *const names[KINDS] = {
    "post_send", "post_write",   "post_read",  "post_receive",
    "poll_send", "poll_receive", "poll_empty",
};

static struct ibv_qp *sender, *receiver;
static struct ibv_cq *polled;
static struct ibv_send_wr send_wr, *bad_send;
static struct ibv_recv_wr receive_wr, *bad_receive;
static struct ibv_wc wc;

static int post_send(void)
{
    return ibv_post_send(sender, &send_wr, &bad_send);
}

static int post_receive(void)
{
    return ibv_post_recv(receiver, &receive_wr, &bad_receive);
}

static int poll_one(void)
{
    return ibv_poll_cq(polled, 1, &wc);
}

#define NEED(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = NULL;

    for (int i = 0; devices && devices[i] && !context; i++) {
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
            context = ibv_open_device(devices[i]);
    }
    NEED(context);
    ibv_free_device_list(devices);
    return context;
}

static struct ibv_qp *make_qp(struct ibv_pd *pd)
{
    struct ibv_comp_channel *channel = ibv_create_comp_channel(pd->context);
    struct ibv_cq *cq = ibv_create_cq(pd->context, DEPTH, NULL, channel, 0);
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {DEPTH, DEPTH, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = channel && cq ? ibv_create_qp(pd, &init) : NULL;

    NEED(qp);
    return qp;
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer, uint8_t gid_index)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .ah_attr = {.is_global = 1,
                    .port_num = 1,
                    .grh = {.sgid_index = gid_index, .hop_limit = 1}},
        .min_rnr_timer = 1,
        .timeout = 20,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };

    NEED(!ibv_query_gid(qp->context, 1, gid_index, &attr.ah_attr.grh.dgid));
    NEED(!ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    NEED(!ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                            IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    NEED(!ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                            IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

/* Waiting for the event makes the counted poll find its completion. */
static void complete(enum kind kind, struct ibv_cq *cq)
{
    void *unused;

    NEED(poll(&(struct pollfd){.fd = cq->channel->fd, .events = POLLIN}, 1, WAIT_MS) == 1);
    NEED(!ibv_get_cq_event(cq->channel, &cq, &unused));
    ibv_ack_cq_events(cq, 1);
    polled = cq;
    NEED(step_count(kind, poll_one) == 1 && wc.status == IBV_WC_SUCCESS);
}

static void perform(enum kind kind, enum ibv_wr_opcode opcode)
{
    send_wr.opcode = opcode;
    NEED(!ibv_req_notify_cq(sender->send_cq, 0));
    NEED(!step_count(kind, post_send));
    complete(POLL_SEND, sender->send_cq);
}

static void exchange(void)
{
    NEED(!ibv_req_notify_cq(receiver->recv_cq, 0));
    NEED(!step_count(POST_RECEIVE, post_receive));
    perform(POST_SEND, IBV_WR_SEND);
    complete(POLL_RECEIVE, receiver->recv_cq);
    perform(POST_WRITE, IBV_WR_RDMA_WRITE);
    perform(POST_READ, IBV_WR_RDMA_READ);
    NEED(step_count(POLL_EMPTY, poll_one) == 0);
}

int main(int argc, char **argv)
{
    static char buffer[2 * BYTES];
    const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

    NEED(argc == 3);
    uint8_t gid_index = (uint8_t)strtoul(argv[2], NULL, 10);

    step_count_start(names, KINDS);
    struct ibv_context *context = open_device(argv[1]);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_mr *mr = pd ? ibv_reg_mr(pd, buffer, sizeof(buffer), access) : NULL;

    NEED(mr);
    static struct ibv_sge from, to;

    from = (struct ibv_sge){(uintptr_t)buffer, BYTES, mr->lkey};
    to = (struct ibv_sge){from.addr + BYTES, BYTES, mr->lkey};
    receive_wr = (struct ibv_recv_wr){.sg_list = &to, .num_sge = 1};
    send_wr = (struct ibv_send_wr){.sg_list = &from,
                                   .num_sge = 1,
                                   .send_flags = IBV_SEND_SIGNALED,
                                   .wr.rdma = {to.addr, mr->rkey}};
    sender = make_qp(pd);
    receiver = make_qp(pd);
    connect_to(sender, receiver, gid_index);
    connect_to(receiver, sender, gid_index);
    for (int round = 0; round < ROUNDS; round++)
        exchange();
    return ibv_close_device(context);
}
