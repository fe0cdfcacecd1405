/* Sets up a connection by hand. Two programs would swap QP numbers and GIDs, or use rdma_cm. */
#include "loopback.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PORT = 1,
    GID_INDEX = 0,
    DEPTH = 16,
};

void check(int ok, const char *what)
{
    if (ok)
        return;
    perror(what);
    exit(1);
}

static struct ibv_context *open_first_device(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    if (!devices || !devices[0]) {
        fputs("There is no RDMA device. Start this program with: rnicctl run -- PROGRAM\n", stderr);
        exit(1);
    }
    struct ibv_context *context = ibv_open_device(devices[0]);

    check(context != NULL, "ibv_open_device");
    ibv_free_device_list(devices);
    return context;
}

static struct ibv_qp *create_qp(const struct loopback *loopback)
{
    struct ibv_qp_init_attr init = {
        .send_cq = loopback->cq,
        .recv_cq = loopback->cq,
        .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp *qp = ibv_create_qp(loopback->pd, &init);

    check(qp != NULL, "ibv_create_qp");
    return qp;
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
    attr->qp_state = state;
    errno = ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
    check(!errno, "ibv_modify_qp");
}

static void connect_qp(struct ibv_qp *qp, uint32_t peer, unsigned access)
{
    struct ibv_qp_attr attr = {
        .port_num = PORT,
        .qp_access_flags = access,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer,
        /* RoCE addresses by GID, so the global route is not optional. */
        .ah_attr = {.is_global = 1,
                    .port_num = PORT,
                    .grh = {.sgid_index = GID_INDEX, .hop_limit = 64}},
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = 12, /* 0.64 ms */
        .timeout = 14,       /* 67 ms */
        .retry_cnt = 7,
        .rnr_retry = 7, /* for ever */
    };

    check(!ibv_query_gid(qp->context, PORT, GID_INDEX, &attr.ah_attr.grh.dgid), "ibv_query_gid");
    move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(qp, &attr, IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
    move(qp, &attr, IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC);
}

struct loopback loopback_open(unsigned access)
{
    struct loopback loopback = {.context = open_first_device()};

    loopback.pd = ibv_alloc_pd(loopback.context);
    check(loopback.pd != NULL, "ibv_alloc_pd");
    loopback.channel = ibv_create_comp_channel(loopback.context);
    check(loopback.channel != NULL, "ibv_create_comp_channel");
    loopback.cq = ibv_create_cq(loopback.context, 4 * DEPTH, NULL, loopback.channel, 0);
    check(loopback.cq != NULL, "ibv_create_cq");
    check(!ibv_req_notify_cq(loopback.cq, 0), "ibv_req_notify_cq");
    loopback.client = create_qp(&loopback);
    loopback.server = create_qp(&loopback);
    connect_qp(loopback.client, loopback.server->qp_num, access);
    connect_qp(loopback.server, loopback.client->qp_num, access);
    return loopback;
}

struct ibv_wc loopback_wait(const struct loopback *loopback)
{
    struct ibv_wc wc;
    int count;

    /* Always poll after arming: a completion that came just before raises no event. */
    while ((count = ibv_poll_cq(loopback->cq, 1, &wc)) == 0) {
        struct ibv_cq *cq;
        void *cq_context;

        check(!ibv_get_cq_event(loopback->channel, &cq, &cq_context), "ibv_get_cq_event");
        ibv_ack_cq_events(cq, 1);
        check(!ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
    }
    check(count == 1, "ibv_poll_cq");
    if (wc.status != IBV_WC_SUCCESS) {
        fprintf(stderr, "A request failed: %s. `rnicctl explain` says why.\n",
                ibv_wc_status_str(wc.status));
        exit(1);
    }
    return wc;
}

void loopback_close(const struct loopback *loopback)
{
    check(!ibv_destroy_qp(loopback->client) && !ibv_destroy_qp(loopback->server) &&
              !ibv_destroy_cq(loopback->cq) && !ibv_destroy_comp_channel(loopback->channel) &&
              !ibv_dealloc_pd(loopback->pd) && !ibv_close_device(loopback->context),
          "closing");
}
