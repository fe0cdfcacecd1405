/* Checks what kernel VFIO needs before it can give us a function, and names each cure. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "bus/vfio/kernel.h"

/* A null bus address must fault, also with an offset added. */
#define FIRST_IOVA (1ULL << 20)

static int check_binding(const struct pci_function *function, enum bus_iommu wanted)
{
    bool has_iommu = *function->group && !function->no_iommu;
    char reason[PCI_REASON_SIZE];
    int error = wanted == BUS_IOMMU_NONE ? 0 : pci_check_iommu(function, reason);

    if (error)
        return bus_fail(error, "%s", reason);
    if (wanted == BUS_IOMMU_NONE && has_iommu)
        return bus_fail(-EINVAL, "%s is behind an IOMMU, in group %s; leave out `iommu none`",
                        function->address, function->group);
    if (strcmp(function->driver, "vfio-pci") != 0)
        return bus_fail(-ENODEV, "%s is bound to %s, not vfio-pci; run `rnicctl pci bind %s%s`",
                        function->address, *function->driver ? function->driver : "no driver",
                        function->address, has_iommu ? "" : " --no-iommu");
    error = pci_check_group(function, reason);
    return error ? bus_fail(error, "%s", reason) : 0;
}

int kernel_choose(struct kernel_bus *kernel, const struct bus_config *config)
{
    struct pci_function *function = &kernel->function;
    struct bus_info *info = &kernel->bus.info;
    enum bus_iommu wanted = config->iommu;
    char reason[PCI_REASON_SIZE];
    int error = pci_find(config->pci_address, function, reason);

    if (error)
        return bus_fail(error, "%s", reason);
    info->address = function->address;
    info->vendor_id = function->vendor;
    info->device_id = function->device;
    info->revision = function->revision;
    error = bus_check_identity(info);
    if (!error)
        error = check_binding(function, wanted);
    if (error)
        return error;

    if (wanted == BUS_IOMMU_NONE && !*function->node)
        return bus_fail(-EOPNOTSUPP,
                        "this kernel's no-IOMMU mode cannot pin memory; " PCI_NO_IOMMU_CURE);
    if (wanted == BUS_IOMMU_IOMMUFD && !*function->node)
        return bus_fail(-EOPNOTSUPP,
                        "%s has no device node for iommufd; use `iommu type1`, or a kernel built "
                        "with CONFIG_IOMMUFD and CONFIG_VFIO_DEVICE_CDEV",
                        function->address);
    if (wanted == BUS_IOMMU_NONE)
        kernel->iommu = &iommu_none;
    else
        kernel->iommu =
            wanted != BUS_IOMMU_TYPE1 && *function->node ? &iommu_iommufd : &iommu_type1;
    info->name = kernel->iommu->name;
    return 0;
}

static int explain_busy(const struct kernel_bus *kernel)
{
    return bus_fail(-EBUSY,
                    "%s is in use by another link or process, or by a program left over from an "
                    "earlier rnicd; end it (`fuser -v /dev/vfio/* /dev/vfio/devices/*` finds it)",
                    kernel->function.address);
}

int kernel_open_node(const struct kernel_bus *kernel, const char *path, const char *module)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd >= 0)
        return fd;
    if (errno == EBUSY)
        return explain_busy(kernel);
    int error = bus_fail_errno("cannot open %s", path);

    if (error == -EPERM && kernel->function.no_iommu)
        return bus_fail(error, "%s; no-IOMMU mode needs rnicd to have CAP_SYS_RAWIO", bus_reason());
    if (error == -EACCES || error == -EPERM)
        return bus_fail(error,
                        "%s; give user %u access to it, as rnic's udev rules do for the "
                        "service's user",
                        bus_reason(), geteuid());
    return bus_fail(error, "%s; run `modprobe %s`, or in a container pass the node in",
                    bus_reason(), module);
}

int kernel_explain_claim(const struct kernel_bus *kernel)
{
    if (errno == EBUSY)
        return explain_busy(kernel);
    int error = bus_fail_errno("VFIO will not hand over %s", kernel->function.address);

    if (error == -EPERM)
        return bus_fail(error,
                        "%s; the IOMMU probably does not remap interrupts: turn that on, or "
                        "set allow_unsafe_interrupts=1 for the module %s",
                        bus_reason(), kernel->space.iommufd ? "iommufd" : "vfio_iommu_type1");
    return bus_fail(error, "%s; the kernel's log may say why", bus_reason());
}

int kernel_offer_iova(struct kernel_bus *kernel, uint64_t first, uint64_t last, uint64_t page_size)
{
    long host_page = sysconf(_SC_PAGESIZE);

    if (page_size > (uint64_t)host_page)
        return bus_fail(-EOPNOTSUPP,
                        "the IOMMU's smallest page is %" PRIu64 " bytes and the processor's %ld; "
                        "use a kernel with pages that large",
                        page_size, host_page);
    if (ranges_add(&kernel->bus.iova, MAX(first, FIRST_IOVA), last))
        return bus_fail(-ENOMEM, "no memory for the bus");
    return 0;
}
