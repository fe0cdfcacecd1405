/* A device's task: starts it, restarts it after each failure or reset, and ends it. */
#include "device/life.h"

#include "base/clock.h"
#include "base/log.h"
#include "gdma/hwc.h"
#include "mana/queue.h"
#include "mana/registers.h"
#include "service/monitor.h"

/* A restart that fails is tried again after a pause that doubles, as far as Linux's 10 s. */
#define FIRST_PAUSE_MS 50u
#define LONGEST_PAUSE_MS 10000u
#define FAILED_FROM_PAUSE_MS 1600u

#define PROBE_MS 500u

/* Linux's: for a command, for the channel to start, and for the host to service a function. */
#define LINUX_COMMAND_TIMEOUT_MS 30000u
#define LINUX_START_TIMEOUT_MS 60000u
#define LINUX_SERVICE_MS 10000u

/* Between looks for a function that the kernel has taken back. */
#define WAITING_PAUSE_MS 500u

static void announce(struct device *device, const char *state, const char *reason)
{
    const char *colon = reason[0] ? ": " : "";

    log_write(reason[0] ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s is %s%s%s", device->name, state,
              colon, reason);
    monitor_publish("device", device->name, json_pack("{ss}", "state", state), "%s is %s%s%s",
                    device->name, state, colon, reason);
}

static void on_failure(struct gdma *gdma, const char *reason)
{
    struct device *device = container_of(gdma, struct device, gdma);

    refusal_set(&device->failure, "%s", reason);
    if (device_function_is_up(device))
        device->state = DEVICE_RESTARTING;
    device_wake(device);
}

static void reconfigure(struct device *device, uint32_t key, uint32_t value)
{
    if (key == MANA_RECONFIGURE_TIMEOUT && value && !device->spec.command_timeout_ms) {
        device->gdma.timeout_ms = value;
    } else if (key == MANA_RECONFIGURE_LINK_UP || key == MANA_RECONFIGURE_LINK_DOWN) {
        device->life->adapter_link_down = key == MANA_RECONFIGURE_LINK_DOWN;
        device_review_port(device);
    }
}

static void follow_service(struct device *device, uint32_t kind)
{
    if (kind != MANA_SERVICE_RDMA_SUSPEND && kind != MANA_SERVICE_RDMA_RESUME)
        return;
    device->life->suspended = kind == MANA_SERVICE_RDMA_SUSPEND;
    device->life->rdma_lost |= device->life->suspended;
    device_wake(device);
}

static void on_service_event(struct gdma *gdma, uint8_t type, uint32_t data)
{
    struct device *device = container_of(gdma, struct device, gdma);

    switch (type) {
    case MANA_EQE_RECONFIGURE:
        reconfigure(device, MANA_GET(MANA_EQE_KEY, data), MANA_GET(MANA_EQE_VALUE, data));
        break;
    case MANA_EQE_FPGA_RECONFIGURE:
        /* The PF still answers, so everything is destroyed in order, as when Linux lets go. */
        device->life->serviced = true;
        on_failure(gdma, "the host is reconfiguring the adapter");
        break;
    case MANA_EQE_SERVICE:
        follow_service(device, MANA_GET(MANA_EQE_SERVICE_KIND, data));
        break;
    case MANA_EQE_RESET_REQUEST:
        device->life->serviced = true;
        gdma_fail(gdma, "the adapter asked to be reset");
        break;
    default:
        gdma->counters->impossible_entries++;
        log_warning("%s: unknown event %u on the hardware channel", device->name, type);
    }
}

/* A failure or an event may have come during the last step of a start, or have been its cause. */
static int judge_start(struct device *device, int error, struct refusal *why)
{
    if ((device->gdma.broken || device->life->serviced) && (!error || error == -ENODEV))
        return refuse(why, -ENODEV, "%s", device->failure.text);
    return error;
}

