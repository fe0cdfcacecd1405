/* The adapter's RDMA device, as the rest of the adapter sees it. */
#pragma once

#include "firmware/command.h"
#include "loop/loop.h"
#include "memory/region.h"
#include "pci/doorbell.h"
#include "queue/queue.h"

struct rdma;
struct carrier;

/* All of these outlive the device. */
struct rdma_setup {
    struct loop *loop;
    struct dma_space *space;
    struct dma_regions *regions;
    struct queues *queues;
    struct doorbells *doorbells;
    /* If set, sees each WQE as it is fetched. */
    void (*trace_wqe)(void *owner, const struct queue *queue, const void *wqe, uint32_t size);
    void *trace_owner;
};

int rdma_create(const struct rdma_setup *setup, struct rdma **rdma);

/* Gives the device its way to other hosts, before any command. Without one it reaches only itself.
 */
void rdma_set_wire(struct rdma *rdma, struct carrier *wire);

/* Turns the extended commands on, once a driver has asked for them. Reset turns them off. */
void rdma_offer_extensions(struct rdma *rdma);

/* The command with this code, or NULL. Its owner is the device. Covers PDs and MRs too. */
const struct command *rdma_find_command(const struct rdma *rdma, uint32_t code);

/* Destroys every object and forgets every address, writing nothing to memory. */
void rdma_reset(struct rdma *rdma);

void rdma_destroy(struct rdma *rdma);
