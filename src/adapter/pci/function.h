/* The software MANA function: all of its parts, put together. */
#pragma once

#include "ethernet/ethernet.h"
#include "firmware/firmware.h"
#include "pci/config.h"

struct function_setup {
    struct loop *loop;
    uint32_t vectors;
    uint64_t max_page_size;
    bool extensions;
    uint8_t mac[ETH_ALEN];
    int tap_fd;                /* or negative; it stays the caller's */
    const char *udp_interface; /* or NULL */
    struct trace *trace;       /* or NULL */
};

struct function {
    struct resources shared;
    struct config_space config;
    struct mana_window window;

    struct rdma *rdma;
    struct wire *wire;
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
