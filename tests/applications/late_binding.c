/*
 * Usage: late-binding LIBRARY. Loads libibverbs as NCCL does, with dlopen and dlvsym, and moves a
 * mebibyte by a write with immediate data.
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#define BYTES (1 << 20)
#define IMMEDIATE 0x01020304

static void *library;

static void *find(const char *name)
{
    void *symbol = dlvsym(library, name, "IBVERBS_1.1");

    if (!symbol)
        errx(1, "%s", dlerror());
    return symbol;
}

#define VERB(name) ((__typeof__(&(name)))find(#name))
#define MUST(condition)                                                                            \
    do {                                                                                           \
        if (!(condition))                                                                          \
            err(1, "%s", #condition);                                                              \
    } while (0)

static void connect_to_itself(struct ibv_qp *qp)
{
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 64},
        .timeout = 18,
        .retry_cnt = 7,
    };

    MUST(!VERB(ibv_query_gid)(qp->context, 1, 0, &attributes.ah_attr.grh.dgid));
    MUST(!VERB(ibv_modify_qp)(
        qp, &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attributes.qp_state = IBV_QPS_RTR;
    MUST(!VERB(ibv_modify_qp)(qp, &attributes,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                  IBV_QP_MIN_RNR_TIMER));
    attributes.qp_state = IBV_QPS_RTS;
    MUST(!VERB(ibv_modify_qp)(qp, &attributes,
                              IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                  IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

static void copy_half(struct ibv_qp *qp, const struct ibv_mr *region)
{
    struct ibv_sge source = {(uintptr_t)region->addr, BYTES, region->lkey};
    struct ibv_recv_wr receive = {0}, *bad_receive;
    struct ibv_send_wr *bad_send, send = {
                                      .sg_list = &source,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                                      .imm_data = IMMEDIATE,
                                      .wr.rdma = {source.addr + BYTES, region->rkey},
                                  };
    struct ibv_wc completion;
    int count;

    MUST(!ibv_post_recv(qp, &receive, &bad_receive));
    MUST(!ibv_post_send(qp, &send, &bad_send));
    while (!(count = ibv_poll_cq(qp->recv_cq, 1, &completion)))
        continue;
    MUST(count == 1 && !completion.status && completion.imm_data == IMMEDIATE);
}

/* NCCL chooses its GID by this file. */
static void print_gid_type(const char *device)
{
    char text[128];

    snprintf(text, sizeof(text), "/sys/class/infiniband/%s/ports/1/gid_attrs/types/0", device);
    FILE *file = fopen(text, "re");

    printf("%s: %s", device, file && fgets(text, sizeof(text), file) ? text : "no GID type\n");
    if (file)
        fclose(file);
}

int main(int argc, char **argv)
{
    static uint8_t memory[2 * BYTES];
    struct ibv_qp_init_attr wanted = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_device **devices;
    struct ibv_context *context;
    struct ibv_mr *region;
    struct ibv_pd *pd;
    struct ibv_qp *qp;

    if (argc != 2)
        errx(2, "usage: late-binding LIBRARY");
    library = dlopen(argv[1], RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    MUST(!VERB(ibv_fork_init)());
    MUST((devices = VERB(ibv_get_device_list)(NULL)) && devices[0]);
    print_gid_type(VERB(ibv_get_device_name)(devices[0]));
    MUST(context = VERB(ibv_open_device)(devices[0]));
    MUST(pd = VERB(ibv_alloc_pd)(context));
    MUST(wanted.send_cq = wanted.recv_cq = VERB(ibv_create_cq)(context, 2, NULL, NULL, 0));
    MUST(qp = VERB(ibv_create_qp)(pd, &wanted));
    MUST(region = VERB(ibv_reg_mr)(pd, memory, sizeof(memory),
                                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    for (size_t i = 0; i < BYTES; i++)
        memory[i] = i % 251;
    connect_to_itself(qp);
    copy_half(qp, region);
    MUST(memcmp(memory, memory + BYTES, BYTES) == 0);
    VERB(ibv_free_device_list)(devices);
    return VERB(ibv_close_device)(context);
}
