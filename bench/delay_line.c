/*
 * A long wire: makes two TAP interfaces, and passes each frame from one to the other after a
 * delay. Frames keep their offloads, so it carries gigabytes a second, and a kernel needs no netem.
 *
 *   delay-line INTERFACE INTERFACE MICROSECONDS
 */
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    LONGEST_FRAME = 68 << 10,
    LINE_BYTES = 64 << 20,
    FRAMES_A_TURN = 16,
    UDP_OFFLOADS = 0x20 | 0x40, /* TUN_F_USO4 and TUN_F_USO6, which older headers lack */
};

struct record {
    uint64_t due_ns;
    uint64_t size;
    uint8_t frame[];
};

/* One direction. Positions run free, and a record may pass the end into the spare room. */
struct line {
    int from, to;
    uint64_t written, read;
    uint8_t *bytes;
};

static int open_tap(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) ||
        ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | UDP_OFFLOADS))
        err(1, "cannot make %s", name);
    return fd;
}

static struct record *record_at(const struct line *line, uint64_t position)
{
    return (struct record *)(line->bytes + position % LINE_BYTES);
}

static uint64_t after(const struct line *line, uint64_t position)
{
    uint64_t next =
        position + align_up(sizeof(struct record) + record_at(line, position)->size, 64);

    return next % LINE_BYTES > LINE_BYTES - 2 * LONGEST_FRAME ? align_up(next, LINE_BYTES) : next;
}

/* Returns when it next has something to pass on. */
static uint64_t move(struct line *line, uint64_t delay_ns)
{
    for (int i = 0; i < FRAMES_A_TURN && line->written - line->read < LINE_BYTES / 2; i++) {
        struct record *record = record_at(line, line->written);
        ssize_t size = read(line->from, record->frame, LONGEST_FRAME);

        if (size <= 0)
            break;
        *record = (struct record){clock_now_ns() + delay_ns, size};
        line->written = after(line, line->written);
    }
    for (int i = 0; line->read < line->written; i++, line->read = after(line, line->read)) {
        const struct record *record = record_at(line, line->read);

        if (i == FRAMES_A_TURN || record->due_ns > clock_now_ns())
            return record->due_ns;
        if (write(line->to, record->frame, record->size) < 0)
            continue; /* its interface is down */
    }
    return UINT64_MAX;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: delay-line INTERFACE INTERFACE MICROSECONDS");
    struct pollfd taps[] = {{open_tap(argv[1]), POLLIN, 0}, {open_tap(argv[2]), POLLIN, 0}};
    struct line lines[] = {{taps[0].fd, taps[1].fd, .bytes = malloc(LINE_BYTES)},
                           {taps[1].fd, taps[0].fd, .bytes = malloc(LINE_BYTES)}};
    uint64_t delay_ns = strtoull(argv[3], NULL, 10) * NS_PER_US;

    if (!lines[0].bytes || !lines[1].bytes)
        err(1, "malloc");
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        uint64_t out = move(&lines[0], delay_ns), back = move(&lines[1], delay_ns);
        uint64_t due = MIN(out, back), now = clock_now_ns();

        if (due > now)
            ppoll(taps, 2, &(struct timespec){.tv_nsec = (long)MIN(due - now, NS_PER_S - 1)}, NULL);
    }
}
