/*
 * The function's virtual Ethernet ports. Each has one user at a time: a program's PD, or the
 * daemon, which keeps the first one up for RoCE while no program wants it.
 */
#pragma once

#include "device/device.h"
#include "mana/ethernet_commands.h"
#include "mana/queue.h"

struct vport_sink;

struct vport {
    uint64_t handle;
    uint8_t mac[NET_MAC_SIZE];
    uint16_t offset; /* for the user's transmit WQEs */
    bool steered;    /* it receives */

    /* For device/ alone. */
    bool needs_registering, registered, filtered; /* on a physical function */
    uint64_t filter;
    struct task_lock lock;
    uint32_t pd_id, claims; /* a program's */
    bool kept;              /* by the daemon, whenever it has no claim */
    struct vport_sink *sink;
};

/* Each of these calls waits. */

/* Makes the daemon the vPort's user from now on, between programs. */
int vport_keep(struct device *device, struct vport *vport, struct refusal *why);

/* Undoes that, also if it failed or never was. No program has a claim. */
void vport_let_go(struct device *device, struct vport *vport);

/* Gives the vPort to a program's PD, or counts one more claim of it. -EBUSY if another has it. */
int vport_claim(struct device *device, struct vport *vport, uint32_t pd_id, uint32_t doorbell_page,
                struct refusal *why);
void vport_release(struct device *device, struct vport *vport);
