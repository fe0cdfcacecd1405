/* Usage: check-programs NAME [wrong]. It links only libibverbs. */
#include "scene.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    DEADLINE_S = 120,
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

struct ibv_context *context;
struct ibv_pd *pd;
struct ibv_comp_channel *channel;
struct ibv_srq *srq;
struct side a, b;
bool wrong;

static struct {
    const char *name;
    void (*run)(void);
} programs[64];
static int program_count;

void add_program(const char *name, void (*run)(void))
{
    programs[program_count].name = name;
    programs[program_count++].run = run;
}

void must_hold(bool holds, const char *text, int line)
{
    if (!holds)
        errx(1, "line %d: not true: %s", line, text);
}

static void make_side(struct side *side, int cq_size, struct ibv_srq *shared)
{
    side->cq = ibv_create_cq(context, cq_size, NULL, channel, 0);
    side->slots = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    side->mr = ibv_reg_mr(pd, side->slots, PAGE, ACCESS);
    must(side->cq && side->mr);
    struct ibv_qp_init_attr_ex init = {
        .send_cq = side->cq,
        .recv_cq = side->cq,
        .srq = shared,
        .cap = {DEPTH, DEPTH, 2, 2, 0},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = pd,
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
    };

    must((side->qp = ibv_create_qp_ex(context, &init)));
    side->attr = (struct ibv_qp_attr){
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = ACCESS,
        .path_mtu = IBV_MTU_1024,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh.hop_limit = 64},
        .max_dest_rd_atomic = 4,
        .max_rd_atomic = 4,
        .min_rnr_timer = 12,
        .timeout = 18,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };
    must(!ibv_query_gid(context, 1, 0, &side->attr.ah_attr.grh.dgid));
    must(!ibv_modify_qp(side->qp, &side->attr,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
}

void make_sides(int cq_size)
{
    make_side(&a, cq_size, NULL);
    make_side(&b, cq_size, srq);
}

static void connect_side(struct side *side, const struct side *peer)
{
    side->attr.dest_qp_num = peer->qp->qp_num;
    side->attr.qp_state = IBV_QPS_RTR;
    must(!ibv_modify_qp(side->qp, &side->attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                            IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    side->attr.qp_state = IBV_QPS_RTS;
    must(!ibv_modify_qp(side->qp, &side->attr,
                        IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                            IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

void connect_sides(void)
{
    connect_side(&a, &b);
    connect_side(&b, &a);
}

void set_up(void)
{
    make_sides(2 * DEPTH);
    connect_sides();
}

struct ibv_send_wr *work(const struct side *side, enum ibv_wr_opcode opcode, int slot, int far,
                         unsigned flags)
{
    static struct ibv_send_wr wr;
    static struct ibv_sge sge;
    const struct side *peer = side == &a ? &b : &a;

    sge = (struct ibv_sge){(uintptr_t)side->slots[slot], SLOT, side->mr->lkey};
    wr = (struct ibv_send_wr){.wr_id = (uint64_t)slot,
                              .sg_list = &sge,
                              .num_sge = 1,
                              .opcode = opcode,
                              .send_flags = flags,
                              .wr.rdma = {(uintptr_t)peer->slots[far], peer->mr->rkey}};
    return &wr;
}

void post(const struct side *side, struct ibv_send_wr *wr)
{
    struct ibv_send_wr *bad;

    must(!ibv_post_send(side->qp, wr, &bad));
}

void post_receive(const struct side *side, int slot)
{
    struct ibv_sge sge = {(uintptr_t)side->slots[slot], SLOT, side->mr->lkey};
    struct ibv_recv_wr *bad, wr = {(uint64_t)slot, NULL, &sge, 1};

    must(!(side->qp->srq ? ibv_post_srq_recv(srq, &wr, &bad) : ibv_post_recv(side->qp, &wr, &bad)));
}

struct ibv_wc next_completion(const struct side *side)
{
    struct ibv_wc wc;
    int count;

    while (!(count = ibv_poll_cq(side->cq, 1, &wc)))
        continue;
    must(count == 1);
    return wc;
}

struct ibv_wc finish(const struct side *side)
{
    struct ibv_wc wc = next_completion(side);

    must(wc.status == IBV_WC_SUCCESS);
    return wc;
}

void take_event(void)
{
    struct ibv_cq *cq;
    void *cq_context;

    must(!ibv_get_cq_event(channel, &cq, &cq_context));
}

static void destroy_side(const struct side *side)
{
    must(!side->qp || !ibv_destroy_qp(side->qp));
    must(!side->mr || !ibv_dereg_mr(side->mr));
    must(!side->cq || !ibv_destroy_cq(side->cq));
}

int main(int argc, char **argv)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    int index = 0;

    alarm(DEADLINE_S);
    while (argc > 1 && index < program_count && strcmp(programs[index].name, argv[1]) != 0)
        index++;
    if (argc < 2 || index == program_count || !devices || !devices[0])
        errx(2, "a program's name and a device are wanted");
    wrong = argc > 2 && !strcmp(argv[2], "wrong");
    must((context = ibv_open_device(devices[0])));
    ibv_free_device_list(devices);
    must((pd = ibv_alloc_pd(context)) && (channel = ibv_create_comp_channel(context)));
    programs[index].run();
    destroy_side(&a);
    destroy_side(&b);
    must(!srq || !ibv_destroy_srq(srq));
    must(!ibv_destroy_comp_channel(channel) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
    return 0;
}
