/* Sends a burst with one system call, as datagrams that the kernel cuts into its packets. */
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>

#include "base/log.h"
#include "wire/udp.h"

enum {
    LONGEST_DATAGRAM = 65535 - ROCE_IPV6_HEADERS,
};

struct udp_batch {
    struct mmsghdr messages[ROCE_BURST_PACKETS];
    unsigned packet_counts[ROCE_BURST_PACKETS];
    struct iovec pieces[ROCE_BURST_PACKETS];
    _Alignas(struct cmsghdr) uint8_t controls[ROCE_BURST_PACKETS][3 * CMSG_SPACE(sizeof(int))];
    unsigned count;
};

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
    uint8_t *end = (uint8_t *)message->msg_control + message->msg_controllen;
    struct cmsghdr *control = memset(end, 0, CMSG_SPACE(size));

    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(control), value, size);
    message->msg_controllen += CMSG_SPACE(size);
}

static void add_marks(struct msghdr *message, const struct route *path)
{
    int level = path->ipv6 ? SOL_IPV6 : SOL_IP;
    int class = path->traffic_class;
    int hops = path->hop_limit;

    if (class)
        add_control(message, level, path->ipv6 ? IPV6_TCLASS : IP_TOS, &class, sizeof(class));
    if (hops)
        add_control(message, level, path->ipv6 ? IPV6_HOPLIMIT : IP_TTL, &hops, sizeof(hops));
}

/* How many packets one datagram can hold: all of one size, but for a shorter last one. */
static unsigned run_length(const struct outgoing *packets, unsigned count)
{
    unsigned most = MIN(count, (unsigned)LONGEST_DATAGRAM / packets->size);
    unsigned run = 1;

    while (run < most && packets[run - 1].size == packets->size &&
           packets[run].size <= packets->size)
        run++;
    return run;
}

/* Packets that lie back to back share a piece. Returns the number of pieces. */
static size_t join(struct iovec *pieces, const struct outgoing *packets, unsigned count)
{
    size_t used = 0;

    for (unsigned i = 0; i < count; i++) {
        if (i && packets[i - 1].bytes + packets[i - 1].size == packets[i].bytes)
            pieces[used - 1].iov_len += packets[i].size;
        else
            pieces[used++] = (struct iovec){packets[i].bytes, packets[i].size};
    }
    return used;
}

static void submit(struct udp *udp, int fd, struct udp_batch *batch)
{
    for (unsigned at = 0; at < batch->count;) {
        int sent = sendmmsg(fd, batch->messages + at, batch->count - at, 0);

        if (sent > 0) {
            at += sent;
            continue;
        }
        /* Kernels before 6.11 segment only for interfaces that offload checksums. */
        if (errno == EIO && batch->packet_counts[at] > 1)
            udp->segments = false;
        log_debug("%u packets were not sent: %s", batch->packet_counts[at], strerror(errno));
        udp->wire->setup.counters->extended[EXT_PORT_SEND_ERRORS] += batch->packet_counts[at++];
    }
}

void udp_send(struct udp *udp, const struct route *path, struct outgoing *packets, unsigned count)
{
    struct udp_socket *socket = udp_find(udp, path->source_gid);
    struct route actual = *path;
    union udp_address peer;
    socklen_t peer_size = udp_address(udp, path->destination_gid, &peer);
    struct headers headers;
    struct udp_batch batch;

    if (!socket) {
        udp->wire->setup.counters->extended[EXT_PORT_SEND_ERRORS] += count;
        return;
    }
    actual.source_port = ROCE_UDP_PORT;
    actual.flow_label = 0;
    headers_build(&headers, &actual);

    batch.count = 0;
    for (unsigned at = 0, run; at < count; at += run, batch.count++) {
        struct msghdr *message = &batch.messages[batch.count].msg_hdr;

        run = udp->segments ? run_length(packets + at, count - at) : 1;
        /* The kernel numbers the packets of a datagram from 0. */
        for (unsigned id = 0; id < run; id++) {
            headers_fit(&headers, packets[at + id].size, id);
            output_seal(udp->wire, &headers, &packets[at + id]);
        }
        *message = (struct msghdr){
            .msg_name = &peer,
            .msg_namelen = peer_size,
            .msg_iov = batch.pieces + at,
            .msg_iovlen = join(batch.pieces + at, packets + at, run),
            .msg_control = batch.controls[batch.count],
        };
        add_marks(message, path);
        if (run > 1)
            add_control(message, SOL_UDP, UDP_SEGMENT, &packets[at].size, sizeof(uint16_t));
        batch.packet_counts[batch.count] = run;
    }
    submit(udp, socket->watch.fd, &batch);
}
