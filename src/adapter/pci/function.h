/* The software MANA function: all of its parts, put together. */
#pragma once

#include "ethernet/ethernet.h"
#include "firmware/firmware.h"
#include "pci/config.h"
#include "rdma/device.h"

struct function_setup {
    struct loop *loop;
    uint32_t vectors;
    uint64_t max_page_size;
    bool extensions;
    struct profile profile; /* zeros stand for a virtual function with one vPort */
    uint8_t mac[ETH_ALEN];
    int tap_fd;                /* or negative; it stays the caller's */
    const char *udp_interface; /* or NULL */
    struct trace *trace;       /* or NULL */
};

struct function {
    struct resources shared;
    struct config_space config;
    struct mana_window window;

    struct rdma rdma;
    struct wire *wire; /* set once the devices are there */
    struct firmware firmware;
    struct ethernet ethernet;
    struct tap tap; /* in use if its `loop` is set */
};

/* Returns 0 or a negative errno. */
int function_create(const struct function_setup *setup, struct function **created);
void function_destroy(struct function *function);

/* A function-level reset. DMA mappings, contexts and eventfds belong to the bus, and stay. */
void function_reset(struct function *function);

/* Serves a control request, and takes `fd` or -1. Returns the reply, or NULL with no memory. */
json_t *function_control(struct function *function, json_t *request, int fd);

enum {
    /* A page of registers, and then the doorbell pages. */
    REGISTERS_BAR_SIZE = (1 + DOORBELL_PAGES) * MANA_PAGE_SIZE,
};

/* The size of a VFIO region, or 0 if the function has no such region. */
uint64_t registers_region_size(uint32_t region);

/* These return 0, or -EINVAL for a range that is empty or not inside the region. */
int registers_read(struct function *function, uint32_t region, uint64_t offset, uint8_t *data,
                   uint32_t size);
int registers_write(struct function *function, uint32_t region, uint64_t offset,
                    const uint8_t *data, uint32_t size);
