/*
 * A function in the test's own process, with a vfio-user client and the least of a driver.
 *
 * Nothing here needs Check, so fuzz targets use it too. What must not fail aborts.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/link/notice.h"
#include "engine/link/status.h"
#include "mana/rdma_commands.h"
#include "pci/session.h"

#define MUST(condition)                                                                            \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

#define RIG_IOVA 0x100000000ULL
#define RIG_MAC 0x02, 0x00, 0x00, 0xaa, 0xbb, 0xcc

enum {
    RIG_MEMORY_SIZE = 4 << 20,
    RIG_VECTORS = 4,
    RIG_VPORT = 1,
};

/* The driver's view of one ring. `count` is bytes produced, or entries consumed. */
struct rig_ring {
    uint64_t iova;
    uint32_t size;
    uint32_t id;
    uint32_t count;
};

struct rig_port_queue {
    struct rig_ring wq, cq;
    uint64_t handle;
};

struct rig_context {
    int socket, directory_fd;
    uint32_t engine; /* the id of its first */
    struct context_status *status;
};

struct rig {
    struct loop *loop;
    struct function *function;
    struct session *session; /* NULL once it has ended */
    int session_error;
    int socket;
    int cable[2]; /* the function's end, and ours */
    int memory_fd;
    uint8_t *memory; /* mapped at RIG_IOVA */
    uint32_t memory_used;
    int vector[RIG_VECTORS];        /* eventfds */
    struct vfio_user_message reply; /* the last one */

    uint32_t channel_values[MANA_CHANNEL_MEMORY_KEY + 1];
    struct rig_ring eq, cq, sq, rq;
    uint64_t requests, responses; /* CHANNEL_DEPTH buffers each, used in turn */
    uint32_t sent, received;
    union message_buffer response; /* the last one */
    uint32_t response_size;
    void (*submitted)(const void *request, uint32_t size); /* if set, sees each request */
};

extern struct rig rig;

/* The usual settings, to change and pass to rig_create(). */
struct function_setup rig_defaults(void);

/* Makes the function, and a client that has said nothing yet. */
void rig_create(struct function_setup setup);
/* Agrees a version with our own commands, maps the memory, connects the vectors and enables DMA. */
void rig_connect(void);
/* Turns memory decoding and bus mastering on, as is needed after a reset. */
void rig_enable(void);
/* Establishes the hardware channel. */
void rig_establish(void);
/* All of those, and then registers both devices. */
void rig_start_with(struct function_setup setup);
/* The same with the usual settings, and with those and a cable in the port. */
void rig_start(void);
void rig_start_with_cable(void);
void rig_stop(void);

/* Runs the function until it has nothing left to do but wait. */
void rig_settle(void);

/* One vfio-user command. `fds` may be NULL. Returns 0 or the reply's errno, negative. */
int rig_send(uint16_t command, const void *payload, size_t size, const struct descriptors *fds);
/* A control call. The reply is the caller's. */
json_t *rig_control(const char *request);
uint64_t rig_read(uint32_t region, uint64_t offset, uint32_t size);
void rig_write(uint32_t region, uint64_t offset, uint32_t size, uint64_t value);
void rig_ring(uint32_t page, enum mana_doorbell doorbell, uint64_t value);
/* How often the vector has been raised since the last call. */
uint64_t rig_interrupts(uint32_t vector);

/* Attaches a context and takes its welcome. Returns 0 or the adapter's errno, negative. */
int rig_attach(struct rig_context *context, uint32_t id, uint32_t page, uint32_t user);
/* Takes the next notice, if there is one. Its descriptors are the caller's. */
bool rig_take_notice(const struct rig_context *context, struct notice *notice,
                     struct descriptors *fds);
/* Closes the program's side. */
void rig_close_context(const struct rig_context *context);

/* Zeroed, page-aligned memory. */
uint64_t rig_allocate(uint32_t size);
void *rig_at(uint64_t iova);
struct rig_ring rig_new_ring(uint32_t size);
/* Takes the next entry of an EQ or CQ, if there is one. */
bool rig_poll(struct rig_ring *ring, void *entry, uint32_t entry_size);
/* Writes a WQE and does not ring. `flags` are the header's, besides the counts. */
void rig_post(struct rig_ring *ring, uint32_t flags, const void *oob, uint32_t oob_size,
              const struct mana_sge *sges, uint32_t sge_count);

/* Hands the window over with this type of request, and returns the status. */
uint32_t rig_window(enum mana_window_type type, const struct mana_window *window);

/* A header that wants the largest response. */
struct mana_request rig_header(uint32_t code, enum mana_device_type device, uint32_t size);
/* Posts a receive and `size` bytes of request, and rings. */
void rig_submit(const void *request, uint32_t size);
/* Takes the next response, if there is one. */
bool rig_collect(void);
/* Both. Returns the status. */
uint32_t rig_call(const void *request, uint32_t size);

/* Sends a `struct type` that has these fields after its header, and gives the status. */
#define RIG_CALL(code, device, type, ...)                                                          \
    rig_call(&(struct type){rig_header(code, device, sizeof(struct type)), __VA_ARGS__},           \
             sizeof(struct type))
/* A pointer to a copy of the last response. */
#define RIG_RESPONSE(type)                                                                         \
    ((const struct type *)memcpy(&(struct type){0}, &rig.response, sizeof(struct type)))

uint32_t rig_bare_call(uint32_t code, enum mana_device_type device);
/* Makes a region of a ring's pages, and returns its handle. */
uint64_t rig_region(const struct rig_ring *ring);
struct rig_ring rig_create_eq(uint32_t doorbell_page, uint32_t vector);
uint32_t rig_allocate_doorbell(void);

/* An Ethernet SQ or RQ of one page, with its CQ, on the driver's doorbell page. */
struct rig_port_queue rig_create_port_queue(enum mana_queue_type type, uint32_t eq_id);
uint32_t rig_set_receiving(uint32_t setting, uint64_t rq);
/* Puts a frame on the cable, for the function to receive. */
void rig_send_frame(const void *frame, size_t size);
/* Takes a frame that the function sent, and returns its size, or 0 if there is none. */
size_t rig_take_frame(struct virtio_net_hdr *work, void *frame, size_t room);
