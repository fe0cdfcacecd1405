/*
 * The commands that rnic-adapter adds to vfio-user, so that programs reach it without the daemon.
 *
 * The client offers them by putting {"rnic": {"version": 1}} beside "capabilities" in its VERSION
 * message, and uses them only if the reply has the same. QEMU never does. Each struct is the
 * payload after the usual header. A reply has no payload unless one is named.
 */
#pragma once

#include <stdint.h>

enum {
    EXT_VFIO_USER_VERSION = 1,
};

enum ext_vfio_user_command {
    EXT_VFIO_USER_ATTACH_CONTEXT = 0x7e00,
    EXT_VFIO_USER_DETACH_CONTEXT,
    EXT_VFIO_USER_MAP_CONTEXT,
    /* A JSON object and at most one descriptor in, a JSON object out: capture and fault. */
    EXT_VFIO_USER_CONTROL,
};

/* How the adapter reaches a context's ordinary memory. */
enum ext_memory_route {
    EXT_MEMORY_NONE,       /* the daemon's own context: all its memory is shared */
    EXT_MEMORY_PID,        /* process_vm_readv() and process_vm_writev() */
    EXT_MEMORY_DESCRIPTOR, /* a descriptor whose file offsets are the process's addresses */
};

/*
 * Descriptors: the sealed file that holds the doorbell slots; the wake eventfd; then a pidfd for
 * EXT_MEMORY_PID, or the memory descriptor for EXT_MEMORY_DESCRIPTOR.
 */
struct ext_attach_context {
    uint32_t context;       /* chosen by the client; not 0, and not in use */
    uint32_t doorbell_page; /* the page that the slots stand in for */
    uint64_t slots_offset;  /* of struct ext_doorbell_slots in its file; page-aligned */
    uint32_t route;
    uint32_t pid;
};

/* Also removes whatever the context still has mapped. */
struct ext_detach_context {
    uint32_t context;
    uint32_t reserved;
};

/* DMA_MAP for a range of a context's ordinary memory, exact to the byte. DMA_UNMAP undoes it. */
struct ext_map_context {
    uint32_t context;
    uint32_t flags; /* DMA_MAP's read and write bits */
    uint64_t address;
    uint64_t iova;
    uint64_t size;
};
