/* Checks the calls that act on the function itself: registers, interrupts, reset and control. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "bus/backend.h"
#include "mana/registers.h"

int bus_check_identity(const struct bus_info *info)
{
    if (mana_is_function(info->vendor_id, info->device_id))
        return 0;
    return bus_fail(-ENXIO,
                    "%s is %04x:%04x, not " MANA_PCI_KINDS "; "
                    "`rnicctl pci list` shows those",
                    *info->address ? info->address : "the adapter", info->vendor_id,
                    info->device_id);
}

static int check_register(const struct bus *bus, uint64_t offset, unsigned width)
{
    int error = bus_check_running(bus);

    if (error)
        return error;
    if (width != 2 && width != 4 && width != 8)
        return bus_fail(-EINVAL, "a register is 2, 4 or 8 bytes wide, not %u", width);
    if (offset % width || !range_contains(0, bus->info.bar_size, offset, width))
        return bus_fail(-ERANGE,
                        "BAR0 has %#" PRIx64 " bytes, and no %u-byte register at %#" PRIx64,
                        bus->info.bar_size, width, offset);
    return 0;
}

static struct bus_call *new_call(struct bus *bus, void (*deliver)(struct bus_call *), void *arg)
{
    struct bus_call *call = malloc(sizeof(*call));

    if (call)
        *call = (struct bus_call){.bus = bus, .deliver = deliver, .arg = arg};
    else
        bus_fail_errno("cannot call the function");
    return call;
}

static int free_if_refused(struct bus_call *call, int error)
{
    if (error)
        free(call);
    return error; // NOLINT(clang-analyzer-unix.Malloc): the back end has the call
}

static void deliver_read(struct bus_call *call)
{
    if (call->read_done)
        call->read_done(call->arg, call->error, call->value);
    free(call);
}

int bus_read(struct bus *bus, uint64_t offset, unsigned width, bus_read_fn *done, void *arg)
{
    int error = check_register(bus, offset, width);

    if (error)
        return error;
    struct bus_call *call = new_call(bus, deliver_read, arg);

    if (!call)
        return -ENOMEM;
    call->read_done = done;
    return free_if_refused(call, bus->backend->read(call, offset, width));
}

static int write_register(struct bus *bus, uint64_t offset, unsigned width, uint64_t value)
{
    int error = check_register(bus, offset, width);

    return error ? error : bus->backend->write(bus, offset, width, value);
}

int bus_write32(struct bus *bus, uint64_t offset, uint32_t value)
{
    return write_register(bus, offset, sizeof(value), value);
}

int bus_write64(struct bus *bus, uint64_t offset, uint64_t value)
{
    return write_register(bus, offset, sizeof(value), value);
}

int bus_set_interrupt(struct bus *bus, uint32_t vector, int eventfd)
{
    int error = bus_check_running(bus);

    if (error)
        return error;
    if (vector >= bus->info.vectors)
        return bus_fail(-ERANGE, "the function has %u interrupt vectors, and no vector %u",
                        bus->info.vectors, vector);
    return bus->backend->set_interrupt(bus, vector, eventfd);
}

static void deliver_reset(struct bus_call *call)
{
    if (call->done)
        call->done(call->arg, call->error);
    free(call);
}

int bus_reset(struct bus *bus, bus_done_fn *done, void *arg)
{
    int error = bus_check_running(bus);

    if (error)
        return error;
    struct bus_call *call = new_call(bus, deliver_reset, arg);

    if (!call)
        return -ENOMEM;
    call->done = done;
    return free_if_refused(call, bus->backend->reset(call));
}

static void deliver_control(struct bus_call *call)
{
    if (call->control_done)
        call->control_done(call->arg, call->error, call->reply);
    json_decref(call->reply);
    free(call);
}

int bus_control(struct bus *bus, const json_t *request, int fd, bus_control_fn *done, void *arg)
{
    int error = bus_check_running(bus);

    if (error)
        return error;
    if (!bus->info.has_control)
        return bus_fail(-EOPNOTSUPP,
                        "only a software adapter on a soft or vfio-user link does that");
    struct bus_call *call = new_call(bus, deliver_control, arg);

    if (!call)
        return -ENOMEM;
    call->control_done = done;
    return free_if_refused(call, bus->backend->control(call, request, fd));
}
