/* Pins this process's memory for a function's DMA, through a type1 container or iommufd. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The function's address space. The caller owns the descriptor. */
struct vfio_space {
    int fd;
    bool iommufd; /* else a type1 container */
    uint32_t ioas;
};

/* Whole pages of this process, and the bus addresses that the daemon reserved for them. */
struct vfio_range {
    uint64_t address;
    uint64_t length;
    uint64_t iova;
    bool writable;
};

/*
 * Pins the range and maps it for DMA; the daemon unmaps it. Returns 0, or a negative errno with the
 * cause and its cure in `reason`.
 */
int vfio_space_map(const struct vfio_space *space, const struct vfio_range *range, char *reason,
                   size_t reason_size);

/* Keeps earlier stores to DMA memory ahead of a store to a mapped BAR. */
static inline void vfio_barrier_to_device(void)
{
#if defined(__aarch64__)
    __asm__ volatile("dmb oshst" ::: "memory");
#elif defined(__x86_64__)
    /* VFIO maps a BAR uncached, and x86 keeps such a store behind earlier ones. */
    __asm__ volatile("" ::: "memory");
#else
    __sync_synchronize();
#endif
}
