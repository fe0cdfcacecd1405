/* Adds the layers up, for an adapter and for a person. */
#include "run/layers.h"

#include <string.h>

#include "net/address.h"
#include "run/injection.h"

struct list fault_layers = {&fault_layers, &fault_layers};

bool layer_is_on(const struct layer *layer, const struct device *device)
{
    return !strcmp(layer->device, device->name) &&
           layer->adapter == bus_info(device->gdma.bus)->adapter_pid;
}

json_t *layers_remaining(const struct device *device)
{
    json_t *request = json_pack("{ss sb}", "command", "fault", "clear", true);

    list_for_each (layer, &fault_layers, struct layer, link)
        if (layer_is_on(layer, device) && !layer->ended)
            json_object_update(request, layer->packets);
    return request;
}

void injection_explain_silence(const struct device *device, const void *peer_gid,
                               struct sentence *sentence)
{
    static const char *const harms[] = {"drop", "corrupt", "delay"};
    const struct in6_addr peer = net_address_from_bytes(AF_INET6, peer_gid);
    json_t *faults = device->state == DEVICE_RUNNING ? layers_remaining(device) : NULL;
    bool injected = json_is_true(json_object_get(faults, "link_down"));

    if (injected)
        sentence_add(sentence, "; 'rnicctl fault' has taken the link of %s down", device->name);
    for (size_t i = 0; i < ARRAY_SIZE(harms); i++) {
        double share = json_number_value(json_object_get(faults, harms[i]));

        if (share > 0)
            sentence_add(sentence, "; 'rnicctl fault' has %s %s %g%% of its packets", device->name,
                         harms[i], 100 * share);
        injected |= share > 0;
    }
    if (!injected && net_port_find_gid(device->port, &peer) < 0)
        sentence_add(
            sentence,
            "; check that it is ready at that address, and that UDP port 4791 gets through");
    json_decref(faults);
}
