/* What reads and writes of the function's regions do: BAR0, the MSI-X BAR and configuration. */
#include "pci/function.h"

#include <errno.h>
#include <linux/vfio.h>
#include <string.h>

#include "base/log.h"
#include "firmware/grudging.h"

enum {
    WINDOW_OFFSET = 0x40,
    SRIOV_OFFSET = 0x20, /* of the first kind of physical function */
    HEADER_OFFSET = WINDOW_OFFSET + offsetof(struct mana_window, header),
    DOORBELL_OFFSET = MANA_PAGE_SIZE,
    WINDOW_FAILED = 1, /* hardware's statuses are not public */
};

/* The start of BAR0. */
struct register_file {
    uint64_t version;
    uint64_t doorbell_offset;
    uint64_t doorbell_stride;
    uint64_t window_offset;
    uint64_t window_size;
    uint64_t reserved[3];
    struct mana_window window;
};
MANA_ASSERT_OFFSET(register_file, doorbell_offset, MANA_REG_DOORBELL_OFFSET);
MANA_ASSERT_OFFSET(register_file, doorbell_stride, MANA_REG_DOORBELL_STRIDE);
MANA_ASSERT_OFFSET(register_file, window_offset, MANA_REG_WINDOW_OFFSET);
MANA_ASSERT_OFFSET(register_file, window_size, MANA_REG_WINDOW_SIZE);
MANA_ASSERT_OFFSET(register_file, window, WINDOW_OFFSET);

/* The start of BAR0 on the first kind of physical function. */
struct pf_register_file {
    uint64_t version;
    uint64_t reserved[7];
    struct mana_window window;
    uint64_t reserved2[6];
    uint64_t window_offset;
    uint64_t reserved3[6];
    uint64_t doorbell_offset;
    uint64_t doorbell_stride;
    uint64_t reserved4[6];
    uint64_t sriov_offset;
};
MANA_ASSERT_OFFSET(pf_register_file, window, WINDOW_OFFSET);
MANA_ASSERT_OFFSET(pf_register_file, window_offset, SRIOV_OFFSET + MANA_PF_REG_WINDOW_OFFSET);
MANA_ASSERT_OFFSET(pf_register_file, doorbell_offset, MANA_PF_REG_DOORBELL_OFFSET);
MANA_ASSERT_OFFSET(pf_register_file, doorbell_stride, MANA_PF_REG_DOORBELL_STRIDE);
MANA_ASSERT_OFFSET(pf_register_file, sriov_offset, MANA_PF_REG_SRIOV_OFFSET);

uint64_t registers_region_size(uint32_t region)
{
    switch (region) {
    case CONFIG_REGISTER_BAR:
        return REGISTERS_BAR_SIZE;
    case CONFIG_MSIX_BAR:
        return CONFIG_MSIX_BAR_SIZE;
    case VFIO_PCI_CONFIG_REGION_INDEX:
        return CONFIG_SPACE_SIZE;
    default:
        return 0;
    }
}

static bool is_inside(uint32_t region, uint64_t offset, uint32_t size)
{
    return size && range_contains(0, registers_region_size(region), offset, size);
}

static bool answers_memory_accesses(const struct function *function)
{
    return config_space_allows(&function->config, PCI_COMMAND_MEMORY) &&
           !function->firmware.faults.vanished;
}

static void read_bar(const struct function *function, uint64_t offset, uint8_t *data, uint32_t size)
{
    const struct register_file file = {
        .version = MANA_PUT(MANA_VERSION_MAJOR, 1),
        .doorbell_offset = DOORBELL_OFFSET,
        .doorbell_stride = MANA_PAGE_SIZE,
        .window_offset = WINDOW_OFFSET,
        .window_size = sizeof(file.window),
        .window = function->window,
    };
    const struct pf_register_file pf_file = {
        .version = file.version,
        .window = function->window,
        .window_offset = WINDOW_OFFSET - SRIOV_OFFSET,
        .doorbell_offset = DOORBELL_OFFSET,
        .doorbell_stride = MANA_PAGE_SIZE,
        .sriov_offset = SRIOV_OFFSET,
    };
    bool is_pf = function->shared.profile.device_id == MANA_PCI_DEVICE_PF;
    const uint8_t *bytes = is_pf ? (const void *)&pf_file : (const void *)&file;
    size_t end = is_pf ? sizeof(pf_file) : sizeof(file);

    if (offset < end)
        memcpy(data, bytes + offset, MIN(size, end - offset));
}

