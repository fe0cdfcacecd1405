/* Memory that the function can reach: contexts, their queue arenas, and registered ranges. */
#pragma once

#include "bus/bus.h"

/* One owner of memory and of a doorbell page: a client, or the daemon itself. */
struct bus_context;

/* The daemon's own, for the hardware channel and its other queues. It lives as long as the bus. */
struct bus_context *bus_daemon_context(struct bus *bus);

struct bus_client {
    pid_t pid;
    uid_t user;
    bool is_trusted;          /* not to disturb other clients */
    uint32_t doorbell_page;   /* the index that the PF gave */
    uint64_t doorbell_offset; /* of that page in BAR0 */
    uint64_t arena_size;      /* address space only: a page costs nothing until it is used */
};

/* Sets `*context` at once. If `done` reports an error, the context must still be closed. */
int bus_context_open(struct bus *bus, const struct bus_client *client, bus_done_fn *done, void *arg,
                     struct bus_context **context);

/*
 * Frees the context and any mapping left in it, once the function has stopped using them and no
 * `done` of theirs is outstanding. Cannot fail; when `done` runs, no DMA to the client follows.
 */
void bus_context_close(struct bus_context *context, bus_done_fn *done, void *arg);

/* From now on what is released stays in the arena, unchanged, for the client to read. */
void bus_context_keep_arena(struct bus_context *context);

/* Hands over the grant's socket to the firmware, which must close with the client. Or -1. */
int bus_context_take_socket(struct bus_context *context);

enum bus_access {
    BUS_ACCESS_ENGINE,  /* the client hosts the engines of its own queues */
    BUS_ACCESS_TYPE1,   /* a page of the BAR; the client maps through the container */
    BUS_ACCESS_IOMMUFD, /* a page of the BAR; the client maps through iommufd */
};

/* What a client is sent when it opens the device. The descriptors stay the bus's; -1 is none. */
struct bus_grant {
    enum bus_access access;
    int arena_fd; /* sealed; map all of it, shared */
    uint64_t arena_size;
    int doorbell_fd; /* the VFIO device, or for ENGINE the socket to the firmware */
    uint64_t doorbell_offset;
    uint64_t doorbell_size;

    int iommu_fd;  /* TYPE1, IOMMUFD */
    uint32_t ioas; /* IOMMUFD */
};

const struct bus_grant *bus_context_grant(const struct bus_context *context);

/* A range that the function can reach. The fields are for reading only. */
struct bus_mapping {
    uint64_t length;

    /* The page list for a DMA region, valid once `done` has reported success. */
    uint64_t page_size;
    uint64_t page_offset; /* of the first byte, in the first page */
    uint64_t page_count;

    /* From bus_allocate(): where the daemon and the client find the memory. */
    void *host;
    uint64_t arena_offset;

    /* From bus_reserve(): the whole host pages that a client maps, and where. */
    uint64_t map_address;
    uint64_t map_length;
    uint64_t map_iova;
};

/* The bus address of page `index`. Neighbouring pages need not be adjacent on the bus. */
uint64_t bus_mapping_page(const struct bus_mapping *mapping, uint64_t index);

/* The bus address of byte `offset`, for a raw-address SGE. Contiguous to the end of its page. */
uint64_t bus_mapping_address(const struct bus_mapping *mapping, uint64_t offset);

/*
 * Takes `length` zeroed bytes from the context's arena and maps them for DMA. The page list has
 * 4 KiB pages and offset 0, so one allocation can hold several rings, each a run of its pages.
 * Sets `*mapping` at once. If `done` reports an error, the mapping must still be released.
 */
int bus_allocate(struct bus_context *context, uint64_t length, bus_done_fn *done, void *arg,
                 struct bus_mapping **mapping);

struct bus_range {
    uint64_t address;     /* in the client, with any alignment */
    uint64_t length;      /* not 0 */
    uint64_t key_address; /* what the key will call the first byte */
    uint64_t page_sizes;  /* those the adapter accepts, ORed together */
    bool writable;        /* the function may write to it */
};

/*
 * The first step of a registration: records the range and sets bus addresses aside for it, out to
 * whole pages of the size chosen. Where bus_info()->client_maps, the client must now be sent the
 * three map_ fields, and say that it has mapped them. Otherwise go straight on to bus_map().
 */
int bus_reserve(struct bus_context *context, const struct bus_range *range,
                struct bus_mapping **mapping);

/*
 * The second step: makes the range reachable and fills in the page list, with the largest useful
 * page size that the addresses allow. After any error the mapping must still be released.
 */
int bus_map(struct bus_mapping *mapping, bus_done_fn *done, void *arg);

/*
 * Unmaps and frees a mapping that the function has stopped using and whose `done` is not
 * outstanding. When `done` reports success, no DMA to the memory follows. An error means that the
 * unmap fell short; the mapping is gone all the same, and its bus addresses are never used again.
 */
void bus_release(struct bus_mapping *mapping, bus_done_fn *done, void *arg);
