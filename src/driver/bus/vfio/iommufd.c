/* VFIO's device node with iommufd, behind an IOMMU or in no-IOMMU mode. */
#include "base/vfio/iommufd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bus/vfio/kernel.h"

static int learn_ranges(struct kernel_bus *kernel)
{
    struct iommufd_list_ranges list = {.size = sizeof(list), .ioas = kernel->space.ioas};
    uint64_t(*ranges)[2] = NULL;
    int error = 0;

    /* With no room, it says how much it needs. */
    if (!ioctl(kernel->space.fd, IOMMUFD_LIST_RANGES, &list) || errno == EMSGSIZE)
        ranges = calloc(list.count + 1, sizeof(*ranges));
    list.ranges = (uintptr_t)ranges;
    if (!ranges || ioctl(kernel->space.fd, IOMMUFD_LIST_RANGES, &list))
        error = bus_fail_errno("cannot read the IOMMU's limits");
    for (uint32_t i = 0; ranges && i < list.count && !error; i++)
        error = kernel_offer_iova(kernel, ranges[i][0], ranges[i][1], list.alignment);
    free(ranges);
    return error;
}

static int open_iommufd(struct kernel_bus *kernel)
{
    struct iommufd_allocate_space space = {.size = sizeof(space)};
    char path[PATH_MAX];

    kernel->space.iommufd = true;
    kernel->space.fd = kernel_open_node(kernel, "/dev/iommu", "iommufd");
    if (kernel->space.fd < 0)
        return kernel->space.fd;
    snprintf(path, sizeof(path), "/dev/vfio/devices/%s", kernel->function.node);
    kernel->device = kernel_open_node(kernel, path, "vfio-pci");
    if (kernel->device < 0)
        return kernel->device;

    struct iommufd_bind_device bind = {.size = sizeof(bind), .iommufd = kernel->space.fd};

    if (ioctl(kernel->device, IOMMUFD_BIND_DEVICE, &bind)) {
        if (errno == EINVAL)
            errno = EBUSY; /* the request is sound, so someone else has the node bound */
        return kernel_explain_claim(kernel);
    }
    if (ioctl(kernel->space.fd, IOMMUFD_ALLOCATE_SPACE, &space))
        return bus_fail_errno("cannot make an address space for %s", kernel->function.address);
    kernel->space.ioas = space.ioas;

    struct iommufd_attach_device attach = {.size = sizeof(attach), .ioas = space.ioas};

    if (ioctl(kernel->device, IOMMUFD_ATTACH_DEVICE, &attach))
        return kernel_explain_claim(kernel);
    return learn_ranges(kernel);
}

static int unmap(struct kernel_bus *kernel, uint64_t iova, uint64_t length, uint64_t *removed)
{
    struct iommufd_unmap range = {sizeof(range), kernel->space.ioas, iova, length};

    *removed = 0;
    if (ioctl(kernel->space.fd, IOMMUFD_UNMAP, &range))
        return errno == ENOENT ? 0 : -errno;
    *removed = range.length;
    return 0;
}

/* `runs` has room for one in each page. Returns how many there are, or a negative errno. */
static ssize_t find_runs(struct kernel_bus *kernel, const struct mapping *mapping,
                         struct page_run *runs)
{
    const struct bus_mapping *seen = &mapping->seen;
    ssize_t count = 0;

    for (uint64_t done = 0; done < seen->map_length; count++) {
        struct iommufd_find_physical find = {
            .size = sizeof(find),
            .ioas = kernel->space.ioas,
            .iova = seen->map_iova + done,
            .length = seen->map_length - done,
        };

        if (ioctl(kernel->space.fd, IOMMUFD_FIND_PHYSICAL, &find))
            return bus_fail_errno("cannot find the pages pinned at %#" PRIx64, find.iova);
        runs[count] = (struct page_run){find.physical, find.length};
        done += find.length;
    }
    return count;
}

static int find_pages(struct kernel_bus *kernel, struct mapping *mapping)
{
    const struct bus_mapping *seen = &mapping->seen;
    struct page_run *runs =
        calloc(seen->map_length / (uint64_t)sysconf(_SC_PAGESIZE), sizeof(*runs));

    if (!runs)
        return bus_fail_errno("cannot list the pages of %" PRIu64 " bytes", seen->length);
    ssize_t count = find_runs(kernel, mapping, runs);
    int error = (int)MIN(count, 0);

    if (count > 0) {
        uint64_t before = mapping->iova - seen->map_iova;

        runs[0].address += before;
        runs[0].length -= before;
        runs[count - 1].length -= seen->map_length - before - seen->length;
        error = mapping_scatter(mapping, runs, (size_t)count);
    }
    free(runs);
    return error;
}

const struct iommu_interface iommu_iommufd = {"iommufd", open_iommufd, unmap, NULL};
const struct iommu_interface iommu_none = {"no-iommu", open_iommufd, unmap, find_pages};
