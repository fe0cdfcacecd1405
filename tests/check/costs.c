/* Not a test: prints what requests cost, to compare `rnicctl check` with `rnicctl run`. */
#include <stdio.h>
#include <time.h>

#include "scene.h"

enum {
    LARGE = 1 << 20,
    ROUNDS = 7,
};

static char memory[2][LARGE];

static double processor_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void transfer(const struct ibv_mr *mr, enum ibv_wr_opcode opcode, uint32_t size)
{
    struct ibv_sge near = {(uintptr_t)memory[0], size, mr->lkey},
                   far = {(uintptr_t)memory[1], size, mr->lkey};
    struct ibv_recv_wr *bad;
    struct ibv_wc wc;
    int due = opcode == IBV_WR_SEND ? 2 : 1;

    must(due == 1 || !ibv_post_recv(b.qp, &(struct ibv_recv_wr){0, NULL, &far, 1}, &bad));
    post(&a, &(struct ibv_send_wr){.sg_list = &near,
                                   .num_sge = 1,
                                   .opcode = opcode,
                                   .send_flags = IBV_SEND_SIGNALED,
                                   .wr.rdma = {far.addr, mr->rkey}});
    for (int turn = 1; due; turn ^= 1) {
        int count = ibv_poll_cq(turn ? b.cq : a.cq, 1, &wc);

        must(!count || (count == 1 && !wc.status));
        due -= count;
    }
}

static double best_ns(const struct ibv_mr *mr, enum ibv_wr_opcode opcode, uint32_t size, int count)
{
    double best = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double start = processor_ns();

        for (int i = 0; i < count; i++)
            transfer(mr, opcode, size);
        double each = (processor_ns() - start) / count;

        best = round && best < each ? best : each;
    }
    return best;
}

PROGRAM(costs)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
    struct ibv_mr *mr =
        ibv_reg_mr(pd, memory, sizeof(memory),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);

    must(mr);
    set_up();
    for (int i = 0; i < 3; i++)
        printf("%-5s  8 B: %5.0f ns  1 MiB: %6.0f ns\n",
               (const char *[]){"send", "write", "read"}[i], best_ns(mr, opcodes[i], 8, 20000),
               best_ns(mr, opcodes[i], LARGE, 128));
    must(!ibv_dereg_mr(mr));
}
