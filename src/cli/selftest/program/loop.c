/* Makes, connects and releases the two queue pairs. */
#include "loop.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 16,
    MISALIGNMENT = 123,
    FIRST_PSN = 0xfffff0, /* so that it wraps */
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
};

bool conclude(struct loop *loop, bool passed, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(loop->detail, sizeof(loop->detail), format, arguments);
    va_end(arguments);
    return passed;
}

bool refused(struct loop *loop, const char *call, int error)
{
    return conclude(loop, false, "%s: %s", call, strerror(error));
}

bool open_device(struct loop *loop)
{
    struct ibv_device **list = ibv_get_device_list(NULL);

    if (!list)
        return refused(loop, "ibv_get_device_list", errno);
    struct ibv_device **device = list;

    while (*device && strcmp(ibv_get_device_name(*device), loop->device) != 0)
        device++;
    bool is_listed = *device != NULL;

    loop->context = is_listed ? ibv_open_device(*device) : NULL;
    int error = errno;

    ibv_free_device_list(list);
    if (!is_listed)
        return conclude(
            loop, false,
            "the device is not offered to this process; a vfio link is for root and the members of "
            "its group, and any link may be kept to one network namespace");
    if (!loop->context)
        return refused(loop, "ibv_open_device", error);
    if (ibv_query_port(loop->context, 1, &loop->port) ||
        ibv_query_gid(loop->context, 1, loop->gid_index, &loop->gid))
        return refused(loop, "querying the port", errno);
    loop->pd = ibv_alloc_pd(loop->context);
    if (!loop->pd)
        return refused(loop, "ibv_alloc_pd", errno);
    return conclude(loop, true, "a context, its doorbells and a protection domain");
}

static bool register_end(struct loop *loop, struct end *end)
{
    end->allocation = calloc(1, END_BYTES + MISALIGNMENT);
    if (!end->allocation)
        return refused(loop, "calloc", errno);
    end->bytes = end->allocation + MISALIGNMENT;
    end->mr = ibv_reg_mr(loop->pd, end->bytes, END_BYTES, ACCESS);
    return end->mr || refused(loop, "ibv_reg_mr", errno);
}

bool register_memory(struct loop *loop)
{
    return register_end(loop, &loop->near) && register_end(loop, &loop->far) &&
           conclude(loop, true, "two unaligned regions of %d MiB on the heap", END_BYTES >> 20);
}

static bool create_end(struct loop *loop, struct end *end)
{
    end->cq = ibv_create_cq(loop->context, 2 * DEPTH, NULL, loop->channel, 0);
    if (!end->cq)
        return refused(loop, "ibv_create_cq", errno);
    struct ibv_qp_init_attr wanted = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };

    end->qp = ibv_create_qp(loop->pd, &wanted);
    return end->qp || refused(loop, "ibv_create_qp", errno);
}

bool create_queues(struct loop *loop)
{
    loop->channel = ibv_create_comp_channel(loop->context);
    if (!loop->channel)
        return refused(loop, "ibv_create_comp_channel", errno);
    return create_end(loop, &loop->near) && create_end(loop, &loop->far) &&
           conclude(loop, true, "RC queue pairs %u and %u, with their CQs", loop->near.qp->qp_num,
                    loop->far.qp->qp_num);
}

static bool connect_to(struct loop *loop, struct ibv_qp *qp, const struct ibv_qp *peer)
{
    static const struct {
        const char *name;
        enum ibv_qp_state state;
        int mask;
    } moves[] = {
        {"moving to INIT", IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {"moving to RTR", IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER},
        {"moving to RTS", IBV_QPS_RTS,
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC},
    };
    struct ibv_qp_attr attributes = {
        .port_num = 1,
        .qp_access_flags = ACCESS,
        .ah_attr = {.grh = {.dgid = loop->gid, .sgid_index = loop->gid_index, .hop_limit = 64},
                    .is_global = 1,
                    .port_num = 1},
        .path_mtu = loop->port.active_mtu,
        .dest_qp_num = peer->qp_num,
        .rq_psn = FIRST_PSN,
        .sq_psn = FIRST_PSN,
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = 12,
        .timeout = 17, /* half a second */
        .retry_cnt = 7,
        .rnr_retry = 7,
    };

    for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
        attributes.qp_state = moves[i].state;
        int error = ibv_modify_qp(qp, &attributes, IBV_QP_STATE | moves[i].mask);

        if (error)
            return refused(loop, moves[i].name, error);
    }
    return true;
}

bool connect_queue_pairs(struct loop *loop)
{
    return connect_to(loop, loop->near.qp, loop->far.qp) &&
           connect_to(loop, loop->far.qp, loop->near.qp) &&
           conclude(loop, true, "to each other, through the device's own address");
}

static int release_end(struct end *end)
{
    int error = end->qp ? ibv_destroy_qp(end->qp) : 0;

    if (!error && end->cq)
        error = ibv_destroy_cq(end->cq);
    if (!error && end->mr)
        error = ibv_dereg_mr(end->mr);
    if (!error)
        free(end->allocation);
    return error;
}

bool release_all(struct loop *loop)
{
    int error = release_end(&loop->near);

    if (!error)
        error = release_end(&loop->far);
    if (!error && loop->channel)
        error = ibv_destroy_comp_channel(loop->channel);
    if (!error && loop->pd)
        error = ibv_dealloc_pd(loop->pd);
    if (!error && loop->context && ibv_close_device(loop->context))
        error = errno;
    return error ? refused(loop, "destroying", error) : conclude(loop, true, "every object");
}
