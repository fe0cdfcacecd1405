/* The RDMA device's part of the firmware: it makes every object, and gives out numbers and keys. */
#pragma once

#include "command/command.h"
#include "fabric/fabric.h"
#include "queue/doorbell.h"

struct rdma;
struct trace;

/* All of these outlive the device. */
struct rdma_setup {
    struct wire_setup wire;
    struct dma_space *space;
    struct dma_regions *regions;
    struct queues *queues;
    struct doorbells *doorbells;
    /* If set, sees each WQE as it is fetched. */
    void (*trace_wqe)(struct trace *trace, enum mana_queue_type type, uint32_t queue_id,
                      const void *wqe, uint32_t size);
    struct trace *trace;
};

int rdma_create(const struct rdma_setup *setup, struct rdma **rdma);

struct fabric *rdma_fabric(const struct rdma *rdma);

/* Turns the extended commands on, once a driver has asked for them. Reset turns them off. */
void rdma_offer_extensions(struct rdma *rdma);

/* The command with this code, or NULL. Its owner is the device. Covers PDs and MRs too. */
const struct command *rdma_find_command(const struct rdma *rdma, uint32_t code);

/* Destroys every object and forgets every address, writing nothing to memory. */
void rdma_reset(struct rdma *rdma);

void rdma_destroy(struct rdma *rdma);
