/* Writes, adds to and reads a counter in a server's memory, while the server posts nothing. */
#include <inttypes.h>
#include <stdio.h>

#include "loopback.h"

enum {
    REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC
};

/* Runs one request between the two 8-byte regions. */
static void run(const struct loopback *loopback, struct ibv_send_wr wr, const struct ibv_mr *local)
{
    struct ibv_sge sge = {(uintptr_t)local->addr, sizeof(uint64_t), local->lkey};
    struct ibv_send_wr *bad;

    wr.sg_list = &sge;
    wr.num_sge = 1;
    wr.send_flags = IBV_SEND_SIGNALED;
    errno = ibv_post_send(loopback->client, &wr, &bad);
    check(!errno, "ibv_post_send");
    loopback_wait(loopback);
}

int main(void)
{
    static uint64_t counter, value = 40;
    struct loopback loopback = loopback_open(REMOTE);
    struct ibv_mr *remote =
        ibv_reg_mr(loopback.pd, &counter, sizeof(counter), IBV_ACCESS_LOCAL_WRITE | REMOTE);
    struct ibv_mr *local = ibv_reg_mr(loopback.pd, &value, sizeof(value), IBV_ACCESS_LOCAL_WRITE);
    struct ibv_device_attr device;

    check(remote && local, "ibv_reg_mr");
    check(!ibv_query_device(loopback.context, &device), "ibv_query_device");

    /* These two are all that a client needs to know of the server's memory. */
    uint64_t address = (uintptr_t)&counter;
    uint32_t key = remote->rkey;

    run(&loopback, (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {address, key}},
        local);
    if (device.atomic_cap == IBV_ATOMIC_NONE) {
        puts("this device has no atomics");
    } else {
        run(&loopback,
            (struct ibv_send_wr){
                .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                .wr.atomic = {.remote_addr = address, .rkey = key, .compare_add = 2}},
            local);
        printf("added 2 to %" PRIu64 "\n", value);
    }
    value = 0;
    run(&loopback, (struct ibv_send_wr){.opcode = IBV_WR_RDMA_READ, .wr.rdma = {address, key}},
        local);
    printf("the counter is %" PRIu64 "\n", value);

    check(!ibv_dereg_mr(local) && !ibv_dereg_mr(remote), "ibv_dereg_mr");
    loopback_close(&loopback);
    return 0;
}
