/*
 * A verbs program for rnicctl to look at.
 *
 * Usage: holder NAME idle|busy|overrun
 *
 * It takes NAME as its process's name and holds one object of each kind. It then sleeps, writes
 * without end, or writes past the end of its region and fails.
 */
#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "loopback.h"

enum {
    REGION_BYTES = 8192,
    WRITE_BYTES = 4096,
};

static char memory[REGION_BYTES];

static void write_at(const struct loopback *loopback, const struct ibv_mr *region, size_t offset)
{
    struct ibv_sge source = {(uintptr_t)memory, WRITE_BYTES, region->lkey};
    struct ibv_send_wr *refused, request = {
                                     .sg_list = &source,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_RDMA_WRITE,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.rdma = {(uintptr_t)memory + offset, region->rkey},
                                 };

    check(!ibv_post_send(loopback->client, &request, &refused), "post");
    loopback_wait(loopback);
}

static void hold_other_kinds(const struct loopback *loopback)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = 4, .max_sge = 1}};
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *id = NULL;

    check(ibv_alloc_mw(loopback->pd, IBV_MW_TYPE_1) != NULL, "allocate a window");
    check(ibv_create_srq(loopback->pd, &shared) != NULL, "create a shared queue");
    check(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) &&
              !rdma_bind_addr(id, (struct sockaddr *)&address) && !rdma_listen(id, 1),
          "listen");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    prctl(PR_SET_NAME, argv[1]);
    struct loopback loopback = loopback_open(IBV_ACCESS_REMOTE_WRITE);
    struct ibv_mr *region = ibv_reg_mr(loopback.pd, memory, sizeof(memory),
                                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

    check(region != NULL, "register");
    if (!strcmp(argv[2], "overrun"))
        write_at(&loopback, region, REGION_BYTES - 1);
    write_at(&loopback, region, WRITE_BYTES);
    hold_other_kinds(&loopback);
    printf("ready %d %u\n", getpid(), loopback.client->qp_num);
    fflush(stdout);
    while (!strcmp(argv[2], "busy")) {
        write_at(&loopback, region, WRITE_BYTES);
        usleep(1000);
    }
    pause();
    return 0;
}
