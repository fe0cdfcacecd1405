/* The two map requests, and what each of their refusals means. */
#include "base/vfio/space.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/vfio/iommufd.h"

static int map_iommufd(const struct vfio_space *space, const struct vfio_range *range)
{
    struct iommufd_map map = {
        .size = sizeof(map),
        .flags =
            IOMMUFD_MAP_FIXED | IOMMUFD_MAP_READABLE | (range->writable ? IOMMUFD_MAP_WRITABLE : 0),
        .ioas = space->ioas,
        .address = range->address,
        .length = range->length,
        .iova = range->iova,
    };

    return ioctl(space->fd, IOMMUFD_MAP, &map) ? -errno : 0;
}

static int map_type1(const struct vfio_space *space, const struct vfio_range *range)
{
    struct vfio_iommu_type1_dma_map map = {
        .argsz = sizeof(map),
        .flags = VFIO_DMA_MAP_FLAG_READ | (range->writable ? VFIO_DMA_MAP_FLAG_WRITE : 0),
        .vaddr = range->address,
        .iova = range->iova,
        .size = range->length,
    };

    return ioctl(space->fd, VFIO_IOMMU_MAP_DMA, &map) ? -errno : 0;
}

static void explain_no_memory(const struct vfio_space *space, uint64_t length, char *reason,
                              size_t size)
{
    struct rlimit limit;
    char sharers[64] = "all that it has pinned";

    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY) {
        snprintf(reason, size, "cannot pin %" PRIu64 " KiB: the system is short of memory",
                 length / 1024);
        return;
    }
    if (space->iommufd)
        snprintf(sharers, sizeof(sharers), "all that user %u's processes have pinned", getuid());
    snprintf(reason, size,
             "cannot pin %" PRIu64 " KiB more: the locked-memory limit of %s (process %d) is "
             "%" PRIu64 " KiB, for %s; raise it with `ulimit -l`, or LimitMEMLOCK= for a service",
             length / 1024, program_invocation_short_name, getpid(),
             (uint64_t)limit.rlim_cur / 1024, sharers);
}

int vfio_space_map(const struct vfio_space *space, const struct vfio_range *range, char *reason,
                   size_t reason_size)
{
    int error = space->iommufd ? map_iommufd(space, range) : map_type1(space, range);

    switch (error) {
    case 0:
        break;
    case -ENOMEM:
        explain_no_memory(space, range->length, reason, reason_size);
        break;
    case -ENOSPC:
        snprintf(reason, reason_size,
                 "the function has as many mappings as type1 allows; deregister some memory, raise "
                 "vfio_iommu_type1's dma_entry_limit and add the link again, or use iommufd");
        break;
    case -EEXIST:
        snprintf(reason, reason_size,
                 "bus address %#" PRIx64 " is taken by a mapping that rnicd did not reserve; end "
                 "the program that made it, then delete the link and add it again",
                 range->iova);
        break;
    case -EFAULT:
        snprintf(reason, reason_size,
                 "cannot pin %" PRIu64 " bytes at %#" PRIx64 ": they must all be mapped%s",
                 range->length, range->address,
                 range->writable ? " and writable, and not be a shared mapping of a file on disk"
                                 : "");
        break;
    default:
        snprintf(reason, reason_size, "cannot map %" PRIu64 " bytes at %#" PRIx64 " for DMA: %s",
                 range->length, range->address, strerror(-error));
    }
    return error;
}
