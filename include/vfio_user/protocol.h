/* The messages of vfio-user 0.1, as QEMU's docs/interop/vfio-user.rst specifies them. */
#pragma once

/* Flags and the indexes of regions and interrupts are the kernel's. */
#include <linux/vfio.h>
#include <stdint.h>

#define VFIO_USER_MAJOR 0
#define VFIO_USER_MINOR 1

enum vfio_user_command {
    VFIO_USER_VERSION = 1,
    VFIO_USER_DMA_MAP = 2,
    VFIO_USER_DMA_UNMAP = 3,
    VFIO_USER_DEVICE_GET_INFO = 4,
    VFIO_USER_DEVICE_GET_REGION_INFO = 5,
    VFIO_USER_DEVICE_GET_REGION_IO_FDS = 6,
    VFIO_USER_DEVICE_GET_IRQ_INFO = 7,
    VFIO_USER_DEVICE_SET_IRQS = 8,
    VFIO_USER_REGION_READ = 9,
    VFIO_USER_REGION_WRITE = 10,
    VFIO_USER_DMA_READ = 11,
    VFIO_USER_DMA_WRITE = 12,
    VFIO_USER_DEVICE_RESET = 13,
    VFIO_USER_REGION_WRITE_MULTI = 15,
};

#define VFIO_USER_TYPE_MASK 0xfu
#define VFIO_USER_TYPE_COMMAND 0u
#define VFIO_USER_TYPE_REPLY 1u
#define VFIO_USER_FLAG_NO_REPLY 0x10u
#define VFIO_USER_FLAG_ERROR 0x20u

/* Opens every message. The structures below are what follows it. */
struct vfio_user_header {
    uint16_t id; /* echoed in the reply */
    uint16_t command;
    uint32_t size; /* with this header */
    uint32_t flags;
    uint32_t error; /* an errno value, with VFIO_USER_FLAG_ERROR */
};
_Static_assert(sizeof(struct vfio_user_header) == 16, "vfio_user_header");

/* Both ways. A NUL-terminated JSON object, {"capabilities": {...}}, may follow. */
struct vfio_user_version {
    uint16_t major;
    uint16_t minor;
};

#define VFIO_USER_DMA_READABLE 0x1u
#define VFIO_USER_DMA_WRITABLE 0x2u
#define VFIO_USER_DMA_MMAP 0x4u    /* the default when a descriptor comes with the message */
#define VFIO_USER_DMA_FILE_IO 0x8u /* reach the descriptor with pread and pwrite */

/* The reply is empty. */
struct vfio_user_dma_map {
    uint32_t argsz;
    uint32_t flags;
    uint64_t offset; /* in the descriptor */
    uint64_t address;
    uint64_t size;
};
_Static_assert(sizeof(struct vfio_user_dma_map) == 32, "vfio_user_dma_map");

#define VFIO_USER_UNMAP_ALL 0x2u

/* The reply repeats it. */
struct vfio_user_dma_unmap {
    uint32_t argsz;
    uint32_t flags;
    uint64_t address;
    uint64_t size;
};
_Static_assert(sizeof(struct vfio_user_dma_unmap) == 24, "vfio_user_dma_unmap");

/* Both ways. */
struct vfio_user_device_info {
    uint32_t argsz;
    uint32_t flags; /* VFIO_DEVICE_FLAGS_ */
    uint32_t region_count;
    uint32_t irq_count;
};
_Static_assert(sizeof(struct vfio_user_device_info) == 16, "vfio_user_device_info");

/* Both ways. A region that can be mapped comes with a descriptor. */
struct vfio_user_region_info {
    uint32_t argsz;
    uint32_t flags; /* VFIO_REGION_INFO_FLAG_ */
    uint32_t index;
    uint32_t capability_offset;
    uint64_t size;
    uint64_t offset;
};
_Static_assert(sizeof(struct vfio_user_region_info) == 32, "vfio_user_region_info");

/* Both ways. */
struct vfio_user_irq_info {
    uint32_t argsz;
    uint32_t flags; /* VFIO_IRQ_INFO_ */
    uint32_t index;
    uint32_t count;
};
_Static_assert(sizeof(struct vfio_user_irq_info) == 16, "vfio_user_irq_info");

/* With VFIO_IRQ_SET_DATA_EVENTFD, `count` descriptors come along, or none to unset them. */
struct vfio_user_set_irqs {
    uint32_t argsz;
    uint32_t flags; /* VFIO_IRQ_SET_ */
    uint32_t index;
    uint32_t start;
    uint32_t count;
};
_Static_assert(sizeof(struct vfio_user_set_irqs) == 20, "vfio_user_set_irqs");

/* Both ways. `count` bytes follow in a write and in the reply to a read. */
struct vfio_user_region_access {
    uint64_t offset;
    uint32_t region;
    uint32_t count;
};
_Static_assert(sizeof(struct vfio_user_region_access) == 16, "vfio_user_region_access");

/* VFIO_USER_REGION_WRITE_MULTI is a 64-bit count and that many of these. */
struct vfio_user_short_write {
    struct vfio_user_region_access access;
    uint8_t data[8];
};
_Static_assert(sizeof(struct vfio_user_short_write) == 24, "vfio_user_short_write");
