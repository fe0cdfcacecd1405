/* The PCI side of a VFIO device: BAR0, the command register, interrupts and reset. */
#include <errno.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bus/vfio/kernel.h"

static int map_bar(struct kernel_bus *kernel)
{
    struct vfio_region_info bar = {.argsz = sizeof(bar), .index = VFIO_PCI_BAR0_REGION_INDEX};
    struct vfio_region_info config = {.argsz = sizeof(bar), .index = VFIO_PCI_CONFIG_REGION_INDEX};

    if (ioctl(kernel->device, VFIO_DEVICE_GET_REGION_INFO, &bar) ||
        ioctl(kernel->device, VFIO_DEVICE_GET_REGION_INFO, &config))
        return bus_fail_errno("cannot describe the regions of %s", kernel->function.address);
    kernel->bar_offset = bar.offset;
    kernel->config_offset = config.offset;

    void *mapped =
        mmap(NULL, bar.size, PROT_READ | PROT_WRITE, MAP_SHARED, kernel->device, (off_t)bar.offset);

    if (mapped == MAP_FAILED)
        return bus_fail_errno("cannot map BAR0 of %s", kernel->function.address);
    kernel->bar = mapped;
    kernel->bus.info.bar_size = bar.size;
    return 0;
}

static int change_command(struct kernel_bus *kernel, uint16_t set, uint16_t clear)
{
    off_t at = (off_t)kernel->config_offset + PCI_COMMAND;
    uint16_t command;

    if (pread(kernel->device, &command, sizeof(command), at) == sizeof(command)) {
        command = (command | set) & ~clear;
        if (pwrite(kernel->device, &command, sizeof(command), at) == sizeof(command))
            return 0;
    }
    return bus_fail_errno("cannot set the command register of %s", kernel->function.address);
}

/* Gives `count` interrupts the same eventfd. Returns what the kernel does, or a negative errno. */
static int connect_interrupts(struct kernel_bus *kernel, uint32_t index, uint32_t start,
                              uint32_t count, int eventfd)
{
    size_t size = sizeof(struct vfio_irq_set) + count * sizeof(eventfd);
    struct vfio_irq_set *set = malloc(size);
    int result = -1;

    if (set) {
        *set = (struct vfio_irq_set){(uint32_t)size,
                                     VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER, index,
                                     start, count};
        for (uint32_t i = 0; i < count; i++)
            memcpy(set->data + i * sizeof(eventfd), &eventfd, sizeof(eventfd));
        result = ioctl(kernel->device, VFIO_DEVICE_SET_IRQS, set);
    }
    if (result < 0)
        result = bus_fail_errno("cannot connect an interrupt of %s", kernel->function.address);
    free(set);
    return result;
}

/* Older kernels cannot add vectors later, so all are asked for now. */
static int enable_msix(struct kernel_bus *kernel)
{
    struct vfio_irq_info info = {.argsz = sizeof(info), .index = VFIO_PCI_MSIX_IRQ_INDEX};

    if (ioctl(kernel->device, VFIO_DEVICE_GET_IRQ_INFO, &info) || !info.count)
        return bus_fail(-EOPNOTSUPP, "%s offers no MSI-X; boot without pci=nomsi",
                        kernel->function.address);
    int granted = connect_interrupts(kernel, info.index, 0, info.count, -1);

    /* A positive result is how many vectors the system could spare. */
    while (granted > 0 && (uint32_t)granted < info.count) {
        info.count = (uint32_t)granted;
        granted = connect_interrupts(kernel, info.index, 0, info.count, -1);
    }
    kernel->bus.info.vectors = info.count;
    return MIN(granted, 0);
}

/* The kernel has reset the function on opening it, if it can be reset. */
int kernel_device_start(struct kernel_bus *kernel)
{
    struct vfio_device_info info = {.argsz = sizeof(info)};

    if (ioctl(kernel->device, VFIO_DEVICE_GET_INFO, &info))
        return bus_fail_errno("cannot describe %s", kernel->function.address);
    kernel->can_reset = info.flags & VFIO_DEVICE_FLAGS_RESET;

    int error = map_bar(kernel);

    if (!error)
        error = change_command(kernel, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER, 0);
    if (!error)
        error = enable_msix(kernel);
    if (!error)
        error = connect_interrupts(kernel, VFIO_PCI_REQ_IRQ_INDEX, 0, 1, kernel->request_fd);
    return error;
}

int kernel_device_set_interrupt(struct bus *bus, uint32_t vector, int eventfd)
{
    return connect_interrupts(kernel_bus_of(bus), VFIO_PCI_MSIX_IRQ_INDEX, vector, 1, eventfd);
}

/* The kernel saves and restores configuration space and the MSI-X table around it. */
int kernel_device_reset(struct kernel_bus *kernel)
{
    if (!kernel->can_reset)
        return bus_fail(-EOPNOTSUPP, "%s has no reset that the kernel can use",
                        kernel->function.address);
    if (ioctl(kernel->device, VFIO_DEVICE_RESET))
        return bus_fail_errno("cannot reset %s", kernel->function.address);
    return 0;
}

void kernel_device_stop(struct kernel_bus *kernel)
{
    if (!kernel->bar)
        return;
    /* Memory decoding stays on, or a client's next doorbell would raise SIGBUS. */
    change_command(kernel, 0, PCI_COMMAND_MASTER);
    kernel_device_reset(kernel);
    munmap(kernel->bar, kernel->bus.info.bar_size);
    kernel->bar = NULL;
}
