/* What reads and writes of the function's regions do: BAR0, the MSI-X BAR and configuration. */
#pragma once

#include "pci/function.h"

enum {
    /* A page of registers, and then the doorbell pages. */
    REGISTERS_BAR_SIZE = (1 + DOORBELL_PAGES) * MANA_PAGE_SIZE,
};

/* The size of a VFIO region, or 0 if the function has no such region. */
uint64_t registers_region_size(uint32_t region);

/* These return 0, or -EINVAL for a range that is empty or not inside the region. */
int registers_read(struct function *function, uint32_t region, uint64_t offset, uint8_t *data,
                   uint32_t size);
int registers_write(struct function *function, uint32_t region, uint64_t offset,
                    const uint8_t *data, uint32_t size);
