/* What the common part of the bus shares with its back ends, vfio-user and kernel VFIO. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "bus/memory.h"
#include "bus/pages.h"
#include "bus/ranges.h"

/* Words a failure for bus_reason(), on the calling thread, and returns `error`. */
int bus_fail(int error, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for the system call that just failed: returns -errno, and adds its name. */
int bus_fail_errno(const char *format, ...) PRINTF_LIKE(1, 2);

/* A call in flight. A back end that accepts one ends it with bus_call_end(), now or later. */
struct bus_call {
    struct list link; /* the back end's to use until it ends the call */
    struct bus *bus;
    /* Runs from the loop after the call has ended: tells the caller, and frees what is due. */
    void (*deliver)(struct bus_call *call);
    int (*work)(struct bus_call *call); /* kernel VFIO: what the worker thread runs */
    unsigned replies_due;               /* vfio-user */
    union {
        bus_done_fn *done;
        bus_read_fn *read_done;
        bus_control_fn *control_done;
    };
    void *arg;
    int error;
    char *reason;
    uint64_t value; /* of a read */
    json_t *reply;  /* of a control request */
};

/* Keeps a call's first error, with the calling thread's bus_reason(). */
void bus_call_record(struct bus_call *call, int error);

/* Queues a call whose outcome has been recorded, for delivery. */
void bus_call_queue(struct bus_call *call);

/* Both of those. */
void bus_call_end(struct bus_call *call, int error);

struct bus_context {
    struct bus *bus;
    struct list link;
    struct list mappings;
    struct bus_call call; /* its opening, then its closing */
    bool is_daemon;
    bool detached; /* its closing waits only for the mappings */
    bool keeps_arena;
    struct bus_grant grant;
    uint32_t doorbell_page;
    struct arena arena;
    struct ranges arena_offsets;

    /* vfio-user */
    uint64_t arena_iova; /* it maps an arena whole */
    uint32_t id;
    bool arena_mapped, attached;
};

struct mapping {
    struct bus_mapping seen; /* by the driver */
    struct bus_context *context;
    struct list link;
    struct bus_call call; /* its mapping, then its release */
    struct bus_range range;
    uint64_t iova;           /* of the first byte */
    uint64_t reserved_start; /* the IOVA set aside for it */
    uint64_t reserved_length;
    uint64_t *pages; /* only where they are scattered */
    bool mapped;
    bool releasing;
};

/* Makes the page list from the physical runs that hold exactly the range's bytes. */
int mapping_scatter(struct mapping *mapping, const struct page_run *runs, size_t run_count);

/* Those that return an int either fail, or accept the call. None is used once the bus is lost. */
struct bus_backend {
    size_t size; /* of its own structure, which starts with a struct bus */
    /* Fills in bus->info and offers bus->iova its addresses, before it ends the call. */
    int (*open)(struct bus_call *call, const struct bus_config *config);
    /* Ends each call with -ECANCELED, and calls bus_report_closed() when DMA has stopped. */
    void (*close)(struct bus *bus);
    /* Frees what is left, also after an open() that failed at once. */
    void (*destroy)(struct bus *bus);

    int (*read)(struct bus_call *call, uint64_t offset, unsigned width);
    int (*write)(struct bus *bus, uint64_t offset, unsigned width, uint64_t value);
    int (*set_interrupt)(struct bus *bus, uint32_t vector, int eventfd);
    int (*reset)(struct bus_call *call);
    int (*control)(struct bus_call *call, const json_t *request, int fd);

    /* Each of these ends the call of the object that it is given. */
    int (*attach)(struct bus_context *context, const struct bus_client *client);
    int (*detach)(struct bus_context *context);
    int (*map)(struct mapping *mapping);
    int (*unmap)(struct mapping *mapping);
};

extern const struct bus_backend bus_vfio_user_backend;
extern const struct bus_backend bus_vfio_backend;

enum bus_state {
    BUS_OPENING,
    BUS_RUNNING,
    BUS_LOST,
    BUS_CLOSING,
    BUS_CLOSED, /* and about to be freed */
};

struct bus {
    const struct bus_backend *backend;
    sd_event *loop;
    enum bus_state state;
    bool announced; /* `opened` has reported success */
    struct bus_info info;
    struct bus_events events;
    void *arg;

    struct bus_call opening, loss, closing;
    struct list ended; /* calls to deliver */
    sd_event_source *delivery;

    struct ranges iova;
    struct list contexts;
    struct bus_context *daemon;
};

/* 0 if the bus takes calls, else -ENODEV. */
int bus_check_running(const struct bus *bus);

/* 0 if the ids are those of a function that we drive. */
int bus_check_identity(const struct bus_info *info);

/* The function has gone, for bus_reason(). The back end then ends its calls with -ENODEV. */
void bus_report_lost(struct bus *bus);

void bus_report_closed(struct bus *bus);

/* Opens bus->daemon. */
int context_open_daemon(struct bus *bus, bus_done_fn *done, void *arg);

/* Frees a context and its mappings without a word to the function. */
void context_free(struct bus_context *context);

/* Frees a detached context whose last mapping has gone, and tells its owner. */
void context_finish_closing(struct bus_context *context);

/* Frees a mapping, but neither its bus addresses nor its part of the arena. */
void mapping_free(struct mapping *mapping);
