/* The software MANA function: all of its parts, put together. */
#include "pci/function.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* RoCE frames for one of the RDMA device's addresses are its own, and the rest the vPort's. */
static void steer_frame(struct tap *tap, uint8_t *frame, uint32_t size)
{
    struct function *function = container_of(tap, struct function, tap);

    if (!wire_take_frame(function->wire, frame, size))
        ethernet_receive(&function->ethernet, frame, size);
}

static void send_roce_frame(void *tap, const struct iovec *pieces, unsigned count)
{
    tap_send(tap, NULL, pieces, count);
}

static int create_devices(struct function *function, const struct function_setup *setup)
{
    struct resources *shared = &function->shared;
    struct wire_setup wire = {.loop = setup->loop,
                              .interface = setup->udp_interface,
                              .send_frame = setup->tap_fd >= 0 ? send_roce_frame : NULL,
                              .owner = &function->tap};

    memcpy(wire.mac, setup->mac, ETH_ALEN);
    memcpy(shared->mac, setup->mac, ETH_ALEN);
    int error = fabric_open(&function->rdma.fabric, wire, device_hear, &function->rdma);

    if (error)
        return error;
    function->wire = function->rdma.fabric.wire;
    function->rdma.shared = shared;

    function->rdma.trace = setup->trace;
    fabric_set_flag(&function->rdma.fabric, DIRECTORY_TRACES, setup->trace);
    ethernet_init(&function->ethernet, shared, &function->rdma.fabric.own.host,
                  setup->tap_fd >= 0 ? &function->tap : NULL);
    function->firmware = (struct firmware){
        shared,       &function->ethernet,  &function->rdma,
        setup->trace, setup->max_page_size, .allow_extensions = setup->extensions};
    return 0;
}

int function_create(const struct function_setup *setup, struct function **created)
{
    struct function *function = aligned_alloc(_Alignof(struct function), sizeof(*function));

    if (!function)
        return -ENOMEM;
    memset(function, 0, sizeof(*function));
    function->shared.loop = setup->loop;
    struct profile *profile = &function->shared.profile;

    *profile = setup->profile;
    profile->device_id = profile->device_id ? profile->device_id : MANA_PCI_DEVICE_VF;
    profile->vports = MAX(profile->vports, 1);
    interrupts_init(&function->shared.interrupts, setup->vectors);
    config_space_init(&function->config, profile->device_id, REGISTERS_BAR_SIZE, setup->vectors);

    int error = queues_init(&function->shared.queues, &function->shared.interrupts);

    if (!error)
        error = create_devices(function, setup);
    if (!error && setup->tap_fd >= 0)
        error = tap_start(&function->tap, setup->loop, setup->tap_fd, steer_frame);
    if (error) {
        function_destroy(function);
        return error;
    }
    *created = function;
    return 0;
}

void function_destroy(struct function *function)
{
    if (!function)
        return;
    if (function->tap.loop)
        loop_unwatch(function->tap.loop, &function->tap.watch);
    if (function->wire) {
        firmware_reset(&function->firmware);
        fabric_close(&function->rdma.fabric);
    }
    map_clear(&function->shared.queues.by_type_and_id);
    interrupts_disconnect_all(&function->shared.interrupts);
    dma_space_unmap(&function->shared.space, 0, UINT64_MAX);
    free(function);
}

void function_reset(struct function *function)
{
    firmware_reset(&function->firmware);
    function->firmware.faults.vanished = false;
    function->window = (struct mana_window){0};
    config_space_init(&function->config, function->shared.profile.device_id, REGISTERS_BAR_SIZE,
                      function->shared.interrupts.count);
}

/* A fault that takes the link down or brings it back is told to the driver, as a real one is. */
static json_t *control_wire(struct function *function, const json_t *request, int fd)
{
    bool was_down = wire_is_down(function->wire);
    json_t *reply = wire_control(function->wire, request, fd);
    struct eq *eq = function->firmware.channel.eq;

    if (eq && was_down != wire_is_down(function->wire))
        eq_post(eq, MANA_EQE_RECONFIGURE,
                MANA_PUT(MANA_EQE_KEY,
                         was_down ? MANA_RECONFIGURE_LINK_UP : MANA_RECONFIGURE_LINK_DOWN),
                0);
    return reply;
}

json_t *function_control(struct function *function, json_t *request, int fd)
{
    const char *command = json_string_value(json_object_get(request, "command"));

    if (!command || strcmp(command, "fault-pf") != 0)
        return control_wire(function, request, fd);
    if (fd >= 0)
        close(fd);
    return firmware_control(&function->firmware, request);
}
