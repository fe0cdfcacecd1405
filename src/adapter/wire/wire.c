/* The wire's life. */
#include <errno.h>
#include <stdlib.h>

#include "wire/udp.h"

void wire_update_intercept(struct wire *wire)
{
    wire->setup.intercept(wire->setup.fabric, wire->fault.active || capture_is_on(&wire->capture));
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

    int error = setup->interface ? udp_create(wire, setup->interface, &wire->udp) : 0;
    if (error) {
        free(wire);
        return error;
    }
    input_init(wire);
    capture_init(&wire->capture, setup->loop, capture_ended);
    fault_init(&wire->fault);
    *result = wire;
    return 0;
}

void wire_destroy(struct wire *wire)
{
    if (!wire)
        return;
    fault_finish(wire);
    capture_close(&wire->capture);
    agenda_cancel_task(&wire->task);
    packet_copies_free(&wire->arrivals);
    udp_destroy(wire->udp);
    free(wire);
}