static int start_function(struct device *device, struct refusal *why)
{
    struct device_life *life = device->life;
    uint32_t given_ms = device->spec.command_timeout_ms;

    if (!given_ms && device->spec.type == BUS_SOFT)
        given_ms = DEVICE_COMMAND_TIMEOUT_MS;
    life->resetting = life->adapter_link_down = life->suspended = life->serviced = false;
    device->gdma = (struct gdma){
        .bus = device->gdma.bus,
        .counters = &device->counters.gdma,
        .timeout_ms = given_ms ? given_ms : LINUX_COMMAND_TIMEOUT_MS,
        .start_timeout_ms = given_ms ? given_ms : LINUX_START_TIMEOUT_MS,
        .failed = on_failure,
        .service_event = on_service_event,
    };
    int error = device_attach(device, why);

    if (!error && bus_info(device->gdma.bus)->client_maps)
        device_renew_ethernet_index(device);
    return judge_start(device, error ? error : device_bring_up(device, LAYER_FUNCTION, why), why);
}

static void on_probed(void *arg, int error, uint64_t version)
{
    struct device *device = arg;

    device->life->probing = false;
    if (!error && version == UINT32_MAX && device_function_is_up(device))
        gdma_fail(&device->gdma, "its registers read all ones");
}

/* A function that has left the bus raises no event, and its programs would poll for ever. */
static void probe(struct device *device)
{
    if (device->life->probing)
        return;
    device->life->probing = true;
    if (bus_read(device->gdma.bus, MANA_REG_VERSION, sizeof(uint32_t), on_probed, device))
        device->life->probing = false;
}

static bool host_changed_rdma(const struct device *device)
{
    return device->state == DEVICE_RUNNING
               ? device->life->rdma_lost
               : device->state == DEVICE_SUSPENDED && !device->life->suspended;
}

/* Enters a state in which the function is up, and stays until there is a reason to leave it. */
static void stay(struct device *device, enum device_state state)
{
    struct device_life *life = device->life;

    if (state == DEVICE_ETHERNET_ONLY)
        refusal_set(&device->failure, "the PF lists no RDMA device for this function");
    device->state = state;
    life->resetting = false;
    announce(device, device_state_name(state), state == DEVICE_RUNNING ? "" : device->failure.text);
    device_review_port(device);
    device_answer(&life->awaiting_start, 0, "");
    while (device->state == state && !host_changed_rdma(device)) {
        life->wake = (struct task_event){0};
        device_settle_gids(device);
        if (task_wait_for(&life->wake, PROBE_MS))
            probe(device);
    }
}

static void await_holders(struct device *device)
{
    while (device->life->holds)
        task_wait(&device->life->unheld);
}

static void leave_rdma(struct device *device)
{
    if (device->state == DEVICE_RUNNING) {
        refusal_set(&device->failure, "the host has suspended RDMA for servicing");
        device->state = DEVICE_SUSPENDED;
    }
    list_for_each (observer, device_observers(), struct device_observer, link)
        if (observer->leaving)
            observer->leaving(observer->arg, device);
    device_renew_index(device);
}

static void leave_function(struct device *device)
{
    struct device_life *life = device->life;

    /* A reset stops all that programs have made at once, and whatever they are waiting for. */
    if (life->resetting)
        gdma_fail(&device->gdma, "an operator reset it");
    else if (life->deleting && !list_is_empty(&device->contexts))
        gdma_fail(&device->gdma, "it was deleted while programs used it");
    if (!life->deleting) {
        device->state = life->taken_back ? DEVICE_WAITING : DEVICE_RESTARTING;
        device->counters.restarts++;
        announce(device, device_state_name(device->state), device->failure.text);
    }
    device_review_port(device);
    await_holders(device);
}

