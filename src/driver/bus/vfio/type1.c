/* VFIO's container and group interface, with the type1 IOMMU. */
#include <errno.h>
#include <linux/vfio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "bus/vfio/kernel.h"

/* Capabilities are packed with no regard for alignment, so each is copied out. */
static int offer_ranges(struct kernel_bus *kernel, const struct vfio_iommu_type1_info *info)
{
    struct vfio_iommu_type1_info_cap_iova_range list;
    uint64_t page_size = info->iova_pgsizes & -info->iova_pgsizes;
    int error = 0;

    for (uint32_t at = info->cap_offset; at; at = list.header.next) {
        const char *capability = (const char *)info + at;

        memcpy(&list.header, capability, sizeof(list.header));
        if (list.header.id != VFIO_IOMMU_TYPE1_INFO_CAP_IOVA_RANGE)
            continue;
        memcpy(&list, capability, sizeof(list));
        for (uint32_t i = 0; i < list.nr_iovas && !error; i++) {
            struct vfio_iova_range range;

            memcpy(&range, capability + sizeof(list) + i * sizeof(range), sizeof(range));
            error = kernel_offer_iova(kernel, range.start, range.end, page_size);
        }
        return error;
    }
    return bus_fail(-EOPNOTSUPP, "the kernel does not say which bus addresses are usable; use "
                                 "Linux 5.4 or later");
}

static int learn_ranges(struct kernel_bus *kernel)
{
    struct vfio_iommu_type1_info size = {.argsz = sizeof(size)};
    struct vfio_iommu_type1_info *info = NULL;
    int error;

    if (!ioctl(kernel->space.fd, VFIO_IOMMU_GET_INFO, &size))
        info = calloc(1, size.argsz);
    if (info)
        info->argsz = size.argsz;
    if (!info || ioctl(kernel->space.fd, VFIO_IOMMU_GET_INFO, info))
        error = bus_fail_errno("cannot read the IOMMU's limits");
    else
        error = offer_ranges(kernel, info);
    free(info);
    return error;
}

static int open_type1(struct kernel_bus *kernel)
{
    char path[PATH_MAX];

    kernel->space.fd = kernel_open_node(kernel, "/dev/vfio/vfio", "vfio");
    if (kernel->space.fd < 0)
        return kernel->space.fd;
    if (ioctl(kernel->space.fd, VFIO_CHECK_EXTENSION, VFIO_TYPE1v2_IOMMU) <= 0)
        return bus_fail(-EOPNOTSUPP, "VFIO has no type1 IOMMU; run `modprobe vfio_iommu_type1`");
    snprintf(path, sizeof(path), "/dev/vfio/%s", kernel->function.group);
    kernel->group = kernel_open_node(kernel, path, "vfio-pci");
    if (kernel->group < 0)
        return kernel->group;
    if (ioctl(kernel->group, VFIO_GROUP_SET_CONTAINER, &kernel->space.fd) ||
        ioctl(kernel->space.fd, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU))
        return kernel_explain_claim(kernel);
    kernel->device = ioctl(kernel->group, VFIO_GROUP_GET_DEVICE_FD, kernel->function.address);
    return kernel->device < 0 ? kernel_explain_claim(kernel) : learn_ranges(kernel);
}

static int unmap(struct kernel_bus *kernel, uint64_t iova, uint64_t length, uint64_t *removed)
{
    struct vfio_iommu_type1_dma_unmap range = {
        .argsz = sizeof(range), .iova = iova, .size = length};

    if (ioctl(kernel->space.fd, VFIO_IOMMU_UNMAP_DMA, &range))
        return -errno;
    *removed = range.size;
    return 0;
}

const struct iommu_interface iommu_type1 = {.name = "type1", .open = open_type1, .unmap = unmap};
