/* A device's task: starts it, restarts it after each failure or reset, and ends it. */
#include "device/life.h"

#include "base/clock.h"
#include "base/log.h"
#include "mana/queue.h"
#include "mana/registers.h"
#include "service/monitor.h"

/* A restart that fails is tried again after a pause that doubles, as far as Linux's 10 s. */
#define FIRST_PAUSE_MS 50u
#define LONGEST_PAUSE_MS 10000u
#define FAILED_FROM_PAUSE_MS 1600u

#define PROBE_MS 500u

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
    if (device->state == DEVICE_RUNNING)
        device->state = DEVICE_RESTARTING;
    device_wake(device);
}

static void reconfigure(struct device *device, uint32_t key, uint32_t value)
{
    if (key == MANA_RECONFIGURE_TIMEOUT && value && !device->spec.command_timeout_ms) {
        device->gdma.timeout_ms = MIN(value, DEVICE_LONGEST_TIMEOUT_MS);
    } else if (key == MANA_RECONFIGURE_LINK_UP || key == MANA_RECONFIGURE_LINK_DOWN) {
        device->life->adapter_link_down = key == MANA_RECONFIGURE_LINK_DOWN;
        device_review_port(device);
    }
}

static void on_service_event(struct gdma *gdma, uint8_t type, uint32_t data)
{
    struct device *device = container_of(gdma, struct device, gdma);

    switch (type) {
    case MANA_EQE_RECONFIGURE:
        reconfigure(device, MANA_GET(MANA_EQE_KEY, data), MANA_GET(MANA_EQE_VALUE, data));
        break;
    case MANA_EQE_FPGA_RECONFIGURE:
        gdma_fail(gdma, "the host is reconfiguring the adapter");
        break;
    case MANA_EQE_SERVICE:
        /* The restart is tried until RDMA is back, so the event that says so is not needed. */
        if (MANA_GET(MANA_EQE_SERVICE_KIND, data) == MANA_SERVICE_RDMA_SUSPEND)
            gdma_fail(gdma, "the host has suspended RDMA for servicing");
        break;
    case MANA_EQE_RESET_REQUEST:
        gdma_fail(gdma, "the adapter asked to be reset");
        break;
    default:
        gdma->counters->impossible_entries++;
        log_warning("%s: unknown event %u on the hardware channel", device->name, type);
    }
}

static int start(struct device *device, struct refusal *why)
{
    uint32_t timeout_ms = device->spec.command_timeout_ms;

    device->life->resetting = false;
    device->life->adapter_link_down = false;
    device->gdma = (struct gdma){
        .bus = device->gdma.bus,
        .counters = &device->counters.gdma,
        .timeout_ms = timeout_ms ? timeout_ms : DEVICE_COMMAND_TIMEOUT_MS,
        .failed = on_failure,
        .service_event = on_service_event,
    };
    int error = device_attach(device, why);

    if (!error)
        error = device_bring_up(device, why);
    if (device->gdma.broken && (!error || error == -ENODEV))
        error = refuse(why, -ENODEV, "%s", device->failure.text);
    return error;
}

static void on_probed(void *arg, int error, uint64_t version)
{
    struct device *device = arg;

    device->life->probing = false;
    if (!error && version == UINT32_MAX && device->state == DEVICE_RUNNING)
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

static void run_device(struct device *device)
{
    struct device_life *life = device->life;

    device->state = DEVICE_RUNNING;
    life->resetting = false;
    announce(device, "running", "");
    device_review_port(device);
    device_answer(&life->awaiting_start, 0, "");
    while (device->state == DEVICE_RUNNING) {
        life->wake = (struct task_event){0};
        device_settle_gids(device);
        if (task_wait_for(&life->wake, PROBE_MS))
            probe(device);
    }
    list_for_each (observer, device_observers(), struct device_observer, link)
        if (observer->leaving)
            observer->leaving(observer->arg, device);
    /* A reset stops all that programs have made at once, and whatever they are waiting for. */
    if (life->resetting)
        gdma_fail(&device->gdma, "an operator reset it");
    else if (!list_is_empty(&device->contexts))
        gdma_fail(&device->gdma, "it was deleted while programs used it");
    if (!life->deleting) {
        device->counters.restarts++;
        device_renew_index(device);
        announce(device, "restarting", device->failure.text);
    }
    device_review_port(device);
    if (life->holds)
        task_wait(&life->unheld);
}

static void stop(struct device *device)
{
    device_tear_down(device);
    /* A function that could not be reset is opened afresh, as is one that was lost. */
    if (device->life->bus_lost || device->gdma.quiet.result)
        device_detach(device);
}

static void pause_unless_asked(struct device *device, uint32_t ms)
{
    struct device_life *life = device->life;
    uint64_t deadline = clock_now_ns() + ms * NS_PER_MS;

    while (!life->deleting && !life->resetting && clock_now_ns() < deadline) {
        life->wake = (struct task_event){0};
        task_wait_for(&life->wake, (uint32_t)clock_ms_until(deadline));
    }
}

static void note_failed_restart(struct device *device, uint32_t pause_ms, int error,
                                const struct refusal *why)
{
    device->failure = *why;
    if (pause_ms < FAILED_FROM_PAUSE_MS || device->life->deleting)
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
        error = start(device, &why);
        if (!error && !life->deleting) {
            has_run = true;
            pause_ms = FIRST_PAUSE_MS;
            run_device(device);
        }
        stop(device);
        if (!has_run)
            break;
        if (error) {
            pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS);
            note_failed_restart(device, pause_ms, error, &why);
        }
        pause_unless_asked(device, pause_ms);
    }
    device_detach(device);
    if (has_run)
        announce(device, "deleted", "");
    if (!error)
        error = refuse(&why, -ENODEV, "%s was deleted", device->name);
    device_free(device, error, why.text);
}
