/* Makes the wire a carrier of the RDMA device, and drives the transport from the loop. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "rdma/rdma.h"
#include "wire/connection.h"
#include "wire/udp.h"

enum {
    PUMP_PACKETS = 24, /* then the sockets get a look, for a NAK that makes the rest useless */
    PUMP_TURNS = 64,
};

void wire_pump(struct wire *wire)
{
    unsigned before = wire->sent;

    wire->port.now = clock_now_ns();
    for (unsigned turns = 1; roce_port_run(&wire->port); turns++) {
        if (turns == PUMP_TURNS || wire->sent - before >= PUMP_PACKETS) {
            loop_schedule(wire->setup.loop, &wire->task);
            return;
        }
    }
}

void wire_update_intercept(struct wire *wire)
{
    rdma_intercept(wire->setup.rdma, wire->fault.active || capture_is_on(&wire->capture));
}

static void run_task(struct loop_task *task)
{
    struct wire *wire = container_of(task, struct wire, task);

    wire->port.now = clock_now_ns();
    input_take_arrivals(wire);
    wire_pump(wire);
    connection_free_closed(wire);
}

static int add_address(struct carrier *carrier, const uint8_t gid[16])
{
    struct wire *wire = container_of(carrier, struct wire, carrier);

    return wire->udp ? udp_add_address(wire->udp, gid) : 0;
}

static void remove_address(struct carrier *carrier, const uint8_t gid[16])
{
    struct wire *wire = container_of(carrier, struct wire, carrier);

    if (wire->udp)
        udp_remove_address(wire->udp, gid);
}

static void capture_ended(struct capture *capture)
{
    wire_update_intercept(container_of(capture, struct wire, capture));
}

int wire_create(const struct wire_setup *setup, struct wire **result)
{
    struct wire *wire = calloc(1, sizeof(*wire));

    if (!wire)
        return -ENOMEM;
    wire->setup = *setup;
    wire->counters = rdma_counters(setup->rdma);
    int error = setup->interface ? udp_create(wire, setup->interface, &wire->udp) : 0;
    if (error) {
        free(wire);
        return error;
    }
    list_init(&wire->arrivals);
    list_init(&wire->closed);
    loop_task_init(&wire->task, run_task);
    roce_port_init(&wire->port, &connection_operations);
    capture_init(&wire->capture, setup->loop, capture_ended);
    fault_init(&wire->fault);

    connection_fill_carrier(&wire->carrier);
    wire->carrier.send_datagram = output_datagram;
    wire->carrier.add_address = add_address;
    wire->carrier.remove_address = remove_address;
    rdma_set_wire(setup->rdma, &wire->carrier);
    *result = wire;
    return 0;
}

void wire_destroy(struct wire *wire)
{
    if (!wire)
        return;
    fault_finish(wire);
    capture_close(&wire->capture);
    loop_cancel_task(&wire->task);
    connection_free_closed(wire);
    map_clear(&wire->peers);
    parcels_free(&wire->arrivals);
    udp_destroy(wire->udp);
    free(wire);
}
