/* The TAP interface that stands for the adapter's cable. */
#include "ethernet/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"

enum {
    FRAMES_PER_WAKE = 64,
    MAX_PIECES = 8,
};

int tap_open(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    int header_size = sizeof(struct virtio_net_hdr);

    if (snprintf(request.ifr_name, IFNAMSIZ, "%s", name) >= IFNAMSIZ)
        return -ENAMETOOLONG;

    int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return -errno;
    /* A persistent interface keeps the header size and offloads of its last user. */
    if (ioctl(fd, TUNSETIFF, &request) < 0 || ioctl(fd, TUNSETVNETHDRSZ, &header_size) < 0 ||
        ioctl(fd, TUNSETOFFLOAD, 0) < 0) {
        int error = -errno;

        close(fd);
        return error;
    }
    return fd;
}

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct tap *tap = container_of(watch, struct tap, watch);
    struct virtio_net_hdr header;
    const struct iovec parts[] = {{&header, sizeof(header)}, {tap->frame, sizeof(tap->frame)}};

    for (int i = 0; i < FRAMES_PER_WAKE; i++) {
        ssize_t size = readv(watch->fd, parts, ARRAY_SIZE(parts));

        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size < (ssize_t)sizeof(header)) {
            log_error("the TAP interface has gone, and no more frames will arrive");
            loop_unwatch(tap->loop, watch);
            return;
        }
        tap->receive(tap, tap->frame,
                     (uint32_t)MIN((size_t)size - sizeof(header), sizeof(tap->frame)));
    }
}

int tap_start(struct tap *tap, struct loop *loop, int fd, tap_receive_fn *receive)
{
    tap->loop = loop;
    tap->receive = receive;
    tap->watch = (struct loop_watch){fd, readable};
    return loop_watch(tap->loop, &tap->watch, EPOLLIN);
}

void tap_send(struct tap *tap, const struct virtio_net_hdr *work, const struct iovec *pieces,
              unsigned count)
{
    struct virtio_net_hdr header = work ? *work : (struct virtio_net_hdr){0};
    struct iovec parts[1 + MAX_PIECES] = {{&header, sizeof(header)}};

    if (count > MAX_PIECES)
        return;
    memcpy(parts + 1, pieces, count * sizeof(*pieces));
    if (writev(tap->watch.fd, parts, (int)count + 1) < 0)
        log_debug("the TAP interface took no frame: %m");
}
