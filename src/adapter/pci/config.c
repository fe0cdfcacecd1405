/* The PCI configuration space: identity, BARs, and the Express and MSI-X capabilities. */
#include "pci/config.h"

#include <string.h>

#include "base/macros.h"
#include "mana/registers.h"

enum {
    EXPRESS = 0x40, /* where each capability starts */
    MSIX = 0x80,
    CLASS_ETHERNET = 0x0200,
    EXPRESS_VERSION = 2,
    LINK_16GT_X16 = PCI_EXP_LNKCAP_SLS_16_0GB | PCI_EXP_LNKSTA_NLW_X8 << 1,
};

static void define(struct config_space *config, uint32_t offset, uint32_t size, uint64_t value,
                   uint64_t writable)
{
    memcpy(config->bytes + offset, &value, size);
    memcpy(config->writable + offset, &writable, size);
}

/* Software finds a BAR's size from the address bits that it cannot set. */
static void define_bar(struct config_space *config, uint32_t bar, uint64_t size)
{
    define(config, PCI_BASE_ADDRESS_0 + 4 * bar, 8,
           PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, ~(size - 1));
}

void config_space_init(struct config_space *config, uint16_t device_id, uint64_t register_bar_size,
                       uint32_t vectors)
{
    *config = (struct config_space){0};
    define(config, PCI_VENDOR_ID, 2, MANA_PCI_VENDOR, 0);
    define(config, PCI_DEVICE_ID, 2, device_id, 0);
    define(config, PCI_COMMAND, 2, 0,
           PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
               PCI_COMMAND_INTX_DISABLE);
    define(config, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
    define(config, PCI_REVISION_ID, 1, 1, 0);
    define(config, PCI_CLASS_DEVICE, 2, CLASS_ETHERNET, 0);
    define(config, PCI_CACHE_LINE_SIZE, 1, 0, UINT8_MAX);
    define_bar(config, CONFIG_REGISTER_BAR, register_bar_size);
    define_bar(config, CONFIG_MSIX_BAR, CONFIG_MSIX_BAR_SIZE);
    define(config, PCI_SUBSYSTEM_VENDOR_ID, 2, MANA_PCI_VENDOR, 0);
    define(config, PCI_CAPABILITY_LIST, 1, EXPRESS, 0);
    define(config, PCI_INTERRUPT_LINE, 1, 0, UINT8_MAX);

    define(config, EXPRESS + PCI_CAP_LIST_ID, 1, PCI_CAP_ID_EXP, 0);
    define(config, EXPRESS + PCI_CAP_LIST_NEXT, 1, MSIX, 0);
    define(config, EXPRESS + PCI_EXP_FLAGS, 2, EXPRESS_VERSION, 0);
    define(config, EXPRESS + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_FLR | PCI_EXP_DEVCAP_RBER, 0);
    define(config, EXPRESS + PCI_EXP_DEVCTL, 2, 0, ~(uint64_t)PCI_EXP_DEVCTL_BCR_FLR);
    define(config, EXPRESS + PCI_EXP_LNKCAP, 4, LINK_16GT_X16, 0);
    define(config, EXPRESS + PCI_EXP_LNKSTA, 2, LINK_16GT_X16, 0);

    define(config, MSIX + PCI_CAP_LIST_ID, 1, PCI_CAP_ID_MSIX, 0);
    define(config, MSIX + PCI_MSIX_FLAGS, 2, vectors - 1,
           PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
    define(config, MSIX + PCI_MSIX_TABLE, 4, CONFIG_MSIX_BAR, 0);
    define(config, MSIX + PCI_MSIX_PBA, 4, CONFIG_MSIX_PENDING_OFFSET | CONFIG_MSIX_BAR, 0);
}

void config_space_read(const struct config_space *config, uint32_t offset, uint8_t *data,
                       uint32_t size)
{
    for (uint32_t i = 0; i < size; i++)
        data[i] = offset + i < CONFIG_USED_SIZE ? config->bytes[offset + i] : 0;
}

bool config_space_write(struct config_space *config, uint32_t offset, const uint8_t *data,
                        uint32_t size)
{
    const uint32_t reset_byte = EXPRESS + PCI_EXP_DEVCTL + 1;

    for (uint32_t at = offset; at < MIN(offset + size, (uint32_t)CONFIG_USED_SIZE); at++) {
        uint8_t mask = config->writable[at];

        config->bytes[at] = (config->bytes[at] & ~mask) | (data[at - offset] & mask);
    }
    return range_contains(offset, size, reset_byte, 1) &&
           (data[reset_byte - offset] & PCI_EXP_DEVCTL_BCR_FLR >> 8);
}