int registers_read(struct function *function, uint32_t region, uint64_t offset, uint8_t *data,
                   uint32_t size)
{
    if (!is_inside(region, offset, size))
        return -EINVAL;
    if (region == VFIO_PCI_CONFIG_REGION_INDEX) {
        config_space_read(&function->config, (uint32_t)offset, data, size);
    } else if (!answers_memory_accesses(function)) {
        memset(data, 0xff, size);
    } else {
        /* The client keeps the MSI-X table, as with the kernel's VFIO. */
        memset(data, 0, size);
        if (region == CONFIG_REGISTER_BAR)
            read_bar(function, offset, data, size);
    }
    return 0;
}

/* Returns NULL, or why it cannot be done. */
static const char *establish_channel(struct function *function)
{
    if (!config_space_allows(&function->config, PCI_COMMAND_MASTER))
        return "bus mastering is off";
    switch (channel_open(&function->firmware.channel, &function->firmware, &function->window)) {
    case 0:
        return NULL;
    case -EBUSY:
        return "the hardware channel is established already";
    case -EINVAL:
        return "there is no such vector";
    case -EFAULT:
        return "a ring is not mapped for DMA from a shared file";
    default:
        return "memory is short";
    }
}

/* The device acts before the write returns, so the driver never sees it own the window. */
static void serve_window(struct function *function)
{
    uint32_t header = function->window.header;
    uint32_t type = MANA_GET(MANA_WINDOW_TYPE, header);
    const char *refusal = NULL;

    if (header & MANA_WINDOW_RESPONSE)
        refusal = "it is marked as a response";
    else if (type == MANA_WINDOW_ESTABLISH)
        refusal = establish_channel(function);
    else if (type == MANA_WINDOW_DESTROY)
        firmware_reset(&function->firmware);
    else if (type != MANA_WINDOW_REPORT_TIMEOUT)
        refusal = "there is no such type";
    if (refusal)
        log_warning("refused a shared-memory request of type %u: %s", type, refusal);
    function->window.header = MANA_PUT(MANA_WINDOW_TYPE, type) | MANA_WINDOW_RESPONSE |
                              MANA_PUT(MANA_WINDOW_STATUS, refusal ? WINDOW_FAILED : 0);
}

static void ring_doorbell(struct function *function, uint32_t page, uint32_t offset, uint64_t value)
{
    /* The drivers' own pages are rung for every command and interrupt, at times of their own. */
    if (!firmware_owns_page(&function->firmware, page))
        trace_doorbell(function->firmware.trace, offset, value);
    if (!function->shared.profile.grudging || grudging_doorbell(&function->firmware, offset, value))
        doorbell_write(&function->shared.queues, page, offset, value);
}

static void write_bar(struct function *function, uint64_t offset, const uint8_t *data,
                      uint32_t size)
{
    uint64_t value;

    if (offset >= DOORBELL_OFFSET && size == sizeof(value)) {
        memcpy(&value, data, sizeof(value));
        ring_doorbell(function, (uint32_t)((offset - DOORBELL_OFFSET) / MANA_PAGE_SIZE),
                      offset % MANA_PAGE_SIZE, value);
    } else if (range_contains(WINDOW_OFFSET, sizeof(function->window), offset, size)) {
        memcpy((uint8_t *)&function->window + (offset - WINDOW_OFFSET), data, size);
        if (range_contains(offset, size, HEADER_OFFSET, sizeof(function->window.header)))
            serve_window(function);
    }
}

/* Hardware only pauses without bus mastering. This model forgets its queues instead. */
static void write_config(struct function *function, uint32_t offset, const uint8_t *data,
                         uint32_t size)
{
    bool was_master = config_space_allows(&function->config, PCI_COMMAND_MASTER);

    if (config_space_write(&function->config, offset, data, size))
        function_reset(function);
    else if (was_master && !config_space_allows(&function->config, PCI_COMMAND_MASTER))
        firmware_reset(&function->firmware);
}

int registers_write(struct function *function, uint32_t region, uint64_t offset,
                    const uint8_t *data, uint32_t size)
{
    if (!is_inside(region, offset, size))
        return -EINVAL;
    if (region == VFIO_PCI_CONFIG_REGION_INDEX)
        write_config(function, (uint32_t)offset, data, size);
    else if (region == CONFIG_REGISTER_BAR && answers_memory_accesses(function))
        write_bar(function, offset, data, size);
    return 0;
}
