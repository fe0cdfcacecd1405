/* The kernel VFIO back end: registers on the loop, and everything slow on the worker. */
#include "bus/vfio/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int on_release_request(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
                              void *arg)
{
    struct bus *bus = arg;
    eventfd_t count;

    /* The kernel asks again every few seconds, so a request during opening is not lost. */
    eventfd_read(fd, &count);
    if (bus->announced && bus->events.release_requested)
        bus->events.release_requested(bus->arg);
    return 0;
}

static int do_open(struct bus_call *call)
{
    struct kernel_bus *kernel = kernel_bus_of(call->bus);
    int error = kernel->iommu->open(kernel);

    return error ? error : kernel_device_start(kernel);
}

static int open_bus(struct bus_call *call, const struct bus_config *config)
{
    struct bus *bus = call->bus;
    struct kernel_bus *kernel = kernel_bus_of(bus);

    kernel->space.fd = kernel->group = kernel->device = -1;
    kernel->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (kernel->request_fd < 0)
        return bus_fail_errno("cannot make an eventfd");
    int error = sd_event_add_io(bus->loop, &kernel->request_source, kernel->request_fd, EPOLLIN,
                                on_release_request, bus);

    if (error < 0)
        return bus_fail(error, "cannot watch an eventfd: %s", strerror(-error));
    bus->info.client_maps = true;
    error = kernel_choose(kernel, config);
    if (!error)
        error = worker_start(&kernel->worker, bus->loop);
    if (!error)
        worker_submit(&kernel->worker, call, do_open);
    return error;
}

static int do_shutdown(struct bus_call *call)
{
    struct kernel_bus *kernel = kernel_bus_of(call->bus);
    int fds[] = {kernel->device, kernel->group, kernel->space.fd};
    uint64_t removed;

    kernel_device_stop(kernel);
    /* Clients may keep the address space open, and with it every page pinned. */
    if (kernel->space.fd >= 0)
        kernel->iommu->unmap(kernel, 0, 1ULL << RANGES_ORDER, &removed);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return 0;
}

static void deliver_shutdown(struct bus_call *call)
{
    bus_report_closed(call->bus);
}

static void close_bus(struct bus *bus)
{
    struct kernel_bus *kernel = kernel_bus_of(bus);

    sd_event_source_set_enabled(kernel->request_source, SD_EVENT_OFF);
    worker_cancel(&kernel->worker);
    kernel->shutdown = (struct bus_call){.bus = bus, .deliver = deliver_shutdown};
    worker_submit(&kernel->worker, &kernel->shutdown, do_shutdown);
}

static void destroy_bus(struct bus *bus)
{
    struct kernel_bus *kernel = kernel_bus_of(bus);

    worker_stop(&kernel->worker);
    sd_event_source_disable_unref(kernel->request_source);
    if (kernel->request_fd >= 0)
        close(kernel->request_fd);
}

static int read_register(struct bus_call *call, uint64_t offset, unsigned width)
{
    const void *at = kernel_bus_of(call->bus)->bar + offset;

    if (width == sizeof(uint64_t))
        call->value = *(const volatile uint64_t *)at;
    else if (width == sizeof(uint32_t))
        call->value = *(const volatile uint32_t *)at;
    else
        call->value = *(const volatile uint16_t *)at;
    bus_call_end(call, 0);
    return 0;
}

static int write_register(struct bus *bus, uint64_t offset, unsigned width, uint64_t value)
{
    void *at = kernel_bus_of(bus)->bar + offset;

    vfio_barrier_to_device();
    if (width == sizeof(uint64_t))
        *(volatile uint64_t *)at = value;
    else
        *(volatile uint32_t *)at = (uint32_t)value;
    return 0;
}

static int do_reset(struct bus_call *call)
{
    return kernel_device_reset(kernel_bus_of(call->bus));
}

static int reset(struct bus_call *call)
{
    worker_submit(&kernel_bus_of(call->bus)->worker, call, do_reset);
    return 0;
}

static int attach(struct bus_context *context, const struct bus_client *client)
{
    struct kernel_bus *kernel = kernel_bus_of(context->bus);
    struct bus_grant *grant = &context->grant;
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);

    if (client->doorbell_offset % page_size ||
        !range_contains(0, kernel->bus.info.bar_size, client->doorbell_offset, page_size))
        return bus_fail(-ERANGE, "doorbell page %u, at %#" PRIx64 ", is not a page of BAR0",
                        client->doorbell_page, client->doorbell_offset);
    grant->access = kernel->space.iommufd ? BUS_ACCESS_IOMMUFD : BUS_ACCESS_TYPE1;
    grant->doorbell_fd = kernel->device;
    grant->doorbell_offset = kernel->bar_offset + client->doorbell_offset;
    grant->doorbell_size = page_size;
    grant->iommu_fd = kernel->space.fd;
    grant->ioas = kernel->space.ioas;
    bus_call_end(&context->call, 0);
    return 0;
}

static int detach(struct bus_context *context)
{
    bus_call_end(&context->call, 0);
    return 0;
}

static int do_map(struct bus_call *call)
{
    struct kernel_bus *kernel = kernel_bus_of(call->bus);
    struct mapping *mapping = container_of(call, struct mapping, call);
    const struct bus_mapping *seen = &mapping->seen;

    /* A queue is our memory too. A registered range is the client's, which has mapped it. */
    if (seen->host) {
        struct vfio_range range = {seen->map_address, seen->map_length, seen->map_iova, true};
        char reason[PCI_REASON_SIZE];
        int error = vfio_space_map(&kernel->space, &range, reason, sizeof(reason));

        if (error)
            return bus_fail(error, "%s", reason);
    }
    return kernel->iommu->find_pages ? kernel->iommu->find_pages(kernel, mapping) : 0;
}

static int map(struct mapping *mapping)
{
    struct kernel_bus *kernel = kernel_bus_of(mapping->call.bus);

    if (mapping->seen.host || kernel->iommu->find_pages)
        worker_submit(&kernel->worker, &mapping->call, do_map);
    else
        bus_call_end(&mapping->call, 0);
    return 0;
}

static int do_unmap(struct bus_call *call)
{
    struct kernel_bus *kernel = kernel_bus_of(call->bus);
    const struct mapping *mapping = container_of(call, struct mapping, call);
    uint64_t removed;
    int error =
        kernel->iommu->unmap(kernel, mapping->reserved_start, mapping->reserved_length, &removed);

    if (error)
        return bus_fail(error, "cannot unmap bus address %#" PRIx64 ": %s", mapping->seen.map_iova,
                        strerror(-error));
    /* A client that never said it had mapped the range may or may not have done. */
    if (mapping->mapped && removed < mapping->seen.map_length)
        return bus_fail(-EIO,
                        "unmapping bus address %#" PRIx64 " removed %" PRIu64 " of %" PRIu64
                        " bytes: a program has changed the function's mappings behind rnicd",
                        mapping->seen.map_iova, removed, mapping->seen.map_length);
    return 0;
}

static int unmap(struct mapping *mapping)
{
    worker_submit(&kernel_bus_of(mapping->call.bus)->worker, &mapping->call, do_unmap);
    return 0;
}

const struct bus_backend bus_vfio_backend = {
    .size = sizeof(struct kernel_bus),
    .open = open_bus,
    .close = close_bus,
    .destroy = destroy_bus,
    .read = read_register,
    .write = write_register,
    .set_interrupt = kernel_device_set_interrupt,
    .reset = reset,
    .attach = attach,
    .detach = detach,
    .map = map,
    .unmap = unmap,
};
