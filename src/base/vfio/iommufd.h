/* The part of iommufd's ABI that we use, declared here since most systems' headers predate it. */
#pragma once

#include <linux/vfio.h>
#include <stdint.h>

/* Requests on /dev/iommu. Each structure opens with its own size. */
#define IOMMUFD_ALLOCATE_SPACE _IO(VFIO_TYPE, 0x81)
#define IOMMUFD_LIST_RANGES _IO(VFIO_TYPE, 0x84)
#define IOMMUFD_MAP _IO(VFIO_TYPE, 0x85)
#define IOMMUFD_UNMAP _IO(VFIO_TYPE, 0x86)
#define IOMMUFD_FIND_PHYSICAL _IO(VFIO_TYPE, 0x95) /* no-IOMMU mode, from Linux 7.3 */

/* Requests on a device node, /dev/vfio/devices/vfioN. */
#define IOMMUFD_BIND_DEVICE _IO(VFIO_TYPE, VFIO_BASE + 18)
#define IOMMUFD_ATTACH_DEVICE _IO(VFIO_TYPE, VFIO_BASE + 19)

struct iommufd_allocate_space {
    uint32_t size, flags;
    uint32_t ioas; /* out */
};

struct iommufd_list_ranges {
    uint32_t size, ioas;
    uint32_t count; /* in: room; out: how many there are */
    uint32_t reserved;
    uint64_t ranges;    /* points at pairs of first and last address */
    uint64_t alignment; /* out */
};

enum {
    IOMMUFD_MAP_FIXED = 1,
    IOMMUFD_MAP_WRITABLE = 2,
    IOMMUFD_MAP_READABLE = 4,
};

struct iommufd_map {
    uint32_t size, flags, ioas, reserved;
    uint64_t address, length, iova;
};

struct iommufd_unmap {
    uint32_t size, ioas;
    uint64_t iova;
    uint64_t length; /* out: what was removed */
};

struct iommufd_find_physical {
    uint32_t size, flags, ioas, reserved;
    uint64_t iova;
    uint64_t length;   /* in: the most wanted; out: how much is contiguous */
    uint64_t physical; /* out */
};

struct iommufd_bind_device {
    uint32_t size, flags;
    int32_t iommufd;
    uint32_t device_id; /* out */
};

struct iommufd_attach_device {
    uint32_t size, flags, ioas;
};
