/* The state of a bus that is reached through kernel VFIO, shared by the files of that back end. */
#pragma once

#include "base/vfio/pci.h"
#include "base/vfio/space.h"
#include "bus/vfio/worker.h"

struct kernel_bus;

/* What differs between type1, iommufd and no-IOMMU mode. All of it runs on the worker. */
struct iommu_interface {
    const char *name;
    /* Sets `space` and `device`, and offers the usable bus addresses. */
    int (*open)(struct kernel_bus *kernel);
    /* Unmaps whatever lies in the range, and gives the count of bytes that went. */
    int (*unmap)(struct kernel_bus *kernel, uint64_t iova, uint64_t length, uint64_t *removed);
    /* Where the function does not use IOVA: lists the physical pages of a pinned range. */
    int (*find_pages)(struct kernel_bus *kernel, struct mapping *mapping);
};

extern const struct iommu_interface iommu_type1, iommu_iommufd, iommu_none;

struct kernel_bus {
    struct bus bus;
    struct pci_function function;
    const struct iommu_interface *iommu;
    struct worker worker;
    struct bus_call shutdown;

    /* A descriptor that is not open is -1. */
    struct vfio_space space;
    int group;
    int device;
    int request_fd; /* the kernel asks for the function back here */
    sd_event_source *request_source;

    bool can_reset;
    char *bar;
    uint64_t bar_offset, config_offset; /* in `device` */
};

static inline struct kernel_bus *kernel_bus_of(struct bus *bus)
{
    return container_of(bus, struct kernel_bus, bus);
}

/* setup.c: finds the function and the interface that suits it, or says what stands in the way. */
int kernel_choose(struct kernel_bus *kernel, const struct bus_config *config);

/* Opens a node under /dev. Returns its descriptor or a negative errno. */
int kernel_open_node(const struct kernel_bus *kernel, const char *path, const char *module);

/* Words the failure, in errno, of the step that takes the function for this process. */
int kernel_explain_claim(const struct kernel_bus *kernel);

/* Offers a range that the IOMMU allows, given its smallest page. */
int kernel_offer_iova(struct kernel_bus *kernel, uint64_t first, uint64_t last, uint64_t page_size);

/* device.c: BAR0, bus mastering and interrupts, once the device is open. */
int kernel_device_start(struct kernel_bus *kernel);
int kernel_device_reset(struct kernel_bus *kernel);
int kernel_device_set_interrupt(struct bus *bus, uint32_t vector, int eventfd);

/* Ends all DMA, which closing would not do while a client still has its doorbell page. */
void kernel_device_stop(struct kernel_bus *kernel);
