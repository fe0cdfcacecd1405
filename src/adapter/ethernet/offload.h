/*
 * Turns the offloads of a transmit request into those of a TAP interface.
 *
 * The host's kernel then fills in TCP and UDP checksums and cuts large TCP frames into segments.
 */
#pragma once

#include <linux/virtio_net.h>
#include <stdint.h>

#include "mana/ethernet.h"

/*
 * Completes the IP header and the pseudo-header sum in an untagged `frame`, and says in `work` what
 * is left. `mss` is 0 unless the frame is to be segmented. Returns 0, or -EBADMSG if the frame
 * lacks the headers that `oob` names.
 */
int offload_prepare(uint8_t *frame, uint32_t size, const struct mana_transmit_oob *oob,
                    uint32_t mss, struct virtio_net_hdr *work);
