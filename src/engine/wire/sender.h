/* Seals packets, and sends them through a UDP socket. */
#pragma once

#include <sys/socket.h>

#include "engine/link/status.h"
#include "engine/wire/burst.h"
#include "engine/wire/headers.h"
#include "engine/wire/outlets.h"
#include "extension/fault.h"

struct udp_sender {
    /* Its owner sets these four. The rest start as zeros. */
    struct port_counters *counters;
    struct outlets outlets;
    /* Sees each packet as it goes. May be NULL. */
    void (*sealed)(struct udp_sender *sender, struct headers *headers,
                   const struct outgoing *packet);
    /* The network has said why packets do not reach `peer_gid`: see `reason` and `detail`. */
    void (*troubled)(struct udp_sender *sender, const struct ext_fault *trouble);

    bool unsegmented; /* the kernel will not cut a long datagram into packets */
    struct mmsghdr messages[BURST_PACKETS];
    uint8_t packet_counts[BURST_PACKETS];
    struct iovec pieces[BURST_PACKETS];
    _Alignas(struct cmsghdr) uint8_t controls[BURST_PACKETS][3 * CMSG_SPACE(sizeof(int))];
};

/* Makes a packet final under `headers`, which fit it. */
void outgoing_seal(const struct outgoing *packet, const struct headers *headers);

/*
 * Sends up to a burst. What the kernel will not take is counted and dropped. Returns false if the
 * route has no socket.
 */
bool udp_send(struct udp_sender *sender, const struct route *route, const struct outgoing *packets,
              unsigned count, uint64_t now_ns);
