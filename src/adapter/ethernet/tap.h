/* The TAP interface that stands for the adapter's cable. */
#pragma once

#include <linux/virtio_net.h>
#include <sys/uio.h>

#include "loop/loop.h"

struct tap;

/* Gets each frame that arrives, complete and with its checksums, and may change it. */
typedef void tap_receive_fn(struct tap *tap, uint8_t *frame, uint32_t size);

struct tap {
    struct loop *loop;
    struct loop_watch watch;
    tap_receive_fn *receive;
    uint8_t frame[UINT16_MAX + 1];
};

/* Attaches to the TAP interface `name`, or creates it. Returns a descriptor or a negative errno. */
int tap_open(const char *name);

/* Starts receiving from `fd`, which stays the caller's, until `watch` is taken from the loop. */
int tap_start(struct tap *tap, struct loop *loop, int fd, tap_receive_fn *receive);

/* Sends a frame and leaves `work`, which may be NULL, to the kernel. Drops it if it cannot. */
void tap_send(struct tap *tap, const struct virtio_net_hdr *work, const struct iovec *pieces,
              unsigned count);
