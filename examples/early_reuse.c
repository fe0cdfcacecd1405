/*
 * A wrong program, for `rnicctl check` to find: it reuses a buffer before the send has completed.
 * That works wherever the device is quick to read. With the argument "wait" it is right.
 */
#include <stdio.h>

#include "loopback.h"

int main(int argc, char **argv)
{
    static char memory[2][16] = {"first"};
    struct loopback loopback = loopback_open(IBV_ACCESS_REMOTE_WRITE);
    struct ibv_mr *from = ibv_reg_mr(loopback.pd, memory[0], 16, 0);
    struct ibv_mr *to =
        ibv_reg_mr(loopback.pd, memory[1], 16, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    int waits = argc > 1 && !strcmp(argv[1], "wait");

    check(from && to, "ibv_reg_mr");
    struct ibv_sge text = {(uintptr_t)memory[0], 16, from->lkey};
    struct ibv_send_wr *bad, write = {.wr_id = 1,
                                      .sg_list = &text,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_RDMA_WRITE,
                                      .send_flags = IBV_SEND_SIGNALED,
                                      .wr.rdma = {(uintptr_t)memory[1], to->rkey}};

    check(!ibv_post_send(loopback.client, &write, &bad), "ibv_post_send");
    if (waits)
        loopback_wait(&loopback);
    memcpy(memory[0], "second", sizeof("second"));
    if (!waits)
        loopback_wait(&loopback);

    printf("the peer got: %s\n", memory[1]);
    check(!ibv_dereg_mr(from) && !ibv_dereg_mr(to), "ibv_dereg_mr");
    loopback_close(&loopback);
    return 0;
}
