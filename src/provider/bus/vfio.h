/* A client's own use of kernel VFIO: pinning its memory for DMA, and ringing its doorbell page. */
#pragma once

#include "base/vfio/space.h"

/* Rings a doorbell in a mapped page of the BAR, after all earlier stores to the queues. */
static inline void vfio_doorbell_ring(void *page, uint32_t offset, uint64_t value)
{
    vfio_barrier_to_device();
    *(volatile uint64_t *)((char *)page + offset) = value;
}
