/* The Ethernet device: one virtual port with one queue in each direction. */
#pragma once

#include <net/ethernet.h>

#include "command/command.h"
#include "engine/queue/cq.h"
#include "ethernet/tap.h"
#include "mana/ethernet.h"
#include "mana/ethernet_commands.h"
#include "queue/eq.h"
#include "queue/resources.h"
#include "queue/wq.h"

enum {
    ETHERNET_MAX_FRAME = 9000 + ETH_HLEN,
};

/* A work queue and its CQ. */
struct ethernet_queue {
    uint64_t handle; /* 0: there is none */
    struct wq wq;
    struct cq_ring cq;
};

struct ethernet {
    struct resources *shared;
    struct tap *tap; /* without one, frames are sent to nowhere */
    struct ethernet_queue sq, rq;
    struct agenda_task transmit;
    uint64_t last_handle;
    bool configured; /* the driver has named the doorbell page */
    uint32_t doorbell_page;
    bool receiving;
    uint64_t statistics[MANA_STATISTICS];
    uint8_t frame[ETH_HLEN + UINT16_MAX + 40]; /* the longest to be segmented is IPv6's */
};

/* Their owner is the device. */
extern const struct command ethernet_commands[];

/* It starts as zeros. */
void ethernet_init(struct ethernet *ethernet, struct resources *shared, struct tap *tap);

/* Destroys the port's queues and forgets its settings, writing nothing to memory. */
void ethernet_reset(struct ethernet *ethernet);

/* Gives the driver a frame that arrived, or drops and counts it. May change the frame. */
void ethernet_receive(struct ethernet *ethernet, uint8_t *frame, uint32_t size);

/* The task that an SQ doorbell schedules. */
void ethernet_transmit(struct agenda_task *task);

/*
 * Completes the IP header and the pseudo-header sum in an untagged `frame`, and says in `work` what
 * is left. `mss` is 0 unless the frame is to be segmented. Returns 0, or -EBADMSG if the frame
 * lacks the headers that `oob` names.
 */
int offload_prepare(uint8_t *frame, uint32_t size, const struct mana_transmit_oob *oob,
                    uint32_t mss, struct virtio_net_hdr *work);
