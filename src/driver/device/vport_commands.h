/* The PF commands with which a vPort's user sets it up. Each call waits. */
#pragma once

#include "device/vport.h"
#include "gdma/region.h"

/* Names the PD whose keys its queues use, and their doorbell page. */
int vport_configure(struct device *device, struct vport *vport, uint32_t pd_id,
                    uint32_t doorbell_page, struct refusal *why);

/* Undoes that, also if it failed, once the queues have gone. */
void vport_unconfigure(struct device *device, struct vport *vport);

/* A work queue with its CQ. */
struct vport_queue {
    enum mana_queue_type type;
    bool exists; /* in the PF */
    uint64_t handle;
    uint32_t id, cq_id;
};

/* Makes a queue of `queue->type` from its ring and its CQ's, in that order. */
int vport_create_queue(struct device *device, const struct vport *vport,
                       const struct region_pages rings[2], uint32_t eq_id,
                       struct vport_queue *queue, struct refusal *why);
void vport_destroy_queue(struct device *device, struct vport_queue *queue);

struct vport_steering {
    uint64_t rqs[MANA_RSS_ENTRIES]; /* handles */
    uint32_t count;                 /* a power of two */
    uint8_t key[MANA_RSS_KEY_SIZE];
    bool coalesce;
};

/* Starts receiving, and stops. Stopping is harmless for a vPort that does not receive. */
int vport_steer(struct device *device, struct vport *vport, const struct vport_steering *steering,
                struct refusal *why);
void vport_stop_receiving(struct device *device, struct vport *vport);
