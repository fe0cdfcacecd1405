/* Sends a message from one queue pair to another. Usage: send-receive [TEXT] */
#include <stdio.h>

#include "loopback.h"

int main(int argc, char **argv)
{
    /* Any memory can be registered, the stack included. */
    struct {
        char outgoing[256], incoming[256];
    } memory = {0};
    struct loopback loopback = loopback_open(0);
    struct ibv_mr *mr = ibv_reg_mr(loopback.pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);

    check(mr != NULL, "ibv_reg_mr");
    snprintf(memory.outgoing, sizeof(memory.outgoing), "%s", argc > 1 ? argv[1] : "hello");

    struct ibv_sge room = {(uintptr_t)memory.incoming, sizeof(memory.incoming), mr->lkey};
    struct ibv_recv_wr *bad_receive, receive = {.sg_list = &room, .num_sge = 1};

    errno = ibv_post_recv(loopback.server, &receive, &bad_receive);
    check(!errno, "ibv_post_recv");

    /* With no IBV_SEND_SIGNALED the send completes silently, so the one completion is the
     * receive's. */
    struct ibv_sge text = {(uintptr_t)memory.outgoing, (uint32_t)strlen(memory.outgoing), mr->lkey};
    struct ibv_send_wr *bad_send, send = {.sg_list = &text, .num_sge = 1, .opcode = IBV_WR_SEND};

    errno = ibv_post_send(loopback.client, &send, &bad_send);
    check(!errno, "ibv_post_send");

    struct ibv_wc wc = loopback_wait(&loopback);

    printf("received %u bytes: %.*s\n", wc.byte_len, (int)wc.byte_len, memory.incoming);
    check(!ibv_dereg_mr(mr), "ibv_dereg_mr");
    loopback_close(&loopback);
    return 0;
}
