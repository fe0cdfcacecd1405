/* One side's verbs objects, connected to the other side's. Failures exit. */
#ifndef BYTECHECK_ENDPOINT_H
#define BYTECHECK_ENDPOINT_H

#include <infiniband/verbs.h>

#include "options.h"

/* What a side tells the other about itself. */
struct card {
    union ibv_gid gid;
    uint64_t address;
    uint32_t rkey;
    uint32_t mtu;
    uint32_t read_depth;
    uint32_t read_segments;
    uint32_t qp_numbers[MAX_QPS];
};

struct tally {
    uint64_t messages;
    uint64_t bytes;
};

struct endpoint {
    const struct options *options;
    const struct workload *workload;
    unsigned side; /* 0 on the server, 1 on the client */
    int peer;
    uint8_t *region;
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_qp *qps[MAX_QPS];
    struct card ours;
    struct card theirs;
    struct tally started[OP_COUNT];
};

/* Needs the fields up to `region`, and fills in the rest. */
void endpoint_open(struct endpoint *endpoint);

void endpoint_close(struct endpoint *endpoint);

/* Posts a chain of requests. */
void endpoint_post(struct endpoint *endpoint, unsigned qp, struct ibv_send_wr *chain);

/* Waits for the next completion, which must be a success. */
struct ibv_wc endpoint_wait(struct endpoint *endpoint);

#endif
