/* The seam between the driver and a PCI function, reached through vfio-user or kernel VFIO. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

/*
 * Rules for every call here and in bus/memory.h:
 * - None blocks. Calls take effect at the function in the order they were made.
 * - A call that takes a `done` either fails at once, and never calls it, or returns 0 and calls it
 *   exactly once, later, from the event loop. The wait has a deadline. `done` may be NULL.
 * - Errors are negative errno values, and bus_reason() words the latest one.
 * - Any callback may make any call, bus_close() included.
 */
struct bus;

typedef void bus_done_fn(void *arg, int error);

/* The cause of the latest failure and its cure. Read it straight after the call, or in `done`. */
const char *bus_reason(void);

enum bus_type {
    BUS_SOFT,      /* start an rnic-adapter, and end it with the bus */
    BUS_VFIO_USER, /* connect to one that is running */
    BUS_VFIO,      /* a PCI function bound to vfio-pci */
};

enum bus_iommu {
    BUS_IOMMU_AUTO, /* iommufd where the function has a device node, else type1 */
    BUS_IOMMU_IOMMUFD,
    BUS_IOMMU_TYPE1,
    BUS_IOMMU_NONE, /* no protection from the device, so never chosen by AUTO */
};

/* Nothing here is kept after bus_open() returns. */
struct bus_config {
    enum bus_type type;
    const char *const *adapter_args; /* BUS_SOFT: options for rnic-adapter, NULL-ended; or NULL */
    const char *socket_path;         /* BUS_VFIO_USER */
    const char *pci_address;         /* BUS_VFIO: with or without the domain */
    enum bus_iommu iommu;            /* BUS_VFIO */
    unsigned timeout_ms;             /* for each vfio-user reply; 0 is 30 s */
};

struct bus_events {
    /* The outcome of bus_open(). After an error, only bus_close() may be called. */
    bus_done_fn *opened;
    /*
     * The function has gone for good: the adapter died, broke the protocol or stopped answering.
     * Called once, before the calls in flight fail with -ENODEV. Releases go on succeeding.
     */
    void (*lost)(void *arg, const char *reason);
    /* The kernel wants the function back (unbind, hot removal), and waits for bus_close(). */
    void (*release_requested)(void *arg);
};

/* Opens the function: freshly reset, bus mastering on, MSI-X on with no vector connected. */
int bus_open(sd_event *loop, const struct bus_config *config, const struct bus_events *events,
             void *arg, struct bus **opened);

/*
 * Stops all DMA and frees the bus, with every context and mapping left in it. Calls in flight
 * complete with -ECANCELED before this returns; no event follows. `done` is called from the loop
 * when the function can be opened again, and a soft adapter has been reaped.
 */
void bus_close(struct bus *bus, bus_done_fn *done, void *arg);

struct bus_info {
    const char *name;    /* "vfio-user", "type1", "iommufd" or "no-iommu" */
    const char *address; /* the full PCI address, the socket's path, or "" for a soft adapter */
    uint16_t vendor_id;
    uint16_t device_id;
    uint8_t revision;
    uint64_t bar_size; /* of BAR0, in bytes */
    uint32_t vectors;  /* in the MSI-X table */
    pid_t adapter_pid; /* of a software adapter, else 0 */
    bool client_maps;  /* clients map their own memory: see bus_reserve() */
    bool has_control;  /* bus_control() works */
    uint64_t mappings; /* now live, of every context */
    uint64_t mapped_bytes;
    /* vfio-user refuses a bus_set_interrupt() later, but before it answers what follows. */
    uint32_t interrupts_refused;
    int interrupt_error; /* the latest refusal's negative errno */
};

/* Valid from `opened` until bus_close(). */
const struct bus_info *bus_info(const struct bus *bus);

/* Runs the `done` of the call made with `arg` now, if it is the next that the loop would run. */
void bus_hasten(struct bus *bus, const void *arg);

typedef void bus_read_fn(void *arg, int error, uint64_t value);

/* Reads `width` (2, 4 or 8) aligned bytes of BAR0. -ERANGE outside it. */
int bus_read(struct bus *bus, uint64_t offset, unsigned width, bus_read_fn *done, void *arg);

/*
 * Posts a write to BAR0, after all earlier stores to DMA memory. A 64-bit write is one access,
 * which is how the daemon rings its own doorbells. -ERANGE outside the BAR, -ENODEV once lost.
 */
int bus_write32(struct bus *bus, uint64_t offset, uint32_t value);
int bus_write64(struct bus *bus, uint64_t offset, uint64_t value);

/* Makes an MSI-X vector signal `eventfd`, or nothing for -1. The caller keeps its descriptor. */
int bus_set_interrupt(struct bus *bus, uint32_t vector, int eventfd);

/*
 * Resets the function. After success it uses no memory until told to again. Mappings, contexts and
 * interrupts stay as they were, so release those that belonged to the old life.
 */
int bus_reset(struct bus *bus, bus_done_fn *done, void *arg);

/* `reply` is borrowed, and NULL after an error. */
typedef void bus_control_fn(void *arg, int error, json_t *reply);

/*
 * Sends a software adapter a control request (capture, fault), with a copy of `fd` unless it is -1.
 * -EOPNOTSUPP on hardware.
 */
int bus_control(struct bus *bus, const json_t *request, int fd, bus_control_fn *done, void *arg);
