/* A verbs program that disturbs its own DMA mappings, and checks that it can carry on. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/vfio/iommufd.h"

enum {
    PAGE = 4096,
    MOST_REGIONS = 1000,
};

static bool maps_twice;

/* The latest map request. */
static struct {
    int fd;
    unsigned long request;
    uint32_t ioas;
    uint64_t iova;
} latest;

/* The provider's calls come here in place of the C library. */
int ioctl(int fd, unsigned long request, ...)
{
    bool maps = request == IOMMUFD_MAP || request == VFIO_IOMMU_MAP_DMA;
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);

    va_end(arguments);
    if (request == IOMMUFD_MAP) {
        latest.ioas = ((struct iommufd_map *)argument)->ioas;
        latest.iova = ((struct iommufd_map *)argument)->iova;
    } else if (maps) {
        latest.iova = ((struct vfio_iommu_type1_dma_map *)argument)->iova;
    }
    if (maps) {
        latest.fd = fd;
        latest.request = request;
    }
    if (maps && maps_twice && syscall(SYS_ioctl, fd, request, argument))
        err(1, "mapping");
    return (int)syscall(SYS_ioctl, fd, request, argument);
}

static struct ibv_mr *register_page(struct ibv_pd *pd)
{
    static _Alignas(PAGE) char page[PAGE];

    return ibv_reg_mr(pd, page, sizeof(page), IBV_ACCESS_LOCAL_WRITE);
}

static void take(struct ibv_pd *pd)
{
    maps_twice = true;
    if (register_page(pd) || errno != EEXIST)
        err(1, "registering at a bus address that is taken");
}

static void remove_mapping(struct ibv_pd *pd)
{
    struct ibv_mr *mr = register_page(pd);
    struct iommufd_unmap new = {sizeof(new), latest.ioas, latest.iova, PAGE};
    struct vfio_iommu_type1_dma_unmap old = {
        .argsz = sizeof(old), .iova = latest.iova, .size = PAGE};

    if (!mr)
        err(1, "ibv_reg_mr");
    if (latest.request == IOMMUFD_MAP ? ioctl(latest.fd, IOMMUFD_UNMAP, &new)
                                      : ioctl(latest.fd, VFIO_IOMMU_UNMAP_DMA, &old))
        err(1, "unmapping");
    ibv_dereg_mr(mr);
}

static void exhaust(struct ibv_pd *pd)
{
    struct ibv_mr *last = NULL, *mr;

    for (int count = 0; (mr = register_page(pd)); last = mr)
        if (++count == MOST_REGIONS)
            errx(1, "the mappings did not run out");
    if (errno != ENOSPC || !last || ibv_dereg_mr(last))
        err(1, "running out of mappings");
}

int main(int argc, char **argv)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
    struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
    const char *what = argc == 2 ? argv[1] : "";

    if (!pd)
        err(1, "opening the device");
    if (!strcmp(what, "take"))
        take(pd);
    else if (!strcmp(what, "remove"))
        remove_mapping(pd);
    else if (!strcmp(what, "exhaust"))
        exhaust(pd);
    else
        errx(2, "usage: meddle take|remove|exhaust");
    maps_twice = false;
    if (!register_page(pd))
        err(1, "the next registration");
    return 0;
}
