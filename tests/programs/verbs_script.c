/*
 * One fixed script of the verbs that MANA has, so that what two stacks tell the adapter can be
 * compared. Each step ends before the next begins. Usage: verbs-script DEVICE GID-INDEX
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"

/* Of the region through its keys. Being fixed, it makes the addresses in both stacks' WQEs equal.
 */
#define ADDRESS (0x1234567000ULL + OFFSET)

#define MUST(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

enum {
    PAGE = 4096,
    PAGES = 1100, /* three messages' worth */
    SIZE = PAGES * PAGE,
    OFFSET = 100, /* of the region in its first page */
    SGES = 3,
    REMOTE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
    DEADLINE_S = 120,
};

static const struct step {
    enum ibv_wr_opcode opcode;
    int sges;
    uint32_t length; /* of each */
    unsigned flags;
} steps[] = {
    {IBV_WR_SEND, 1, 8, IBV_SEND_SIGNALED},
    {IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED},
    {IBV_WR_SEND, 2, 1500, IBV_SEND_SOLICITED},
    {IBV_WR_SEND, 3, 1024, IBV_SEND_SIGNALED | IBV_SEND_FENCE},
    {IBV_WR_SEND_WITH_IMM, 1, 1025, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_WRITE, 1, 70000, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_WRITE, 2, 3, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_WRITE_WITH_IMM, 1, 5000, IBV_SEND_SIGNALED | IBV_SEND_SOLICITED},
    {IBV_WR_RDMA_WRITE_WITH_IMM, 2, 16, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_WRITE_WITH_IMM, 0, 0, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_READ, 1, 9000, IBV_SEND_SIGNALED},
    {IBV_WR_RDMA_READ, 3, 100, IBV_SEND_SIGNALED | IBV_SEND_FENCE},
    {IBV_WR_SEND, 1, 1, IBV_SEND_SIGNALED},
};

static struct ibv_mr *mr;
static struct ibv_cq *send_cq, *receive_cq;

/* Touched out of order, so that a kernel finds nothing larger than a page to list. */
static uint8_t *scattered_memory(void)
{
    uint8_t *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    MUST(memory != MAP_FAILED);
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * 7 % PAGES * PAGE] = 1;
    return memory;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, uint32_t requests)
{
    struct ibv_qp_init_attr init = {
        .send_cq = send_cq,
        .recv_cq = receive_cq,
        .cap = {requests, 2 * requests, SGES, SGES, 0},
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp *qp = ibv_create_qp(pd, &init);

    MUST(qp);
    return qp;
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr attributes, int mask)
{
    MUST(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0);
}

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer, uint8_t gid_index)
{
    const uint32_t psn = 0xfffffa; /* it wraps during the script */
    struct ibv_ah_attr path = {
        .grh = {.flow_label = 0x12345,
                .sgid_index = gid_index,
                .hop_limit = 9,
                .traffic_class = 0x68},
        .is_global = 1,
        .port_num = 1,
    };

    MUST(ibv_query_gid(qp->context, 1, gid_index, &path.grh.dgid) == 0);
    modify(qp,
           (struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = REMOTE},
           IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    modify(qp,
           (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR,
                                .path_mtu = IBV_MTU_1024,
                                .dest_qp_num = peer->qp_num,
                                .rq_psn = psn,
                                .max_dest_rd_atomic = 4,
                                .min_rnr_timer = 12,
                                .ah_attr = path},
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    modify(qp,
           (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS,
                                .sq_psn = psn,
                                .timeout = 20,
                                .retry_cnt = 6,
                                .rnr_retry = 5,
                                .max_rd_atomic = 2},
           IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC);
}

static void await_success(struct ibv_cq *cq)
{
    uint64_t deadline = clock_now_ns() + DEADLINE_S * NS_PER_S;
    struct ibv_wc wc;
    int count;

    while ((count = ibv_poll_cq(cq, 1, &wc)) == 0)
        MUST(clock_now_ns() < deadline);
    MUST(count == 1 && wc.status == IBV_WC_SUCCESS);
}

static void perform(const struct step *step, struct ibv_qp *requester, struct ibv_qp *responder)
{
    const uint64_t target = ADDRESS + SIZE / 2;
    bool receives = step->opcode != IBV_WR_RDMA_WRITE && step->opcode != IBV_WR_RDMA_READ;
    struct ibv_sge from[SGES], to[SGES];
    struct ibv_recv_wr receive = {.sg_list = to, .num_sge = step->sges}, *bad_receive;
    struct ibv_send_wr *bad_request, request = {
                                         .sg_list = from,
                                         .num_sge = step->sges,
                                         .opcode = step->opcode,
                                         .send_flags = step->flags,
                                         .imm_data = htobe32(0x01020304),
                                         .wr.rdma = {target, mr->rkey},
                                     };

    /* All alike, because libmana 56 repeats the first SGE whatever the others are. */
    for (int i = 0; i < step->sges; i++) {
        from[i] = (struct ibv_sge){ADDRESS, step->length, mr->lkey};
        to[i] = (struct ibv_sge){target, step->length, mr->lkey};
    }
    MUST(!receives || ibv_post_recv(responder, &receive, &bad_receive) == 0);
    MUST(ibv_post_send(requester, &request, &bad_request) == 0);
    if (receives)
        await_success(receive_cq);
    if (step->flags & IBV_SEND_SIGNALED)
        await_success(send_cq);
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = NULL;

    for (int i = 0; devices && devices[i]; i++)
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
            context = ibv_open_device(devices[i]);
    MUST(context);
    ibv_free_device_list(devices);
    return context;
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    uint8_t gid_index = (uint8_t)strtoul(argv[2], NULL, 10);
    struct ibv_context *context = open_device(argv[1]);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    uint8_t *memory = scattered_memory();

    MUST(pd);
    struct ibv_mr *read_only = ibv_reg_mr_iova2(pd, memory + OFFSET, 500 * PAGE, ADDRESS, 0);

    MUST(read_only && ibv_dereg_mr(read_only) == 0);
    mr = ibv_reg_mr_iova2(pd, memory + OFFSET, SIZE - OFFSET, ADDRESS,
                          IBV_ACCESS_LOCAL_WRITE | REMOTE);
    send_cq = ibv_create_cq(context, 100, NULL, NULL, 0);
    receive_cq = ibv_create_cq(context, 1000, NULL, NULL, 0);
    MUST(mr && send_cq && receive_cq);

    struct ibv_qp *requester = create_qp(pd, 20), *responder = create_qp(pd, 200);

    connect_qp(requester, responder, gid_index);
    connect_qp(responder, requester, gid_index);
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        perform(&steps[i], requester, responder);
    modify(requester, (struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    modify(requester, (struct ibv_qp_attr){.qp_state = IBV_QPS_RESET}, 0);
    MUST(ibv_destroy_qp(requester) == 0 && ibv_destroy_qp(responder) == 0);
    MUST(ibv_destroy_cq(send_cq) == 0 && ibv_destroy_cq(receive_cq) == 0);
    MUST(ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
    return 0;
}
