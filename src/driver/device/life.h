/* What the parts of device/ share: a device's private state, and the steps that start it. */
#pragma once

#include "device/device.h"

#include <net/if.h>

/* A function is brought up first, and then, as often as the host suspends it, its RDMA device. */
enum device_layer {
    LAYER_FUNCTION,
    LAYER_RDMA,
    LAYERS,
};

struct device_life {
    /* What the device's task is asked to do. Setting one is followed by device_wake(). */
    bool deleting;
    bool resetting;
    bool gids_changed;
    bool suspended;  /* the host's last word on RDMA */
    bool rdma_lost;  /* to a suspension, even one that is over */
    bool serviced;   /* the host has stopped the function, and needs time */
    bool taken_back; /* by the kernel, and not opened since */
    struct task_event wake;
    struct list awaiting_start; /* of struct device_request */
    struct list awaiting_deletion;

    unsigned int holds;
    struct task_event unheld;

    /* How far bring-up has come. */
    size_t stages_entered[LAYERS];
    size_t observers_passed[LAYERS];

    struct task_event bus_opened;
    struct refusal bus_failure;
    bool bus_lost;
    bool probing; /* a read of the version register is in flight */

    struct task_lock gid_lock;
    bool gids_open; /* the adapter is ready for addresses */
    struct in6_addr installed[NET_PORT_GIDS];
    bool is_installed[NET_PORT_GIDS];
    bool adapter_link_down;
    bool was_active;
};

/* device.c */

struct net *devices_net(void);
struct list *device_observers(void);

/* librdmacm keeps one context for each index, so a device that has lost its contexts needs a new
 * one. */
void device_renew_index(struct device *device);
void device_renew_ethernet_index(struct device *device);

/* Has the device's task look at what it is asked to do. */
void device_wake(struct device *device);

/* Answers and empties a list of requests. */
void device_answer(struct list *requests, int error, const char *reason);

/* Takes a device off the list, frees it and answers whoever waits for it. */
void device_free(struct device *device, int error, const char *reason);

/* life.c */

/* The task that starts a device, restarts it whenever it stops, and in the end frees it. */
void device_live(void *arg);

/* attach.c */

/* Opens the bus, unless it is open. Waits. */
int device_attach(struct device *device, struct refusal *why);

/* Closes the bus, if it is open. Waits. */
void device_detach(struct device *device);

/* stages.c */

/* Takes an attached device through every stage of one layer. Waits. */
int device_bring_up(struct device *device, enum device_layer layer, struct refusal *why);

/* Undoes device_bring_up(), however far it came. Waits. */
void device_tear_down(struct device *device, enum device_layer layer);

/* identify.c: the first stages, in order. Each waits. */

int device_verify_version(struct device *device, struct refusal *why);
int device_find_functions(struct device *device, struct refusal *why);
int device_register_ethernet(struct device *device, struct refusal *why);
void device_deregister_ethernet(struct device *device);
int device_register_rdma(struct device *device, struct refusal *why);
void device_deregister_rdma(struct device *device);

/* capabilities.c */

/* Waits. */
int device_query_capabilities(struct device *device, struct refusal *why);

struct mana_query_resources_response;

/* Sets the raw Ethernet device's, which no command of its own reports. */
void device_set_ethernet_capabilities(struct device *device,
                                      const struct mana_query_resources_response *resources);

/* port.c */

/* Opens the port, unless it is open. */
int device_open_port(struct device *device, struct refusal *why);

/* Give the adapter its MAC and GIDs, and take the GIDs away. Each waits. */
int device_add_addresses(struct device *device, struct refusal *why);
void device_remove_addresses(struct device *device);

/* Raises the events for a change in what device_port_is_active() returns, if there is one. */
void device_review_port(struct device *device);
