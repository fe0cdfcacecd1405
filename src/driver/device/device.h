/* An RDMA device: one MANA function with its port, from when it is added until it is deleted. */
#pragma once

#include "gdma/queue.h"
#include "net/port.h"

#define DEVICE_NAME_SIZE 32 /* with the terminator */

/* What a device is made from. device_add() copies the strings. */
struct device_spec {
    const char *name;
    enum bus_type type;
    const char *netdev;      /* NULL: host-local, or for a PCI function the twin with its MAC */
    const char *socket_path; /* BUS_VFIO_USER */
    const char *pci_address; /* BUS_VFIO */
    enum bus_iommu iommu;    /* BUS_VFIO */
    bool has_group;          /* BUS_VFIO: who may open it, beside root and the daemon's user */
    gid_t group;
    bool no_extensions;          /* BUS_SOFT */
    uint64_t max_page_size;      /* 0 for no cap */
    uint32_t vectors;            /* BUS_SOFT; 0 for the adapter's default */
    uint32_t command_timeout_ms; /* 0 for DEVICE_COMMAND_TIMEOUT_MS */
};

/* A soft link's. Any other has Linux's. The PF may change either. */
#define DEVICE_COMMAND_TIMEOUT_MS 10000

/* Follows a device's name in that of its raw Ethernet verbs device. */
#define DEVICE_ETHERNET_SUFFIX "_eth"

enum device_state {
    DEVICE_STARTING,      /* never yet started: not listed */
    DEVICE_RUNNING,       /* the only state in which RDMA works */
    DEVICE_SUSPENDED,     /* the host has taken RDMA away for now; Ethernet works */
    DEVICE_ETHERNET_ONLY, /* the function has no RDMA device */
    DEVICE_WAITING,       /* the kernel has taken the function, which is opened when it is back */
    DEVICE_RESTARTING,    /* after a reset or a failure */
    DEVICE_FAILED,        /* restarts have failed, and are now tried only now and then */
    DEVICE_DELETING,      /* not listed */
};

/* What the adapter can do, in verbs' words. */
struct device_capabilities {
    bool extended;     /* the software adapter's extensions, and with them its completion mode */
    bool pageless_mrs; /* regions that are paged on demand, or empty */
    bool error_completions;
    bool congestion_counters;
    uint64_t page_sizes; /* ORed together */
    uint64_t max_mr_size;
    uint32_t max_message_size;
    uint32_t max_qp, max_cq, max_mr, max_pd, max_mw, max_dm, max_srq, max_ah;
    uint32_t max_mw_held; /* MANA makes windows and cannot bind them, so its `max_mw` is 0 */
    uint32_t max_qp_wr, max_cqe, max_srq_wr;
    uint32_t max_send_sge, max_recv_sge, max_inline_data;
    uint32_t max_qp_rd_atom, max_qp_init_rd_atom;
};

struct device_counters {
    struct gdma_counters gdma;
    uint64_t restarts;
    uint64_t link_downed;  /* falls of the port from active, whatever the cause */
    uint64_t refusals;     /* of clients' requests */
    uint64_t vport_frames; /* that reached the function while the daemon had its vPort */
    uint64_t qp_errors;    /* queue pairs that the adapter reported as failed */
};

struct vport;

/* Other parts may read all but the last group of fields, and change none. */
struct device {
    struct list link;
    struct device_spec spec;
    const char *name;
    uint32_t index;          /* new at each restart, and never reused while the daemon runs */
    uint32_t ethernet_index; /* the same, for its raw Ethernet verbs device */
    enum device_state state;
    struct refusal failure; /* why it last stopped, or "" */
    uint64_t netns;         /* the only network namespace that may open it, or 0 for all */
    uint64_t node_guid;     /* as a number: the first byte on the wire is the highest */
    uint8_t mac[NET_MAC_SIZE];
    char firmware[16];
    struct device_capabilities capabilities;
    struct device_capabilities ethernet_capabilities;
    struct vport *vports; /* see device/vport.h */
    uint32_t vport_count;
    struct device_counters counters;
    struct net_port *port;    /* set in every listed device */
    struct list contexts;     /* of struct context, in rdma/context.h */
    struct map qps;           /* queue pair number -> struct qp, of every context */
    struct rdma_device *rdma; /* for rdma/ alone */

