/* Opens and closes a device's bus, which for a soft link starts and ends its adapter. */
#include "device/life.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* However short the commands' deadline is, an adapter needs time to start. */
#define LEAST_BUS_TIMEOUT_MS 5000u

struct adapter_options {
    const char *words[12];
    char mac[3 * NET_MAC_SIZE];
    char page_size[24];
    char vectors[12];
};

static void on_opened(void *arg, int error)
{
    struct device_life *life = ((struct device *)arg)->life;

    if (error)
        refusal_set(&life->bus_failure, "%s", bus_reason());
    task_signal(&life->bus_opened, error);
}

static void on_lost(void *arg, const char *reason)
{
    struct device *device = arg;

    device->life->bus_lost = true;
    gdma_fail(&device->gdma, "%s", reason);
}

/* Azure takes a function away to service its host, and later gives it back. */
static void on_release_requested(void *arg)
{
    struct device *device = arg;

    device->life->taken_back = true;
    gdma_fail(&device->gdma, "the kernel has asked for the function back");
    device_wake(device);
}

/* Without an interface's MAC, a local one from the name: the node GUID is then stable and unique.
 */
static void choose_mac(const struct device *device, uint8_t mac[NET_MAC_SIZE])
{
    static const uint8_t none[NET_MAC_SIZE];
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

    memcpy(mac, net_port_state(device->port)->link.mac, NET_MAC_SIZE);
    if (memcmp(mac, none, NET_MAC_SIZE) != 0)
        return;
    for (const char *c = device->name; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 0x100000001b3;
    mac[0] = 0x02;
    memcpy(mac + 1, &hash, NET_MAC_SIZE - 1);
}

static void list_adapter_options(const struct device *device, struct adapter_options *options)
{
    const struct device_spec *spec = &device->spec;
    const char **word = options->words;
    uint8_t mac[NET_MAC_SIZE];

    choose_mac(device, mac);
    snprintf(options->mac, sizeof(options->mac), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1],
             mac[2], mac[3], mac[4], mac[5]);
    *word++ = "--mac";
    *word++ = options->mac;
    if (spec->netdev) {
        *word++ = "--udp";
        *word++ = net_port_state(device->port)->link.name;
    }
    if (spec->no_extensions)
        *word++ = "--no-extensions";
    if (spec->max_page_size) {
        snprintf(options->page_size, sizeof(options->page_size), "%" PRIu64, spec->max_page_size);
        *word++ = "--max-page-size";
        *word++ = options->page_size;
    }
    if (spec->vectors) {
        snprintf(options->vectors, sizeof(options->vectors), "%u", spec->vectors);
        *word++ = "--vectors";
        *word++ = options->vectors;
    }
    *word = NULL;
}

static int open_bus(struct device *device, const struct bus_config *config, struct refusal *why)
{
    static const struct bus_events events = {on_opened, on_lost, on_release_requested};
    struct device_life *life = device->life;
    struct bus *bus;
    sd_event *loop;

    if (sd_event_default(&loop) < 0)
        return refuse_no_memory(why);
    life->bus_opened = (struct task_event){0};
    int error = bus_open(loop, config, &events, device, &bus);

    sd_event_unref(loop);
    if (error)
        return refuse(why, error, "%s", bus_reason());
    device->gdma.bus = bus;
    error = task_wait(&life->bus_opened);
    if (error) {
        *why = life->bus_failure;
        device_detach(device);
    } else {
        life->taken_back = false;
    }
    return error;
}

int device_attach(struct device *device, struct refusal *why)
{
    struct adapter_options options;
    struct bus_config config = {
        .type = device->spec.type,
        .socket_path = device->spec.socket_path,
        .pci_address = device->spec.pci_address,
        .iommu = device->spec.iommu,
        .timeout_ms = MAX(device->gdma.timeout_ms, LEAST_BUS_TIMEOUT_MS),
    };

    if (device->gdma.bus)
        return 0;
    if (config.type == BUS_SOFT) {
        int error = device_open_port(device, why);

        if (error)
            return error;
        list_adapter_options(device, &options);
        config.adapter_args = options.words;
    }
    return open_bus(device, &config, why);
}

void device_detach(struct device *device)
{
    struct bus *bus = device->gdma.bus;
    struct task_event closed = {0};

    if (!bus)
        return;
    device->gdma.bus = NULL;
    device->life->bus_lost = false;
    bus_close(bus, task_signal_callback, &closed);
    task_wait(&closed);
}