/* Runs a function that has started, until it has to stop. Sets `*ran` once it is in service. */
static int run_function(struct device *device, bool *ran, struct refusal *why)
{
    struct device_life *life = device->life;
    bool has_rdma = device->gdma.rdma.id.type;
    int error = 0;

    do {
        bool with_rdma = has_rdma && !life->suspended;

        life->rdma_lost = false;
        if (with_rdma)
            error = judge_start(device, device_bring_up(device, LAYER_RDMA, why), why);
        if (error)
            hwc_take_events(&device->gdma);
        if (error && life->rdma_lost && !device->gdma.broken && !life->serviced) {
            device_tear_down(device, LAYER_RDMA);
            refusal_set(&device->failure, "the host has suspended RDMA for servicing");
            error = 0;
            with_rdma = false;
        }
        if (error || life->deleting || (*ran && !device_function_is_up(device)))
            break;
        *ran = true;
        stay(device, with_rdma  ? DEVICE_RUNNING
                     : has_rdma ? DEVICE_SUSPENDED
                                : DEVICE_ETHERNET_ONLY);
        if (with_rdma)
            leave_rdma(device);
        if (device->state == DEVICE_SUSPENDED) {
            device_review_port(device);
            await_holders(device);
            device_tear_down(device, LAYER_RDMA);
        }
    } while (device_function_is_up(device));
    if (*ran && error)
        device->failure = *why;
    if (*ran)
        leave_function(device);
    return error;
}

/* A function that could not be reset is opened afresh, as is one that was lost or taken. */
static void drop_useless_bus(struct device *device)
{
    if (device->life->bus_lost || device->life->taken_back || device->gdma.quiet.result)
        device_detach(device);
}

static void stop(struct device *device)
{
    device_tear_down(device, LAYER_RDMA);
    device_tear_down(device, LAYER_FUNCTION);
    drop_useless_bus(device);
}

static void pause_unless_asked(struct device *device, uint32_t ms)
{
    struct device_life *life = device->life;
    uint64_t deadline = clock_now_ns() + ms * NS_PER_MS;

    while (!life->deleting && !life->resetting && clock_now_ns() < deadline) {
        life->wake = (struct task_event){0};
        task_wait_for(&life->wake, (uint32_t)clock_ms_until(deadline));
        drop_useless_bus(device);
    }
}

static void note_failed_restart(struct device *device, uint32_t pause_ms, int error,
                                const struct refusal *why)
{
    device->failure = *why;
    if (device->life->deleting)
        return;
    if (device->life->taken_back) {
        device->state = DEVICE_WAITING;
        device_answer(&device->life->awaiting_start, error, why->text);
    }
    if (pause_ms < FAILED_FROM_PAUSE_MS)
        return;
    if (device->state != DEVICE_FAILED)
        announce(device, "failed", why->text);
    device->state = DEVICE_FAILED;
    device_answer(&device->life->awaiting_start, error, why->text);
}

void device_live(void *arg)
{
    struct device *device = arg;
    struct device_life *life = device->life;
    uint32_t pause_ms = FIRST_PAUSE_MS;
    bool has_run = false;
    struct refusal why;
    int error = 0;

    while (!life->deleting) {
        bool ran = false;

        error = start_function(device, &why);
        if (!error && !life->deleting)
            error = run_function(device, &ran, &why);
        has_run |= ran;
        if (ran)
            pause_ms = FIRST_PAUSE_MS;
        stop(device);
        if (!has_run)
            break;
        if (error) {
            pause_ms = MIN(2 * pause_ms, life->taken_back ? WAITING_PAUSE_MS : LONGEST_PAUSE_MS);
            note_failed_restart(device, pause_ms, error, &why);
        }
        pause_unless_asked(
            device, life->serviced && device->spec.type == BUS_VFIO ? LINUX_SERVICE_MS : pause_ms);
    }
    device_detach(device);
    if (has_run)
        announce(device, "deleted", "");
    if (!error)
        error = refuse(&why, -ENODEV, "%s was deleted", device->name);
    device_free(device, error, why.text);
}
