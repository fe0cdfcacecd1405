/* Makes, connects, waits on and destroys one side's verbs objects. */
#include "endpoint.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "peer.h"

#define PORT 1
#define MAX_READ_DEPTH 16

static void *made(void *object, const char *verb)
{
    if (!object)
        err(1, "%s", verb);
    return object;
}

static void done(int error, const char *verb)
{
    if (error)
        errx(1, "%s: %s", verb, strerror(error > 0 ? error : errno));
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **list = made(ibv_get_device_list(NULL), "ibv_get_device_list");
    struct ibv_device **device = list;

    while (*device && name && strcmp(name, ibv_get_device_name(*device)) != 0)
        device++;
    if (!*device)
        errx(1, "no RDMA device %s", name ? name : "at all");

    struct ibv_context *context = made(ibv_open_device(*device), "ibv_open_device");

    ibv_free_device_list(list);
    return context;
}

static unsigned remote_access(const struct workload *workload)
{
    bool atomics = workload->operations & (1U << OP_FETCH_ADD | 1U << OP_COMPARE_SWAP);

    return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
           (atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static struct ibv_qp *create_qp(const struct endpoint *endpoint)
{
    const struct workload *workload = endpoint->workload;
    struct ibv_qp_init_attr init = {
        .send_cq = endpoint->cq,
        .recv_cq = endpoint->cq,
        .cap = {workload->depth, workload->depth, workload->segments, workload->segments,
                workload->inline_size},
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = remote_access(workload)};
    struct ibv_qp *qp = made(ibv_create_qp(endpoint->pd, &init), "ibv_create_qp");

    done(ibv_modify_qp(qp, &attr,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
         "ibv_modify_qp to INIT");
    return qp;
}

static void connect_qp(const struct endpoint *endpoint, unsigned index)
{
    const struct card *ours = &endpoint->ours;
    const struct card *theirs = &endpoint->theirs;
    uint8_t read_depth = MIN(ours->read_depth, theirs->read_depth);
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = MIN(ours->mtu, theirs->mtu),
        .dest_qp_num = theirs->qp_numbers[index],
        .rq_psn = endpoint->workload->psn,
        .sq_psn = endpoint->workload->psn,
        .max_dest_rd_atomic = read_depth,
        .max_rd_atomic = read_depth,
        .min_rnr_timer = 12,
        .timeout = endpoint->workload->ack_timeout,
        .retry_cnt = 7,
        .rnr_retry = 7,
        .ah_attr = {.is_global = 1,
                    .port_num = PORT,
                    .grh = {.dgid = theirs->gid,
                            .sgid_index = endpoint->options->gid_index,
                            .hop_limit = 64}},
    };

    done(ibv_modify_qp(endpoint->qps[index], &attr,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
         "ibv_modify_qp to RTR");
    attr.qp_state = IBV_QPS_RTS;
    done(ibv_modify_qp(endpoint->qps[index], &attr,
                       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                           IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
         "ibv_modify_qp to RTS");
}

static void write_card(struct endpoint *endpoint)
{
    struct card *card = &endpoint->ours;
    struct ibv_device_attr device;
    struct ibv_port_attr port;

    done(ibv_query_device(endpoint->context, &device), "ibv_query_device");
    done(ibv_query_port(endpoint->context, PORT, &port), "ibv_query_port");
    done(ibv_query_gid(endpoint->context, PORT, (int)endpoint->options->gid_index, &card->gid),
         "ibv_query_gid");
    card->address = (uintptr_t)endpoint->region;
    card->rkey = endpoint->mr->rkey;
    card->mtu = port.active_mtu;
    while (128U << card->mtu > endpoint->workload->mtu)
        card->mtu--;
    card->read_depth = MIN(MIN(device.max_qp_rd_atom, device.max_qp_init_rd_atom), MAX_READ_DEPTH);
    card->read_segments = MAX(device.max_sge_rd, 1);
    for (unsigned i = 0; i < endpoint->workload->qps; i++)
        card->qp_numbers[i] = endpoint->qps[i]->qp_num;
}

void endpoint_open(struct endpoint *endpoint)
{
    const struct workload *workload = endpoint->workload;
    unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access(workload) |
                      (workload->operations & 1U << OP_SEND_INV ? IBV_ACCESS_MW_BIND : 0);

    endpoint->context = open_device(endpoint->options->device);
    endpoint->pd = made(ibv_alloc_pd(endpoint->context), "ibv_alloc_pd");
    endpoint->mr =
        made(ibv_reg_mr(endpoint->pd, endpoint->region, workload->region, access), "ibv_reg_mr");
    if (endpoint->options->events)
        endpoint->channel =
            made(ibv_create_comp_channel(endpoint->context), "ibv_create_comp_channel");
    endpoint->cq = made(ibv_create_cq(endpoint->context, (int)(4 * workload->depth + workload->qps),
                                      NULL, endpoint->channel, 0),
                        "ibv_create_cq");
    if (endpoint->channel)
        done(ibv_req_notify_cq(endpoint->cq, 0), "ibv_req_notify_cq");
    for (unsigned i = 0; i < workload->qps; i++)
        endpoint->qps[i] = create_qp(endpoint);
    write_card(endpoint);
    peer_exchange(endpoint->peer, &endpoint->ours, &endpoint->theirs, sizeof(struct card));
    for (unsigned i = 0; i < workload->qps; i++)
        connect_qp(endpoint, i);
    peer_barrier(endpoint->peer);
}

void endpoint_close(struct endpoint *endpoint)
{
    struct ibv_wc extra;

    peer_barrier(endpoint->peer);
    if (ibv_poll_cq(endpoint->cq, 1, &extra))
        errx(1, "a completion is left over");
    for (unsigned i = 0; i < endpoint->workload->qps; i++)
        done(ibv_destroy_qp(endpoint->qps[i]), "ibv_destroy_qp");
    done(ibv_destroy_cq(endpoint->cq), "ibv_destroy_cq");
    if (endpoint->channel)
        done(ibv_destroy_comp_channel(endpoint->channel), "ibv_destroy_comp_channel");
    done(ibv_dereg_mr(endpoint->mr), "ibv_dereg_mr");
    done(ibv_dealloc_pd(endpoint->pd), "ibv_dealloc_pd");
    done(ibv_close_device(endpoint->context), "ibv_close_device");
}

void endpoint_post(struct endpoint *endpoint, unsigned qp, struct ibv_send_wr *chain)
{
    struct ibv_send_wr *refused;

    done(ibv_post_send(endpoint->qps[qp], chain, &refused), "ibv_post_send");
}

/* Sleeps on the channel if there is one, and else lets the other processes run. */
static void await_work(struct endpoint *endpoint)
{
    struct pollfd fds[] = {{endpoint->peer, POLLRDHUP, 0},
                           {endpoint->channel ? endpoint->channel->fd : -1, POLLIN, 0}};
    struct ibv_cq *cq;
    void *cq_context;

    if (!endpoint->channel)
        sched_yield();
    else if (!poll(fds, 2, (int)endpoint->options->deadline * 1000))
        errx(1, "no completion event in %" PRIu64 " s", endpoint->options->deadline);
    if (poll(fds, 1, 0) > 0)
        errx(1, "the peer has gone");
    if (fds[1].revents) {
        done(ibv_get_cq_event(endpoint->channel, &cq, &cq_context), "ibv_get_cq_event");
        ibv_ack_cq_events(cq, 1);
        done(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
    }
}

struct ibv_wc endpoint_wait(struct endpoint *endpoint)
{
    time_t end = time(NULL) + (time_t)endpoint->options->deadline;
    struct ibv_wc wc;
    int count;

    while (!(count = ibv_poll_cq(endpoint->cq, 1, &wc))) {
        if (time(NULL) > end)
            errx(1, "no completion in %" PRIu64 " s", endpoint->options->deadline);
        await_work(endpoint);
    }
    if (count < 0)
        errx(1, "ibv_poll_cq failed");
    if (wc.status != IBV_WC_SUCCESS)
        errx(1, "request %" PRIu64 " on queue pair %u: %s (vendor error %#x)", wc.wr_id, wc.qp_num,
             ibv_wc_status_str(wc.status), wc.vendor_err);
    return wc;
}
