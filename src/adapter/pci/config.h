/* The PCI configuration space: identity, BARs, and the Express and MSI-X capabilities. */
#pragma once

#include <linux/pci_regs.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CONFIG_SPACE_SIZE = 4096,
    CONFIG_USED_SIZE = 256, /* there are no extended capabilities */
    CONFIG_REGISTER_BAR = 0,
    CONFIG_MSIX_BAR = 4,
    /* Room for MSI-X's largest table, and then its pending bits. */
    CONFIG_MSIX_PENDING_OFFSET = 32768,
    CONFIG_MSIX_BAR_SIZE = 65536,
};

struct config_space {
    uint8_t bytes[CONFIG_USED_SIZE];
    uint8_t writable[CONFIG_USED_SIZE]; /* a mask for each byte */
};

/* Sets the power-on state. `register_bar_size` is a power of two. */
void config_space_init(struct config_space *config, uint16_t device_id, uint64_t register_bar_size,
                       uint32_t vectors);

/* The range is inside CONFIG_SPACE_SIZE. */
void config_space_read(const struct config_space *config, uint32_t offset, uint8_t *data,
                       uint32_t size);

/* Likewise. Returns true if the write asks for a function-level reset. */
bool config_space_write(struct config_space *config, uint32_t offset, const uint8_t *data,
                        uint32_t size);

/* Whether the command register has PCI_COMMAND_MEMORY, for BAR accesses, or _MASTER, for DMA. */
static inline bool config_space_allows(const struct config_space *config, uint8_t bit)
{
    return config->bytes[PCI_COMMAND] & bit;
}
