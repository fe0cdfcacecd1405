/* Times registration and the making of queue pairs on several devices, in interleaved rounds. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
    GIB = 1 << 30,
    DEPTH = 128,
    MOST_REPEATS = 41,
    MOST_SIDES = 2,
};

struct side {
    const char *name;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    union ibv_gid gid;
    uint8_t gid_index;
};

static char *memory;

static void check(int error, const char *what)
{
    if (error)
        errx(1, "%s: %s", what, strerror(error));
}

static void open_side(struct side *side, const char *name, const char *device_name)
{
    struct ibv_device **device = ibv_get_device_list(NULL);

    while (device && *device && strcmp(ibv_get_device_name(*device), device_name) != 0)
        device++;
    struct ibv_context *context = device && *device ? ibv_open_device(*device) : NULL;

    if (!context || !(side->pd = ibv_alloc_pd(context)) ||
        !(side->cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0)))
        errx(1, "cannot open %s", device_name);
    side->name = name;
    for (;; side->gid_index++) {
        if (side->gid_index == UINT8_MAX || ibv_query_gid(context, 1, side->gid_index, &side->gid))
            errx(1, "%s has no IPv4 address", device_name);
        if (IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&side->gid))
            return;
    }
}

/* Each of these returns nanoseconds. Releasing is not timed. */
static uint64_t time_registration(const struct side *side, size_t length)
{
    uint64_t start = clock_now_ns();
    struct ibv_mr *mr = ibv_reg_mr(side->pd, memory, length, ACCESS);
    uint64_t end = clock_now_ns();

    check(mr ? ibv_dereg_mr(mr) : errno, "registering");
    return end - start;
}

static void connect_to_itself(const struct side *side, struct ibv_qp *qp)
{
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = ACCESS,
        .ah_attr = {.grh = {.dgid = side->gid, .sgid_index = side->gid_index, .hop_limit = 64},
                    .is_global = 1,
                    .port_num = 1},
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .timeout = 14,
    };

    check(ibv_modify_qp(qp, &attributes,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "INIT");
    attributes.qp_state = IBV_QPS_RTR;
    check(ibv_modify_qp(qp, &attributes,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                            IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
          "RTR");
    attributes.qp_state = IBV_QPS_RTS;
    check(ibv_modify_qp(qp, &attributes,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                            IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
          "RTS");
}

static uint64_t time_queue_pair(const struct side *side, size_t depth)
{
    struct ibv_qp_init_attr wanted = {
        .send_cq = side->cq,
        .recv_cq = side->cq,
        .cap = {(uint32_t)depth, (uint32_t)depth, 1, 1, 0},
        .qp_type = IBV_QPT_RC,
    };
    uint64_t start = clock_now_ns();
    struct ibv_qp *qp = ibv_create_qp(side->pd, &wanted);

    if (!qp)
        err(1, "ibv_create_qp");
    connect_to_itself(side, qp);
    uint64_t end = clock_now_ns();

    check(ibv_destroy_qp(qp), "ibv_destroy_qp");
    return end - start;
}

static const struct row {
    const char *name;
    uint64_t (*time)(const struct side *side, size_t size);
    size_t size;
    size_t repeats;
} rows[] = {
    {"registering 1 GiB", time_registration, GIB, 3},
    {"registering 4 KiB", time_registration, 4096, MOST_REPEATS},
    {"creating and connecting a queue pair", time_queue_pair, DEPTH, MOST_REPEATS},
};

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void print_median(const struct row *row, const struct side *side)
{
    uint64_t times[MOST_REPEATS];

    for (size_t i = 0; i < row->repeats; i++)
        times[i] = row->time(side, row->size);
    qsort(times, row->repeats, sizeof(*times), compare);
    uint64_t median = times[row->repeats / 2];

    printf("{\"row\":\"guest: %s\",\"side\":\"%s\",\"value\":%.3f,\"unit\":\"ms\"}\n", row->name,
           side->name, (double)median / NS_PER_MS);
}

int main(int argc, char **argv)
{
    struct side sides[MOST_SIDES] = {0};

    if (argc != 2 + 2 * MOST_SIDES)
        errx(2, "usage: guest-objects ROUNDS SIDE DEVICE SIDE DEVICE");
    memory =
        mmap(NULL, GIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    for (int i = 0; i < MOST_SIDES; i++)
        open_side(&sides[i], argv[2 + 2 * i], argv[3 + 2 * i]);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
            for (int i = 0; i < MOST_SIDES; i++)
                print_median(row, &sides[i]);
    return 0;
}
