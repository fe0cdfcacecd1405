/* The Ethernet device: virtual ports, each with several queues in each direction. */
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

struct engine_host;

enum {
    ETHERNET_MAX_FRAME = 9000 + ETH_HLEN,
    VPORT_QUEUES = 16, /* in each direction */
    VPORT_FIRST_HANDLE = 1,
};

/* A work queue and its CQ. */
struct ethernet_queue {
    uint64_t handle; /* 0: there is none */
    struct vport *vport;
    uint32_t pd_id; /* that the vPort had when this was made */
    struct wq wq;
    struct cq_ring cq;
    struct agenda_task transmit;
};

struct vport {
    struct ethernet *ethernet;
    uint8_t mac[ETH_ALEN];
    bool configured; /* the driver has named the next two */
    uint32_t pd_id, doorbell_page;
    bool receiving, hashing;
    uint64_t default_rq; /* this and the table hold handles */
    uint64_t table[MANA_RSS_ENTRIES];
    uint8_t key[MANA_RSS_KEY_SIZE];
    bool registered, filtered; /* a physical function's needs both */
    struct ethernet_queue sqs[VPORT_QUEUES], rqs[VPORT_QUEUES];
};

struct ethernet {
    struct resources *shared;
    const struct engine_host *keys;
    struct tap *tap; /* without one, frames are sent to nowhere */
    struct vport vports[PROFILE_MAX_VPORTS];
    uint64_t last_handle;
    uint64_t statistics[MANA_STATISTICS];
    uint8_t frame[ETH_HLEN + UINT16_MAX + 40]; /* the longest to be segmented is IPv6's */
};

static inline bool ethernet_is_physical(const struct ethernet *ethernet)
{
    return ethernet->shared->profile.device_id != MANA_PCI_DEVICE_VF;
}

/* The one of a vPort's SQs or RQs that has this handle, or for 0 a free one; or NULL. */
static inline struct ethernet_queue *ethernet_find_queue(struct ethernet_queue queues[VPORT_QUEUES],
                                                         uint64_t handle)
{
    for (size_t i = 0; i < VPORT_QUEUES; i++)
        if (queues[i].handle == handle)
            return &queues[i];
    return NULL;
}

/* Their owner is the device. */
extern const struct command ethernet_commands[];

/* It starts as zeros. `keys` has those of the MRs that SGEs may name. */
void ethernet_init(struct ethernet *ethernet, struct resources *shared,
                   const struct engine_host *keys, struct tap *tap);

/* Destroys the ports' queues and forgets their settings, writing nothing to memory. */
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

/* As ip_sum(), for any number of bytes. */
uint16_t offload_sum(uint32_t sum, const uint8_t *bytes, uint32_t size);

/* Fills in the checksum that `work` leaves to be done, for a frame that goes to no TAP. */
void offload_finish(uint8_t *frame, uint32_t size, const struct virtio_net_hdr *work);

struct frame_verdict {
    uint32_t flags; /* for the receive CQE: the type of hash, and which checksums are good or bad */
    uint32_t hash;
};

/* Checks an untagged frame's checksums, and with a `key` gives its Toeplitz hash. */
struct frame_verdict classify_frame(const uint8_t *frame, uint32_t size, const uint8_t *key);
