/* The vfio-user back end: reaching the adapter, losing it, and its registers and interrupts. */
#include "bus/vfio_user/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "extension/vfio_user.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    GRACE_AFTER_HANG_UP_US = 500000, /* it is on its way out, and its status is worth having */
    GRACE_AT_CLOSE_US = 10000000,
};

/* Above 32 bits, so that an address cut short faults. */
#define FIRST_IOVA (1ULL << 32)

static void end_calls(struct user_bus *user)
{
    if (user->hung_up && *user->child.fate)
        bus_fail(0, "rnic-adapter %s", user->child.fate);
    else
        bus_fail(0, "%s", user->breakage);
    bus_report_lost(&user->bus);
    user_connection_close(&user->connection, -ENODEV);
}

static void on_child_stopped(struct child *child)
{
    struct user_bus *user = container_of(child, struct user_bus, child);

    user->child_running = false;
    if (user->bus.state == BUS_CLOSING)
        bus_report_closed(&user->bus);
    else
        end_calls(user);
}

/* A loss promises that DMA has stopped, so our own adapter is gone before it is reported. */
static void on_broken(struct user_connection *connection, bool hung_up)
{
    struct user_bus *user = container_of(connection, struct user_bus, connection);

    snprintf(user->breakage, sizeof(user->breakage), "%s", bus_reason());
    user->hung_up = hung_up;
    if (user->child_running)
        child_stop(&user->child, hung_up ? GRACE_AFTER_HANG_UP_US : 0);
    else
        end_calls(user);
}

static int connect_to(struct user_bus *user, const char *path)
{
    struct sockaddr_un *address = &user->address;
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (!*path || strlen(path) >= sizeof(address->sun_path))
        return bus_fail(-EINVAL, "a socket's path has 1 to %zu bytes, and '%s' has %zu",
                        sizeof(address->sun_path) - 1, path, strlen(path));
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, path, strlen(path));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && !connect(fd, (struct sockaddr *)address, sizeof(*address)) &&
        !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size)) {
        user->bus.info.adapter_pid = peer.pid;
        return fd;
    }
    int error = bus_fail_errno("cannot connect to %s", path);

    if (fd >= 0)
        close(fd);
    if (error == -ENOENT || error == -ECONNREFUSED)
        bus_fail(error, "%s; start `rnic-adapter --socket` there first", bus_reason());
    return error;
}

static int open_bus(struct bus_call *call, const struct bus_config *config)
{
    struct bus *bus = call->bus;
    struct user_bus *user = user_bus_of(bus);
    uint64_t timeout_ms = config->timeout_ms ? config->timeout_ms : DEFAULT_TIMEOUT_MS;
    int socket;

    user_connection_init(&user->connection, timeout_ms * NS_PER_MS, on_broken);
    bus->info.name = "vfio-user";
    bus->info.address = user->address.sun_path;
    bus->info.has_control = true;
    if (ranges_add(&bus->iova, FIRST_IOVA, UINT64_MAX))
        return bus_fail(-ENOMEM, "no memory for the bus");
    if (config->type == BUS_SOFT) {
        socket = child_start(&user->child, bus->loop, config->adapter_args, on_child_stopped);
        bus->info.adapter_pid = user->child.pid;
        user->child_running = socket >= 0;
    } else {
        socket = connect_to(user, config->socket_path);
    }
    int error = socket < 0 ? socket : user_connection_open(&user->connection, bus->loop, socket);

    return error ? error : user_handshake(call);
}

static void close_bus(struct bus *bus)
{
    struct user_bus *user = user_bus_of(bus);

    user_connection_close(&user->connection, bus_fail(-ECANCELED, "the device is being closed"));
    if (user->child_running)
        child_stop(&user->child, GRACE_AT_CLOSE_US);
    else
        bus_report_closed(bus);
}