    struct gdma gdma;         /* gdma.bus is the bus */
    uint64_t adapter;         /* the handle that RDMA commands carry */
    struct gdma_queue events; /* the EQ for fatal events; the daemon's own CQs name it too */
    /* The EQs of the CQs that have none of their own. */
    struct gdma_queue completions, ethernet_completions;

    /* For device/ alone. */
    struct device_life *life;
};

/* Reports the outcome of a request, from the event loop. `reason` words an error. */
typedef void device_done_fn(void *arg, int error, const char *reason);

/* Parts of the daemon that keep something on each device. Any member may be NULL. */
struct device_observer {
    /* It starts and stops with the function, and not with the function's RDMA device. */
    bool of_function;
    /* The adapter is up and the device about to run. An error fails the start. May wait. */
    int (*started)(void *arg, struct device *device, struct refusal *why);
    /* It has stopped running, and the adapter may still work. May wait, briefly. */
    void (*leaving)(void *arg, struct device *device);
    /* Follows each successful `started`: release everything. The function may be dead. May wait. */
    void (*stopping)(void *arg, struct device *device);
    /* An `enum ibv_event_type` of the port. May not wait. */
    void (*port_event)(void *arg, struct device *device, int type);
    /* A 16-byte entry of one of the device's EQs that is not for a CQ of the daemon's. May not
     * wait. */
    void (*adapter_event)(void *arg, struct device *device, const void *eqe);
    /* Any CQ may have had an event that was overwritten. May not wait. */
    void (*completion_events_lost)(void *arg, struct device *device);
    void *arg;
    struct list link;
};

/* Call it once, before any other call here. */
void devices_open(struct net *net);

/* Deletes every device, then calls `done`. */
void devices_close(device_done_fn *done, void *arg);

/* Returns whether that has been called. */
bool devices_are_closed(void);

/* Adds an observer, which is not copied, before the first device. They stop in reverse order. */
void devices_observe(struct device_observer *observer);

/* Each of these three calls `done` exactly once, perhaps before it returns. It may be NULL. */

/* Starts a device. -EEXIST for a name in use, -EINVAL for one that cannot be a file's. */
void device_add(const struct device_spec *spec, device_done_fn *done, void *arg);

/* Its programs get IBV_EVENT_DEVICE_FATAL. The device is freed before `done`. */
void device_delete(struct device *device, device_done_fn *done, void *arg);

/* Its programs get IBV_EVENT_DEVICE_FATAL. `done` comes when the device runs again, or cannot. */
void device_reset(struct device *device, device_done_fn *done, void *arg);

/* Restricts later opens to the network namespace with this cookie. 0 lifts that. */
void device_set_netns(struct device *device, uint64_t netns);

/* Returns whether a client in this network namespace may see the device. */
bool device_is_visible(const struct device *device, uint64_t netns);

/* Returns the listed device with this name, or NULL. */
struct device *device_find(const char *name);

/* Returns whether `name` is that of the raw Ethernet device of a link named `link`. */
bool device_names_ethernet(const char *link, const char *name);

/* Returns the first listed device for NULL, else the next, in the order they were added. */
struct device *device_next(const struct device *device);

/* Returns whether its function works, be RDMA running or not. */
static inline bool device_function_is_up(const struct device *device)
{
    return device->state == DEVICE_RUNNING || device->state == DEVICE_SUSPENDED ||
           device->state == DEVICE_ETHERNET_ONLY;
}

/* Returns whether programs can have raw Ethernet queues, which need a real doorbell page. */
static inline bool device_offers_ethernet(const struct device *device)
{
    return device_function_is_up(device) && bus_info(device->gdma.bus)->client_maps;
}

/* Returns whether the adapter has a link, for all that it has said. */
bool device_has_carrier(const struct device *device);

/* Returns whether the device runs, its interface is active, and the adapter reports a link. */
bool device_port_is_active(const struct device *device);

/* Returns the physical state to go with that. */
enum net_physical_state device_physical_state(const struct device *device);

/* Makes sure that the adapter has every address that the port's GID table lists. Waits. */
void device_settle_gids(struct device *device);

/* Returns "running", "restarting" and so on. */
const char *device_state_name(enum device_state state);

/*
 * A task that waits while it uses a running device holds it. The device is then neither restarted
 * nor freed, though its function may fail. device_hold() gives -ENODEV unless it is running.
 */
int device_hold(struct device *device, struct refusal *why);
int device_hold_function(struct device *device, struct refusal *why); /* needs only that to be up */
void device_drop(struct device *device);