static void destroy_bus(struct bus *bus)
{
    user_connection_close(&user_bus_of(bus)->connection, -ECANCELED);
    child_clear(&user_bus_of(bus)->child);
}

static void on_read(void *arg, const struct user_reply *reply)
{
    struct bus_call *call = arg;
    const struct vfio_user_short_write *read = reply->payload;
    size_t width = call->value;

    call->value = 0;
    if (user_part_succeeded(call, reply, "read a register"))
        memcpy(&call->value, read->data, width);
    user_part_done(call);
}

static int read_register(struct bus_call *call, uint64_t offset, unsigned width)
{
    struct vfio_user_short_write access;
    struct user_request request =
        user_access(&access, VFIO_PCI_BAR0_REGION_INDEX, offset, width, NULL);

    call->value = width; /* until the reply */
    request.on_reply = on_read;
    return user_send_part(call, &request);
}

static int write_register(struct bus *bus, uint64_t offset, unsigned width, uint64_t value)
{
    struct vfio_user_short_write access;
    struct user_request request =
        user_access(&access, VFIO_PCI_BAR0_REGION_INDEX, offset, width, &value);

    return user_connection_send(&user_bus_of(bus)->connection, &request);
}

static void on_interrupt_set(void *arg, const struct user_reply *reply)
{
    struct bus *bus = arg;

    if (!reply->error || reply->aborted)
        return;
    log_error("the adapter failed to connect an interrupt: %s", strerror(-reply->error));
    bus->info.interrupts_refused++;
    bus->info.interrupt_error = reply->error;
}

static int set_interrupt(struct bus *bus, uint32_t vector, int eventfd)
{
    struct vfio_user_set_irqs set = {
        .argsz = sizeof(set),
        .flags = VFIO_IRQ_SET_DATA_EVENTFD | VFIO_IRQ_SET_ACTION_TRIGGER,
        .index = VFIO_PCI_MSIX_IRQ_INDEX,
        .start = vector,
        .count = 1,
    };

    return user_connection_send(&user_bus_of(bus)->connection,
                                &(struct user_request){VFIO_USER_DEVICE_SET_IRQS,
                                                       &set,
                                                       sizeof(set),
                                                       {{eventfd}, eventfd >= 0},
                                                       .on_reply = on_interrupt_set,
                                                       .arg = bus});
}

/* A refusal may carry {"message": ...}, which says more than its errno. */
static void on_control(void *arg, const struct user_reply *reply)
{
    struct bus_call *call = arg;
    json_t *body = NULL;

    if (reply->size)
        body = json_parse(reply->payload, strnlen(reply->payload, reply->size), 0, NULL);
    const char *message = json_string_value(json_object_get(body, "message"));

    if (reply->error && message)
        bus_call_record(call, bus_fail(reply->error, "%s", message));
    else if (user_part_succeeded(call, reply, "do as asked") && !json_is_object(body))
        bus_call_record(call, bus_fail(-EPROTO, "the adapter's reply is not a JSON object"));
    if (call->error)
        json_decref(body);
    else
        call->reply = body;
    user_part_done(call);
}

static int control(struct bus_call *call, const json_t *request, int fd)
{
    char *text = json_line(request);

    if (!text)
        return bus_fail(-ENOMEM, "cannot encode a request to the adapter");
    int error = user_send_part(
        call,
        &(struct user_request){
            EXT_VFIO_USER_CONTROL, text, strlen(text), {{fd}, fd >= 0}, .on_reply = on_control});

    free(text);
    return error;
}

const struct bus_backend bus_vfio_user_backend = {
    .size = sizeof(struct user_bus),
    .open = open_bus,
    .close = close_bus,
    .destroy = destroy_bus,
    .read = read_register,
    .write = write_register,
    .set_interrupt = set_interrupt,
    .reset = user_reset,
    .control = control,
    .attach = user_attach,
    .detach = user_detach,
    .map = user_leave_in_place,
    .unmap = user_leave_in_place,
};
