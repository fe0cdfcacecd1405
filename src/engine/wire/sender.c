/* Sends a burst with one system call, as datagrams that the kernel cuts into its packets. */
#include "engine/wire/sender.h"

#include <errno.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/wire/icmp.h"

enum {
    LONGEST_DATAGRAM = 65535 - ROCE_IPV6_HEADERS,
    REPORTS_AT_ONCE = 64,
};

void outgoing_seal(const struct outgoing *packet, const struct headers *headers)
{
    roce_icrc_seal(headers->ip, packet->bytes, packet->size);
    if (unlikely(packet->bad_bit))
        packet->bytes[(packet->bad_bit - 1) / 8] ^= 1 << (packet->bad_bit - 1) % 8;
}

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

/* Passes on what the network has said, and returns whether it had said anything. */
static bool hear_network(struct udp_sender *sender, int fd, const struct route *route, int error)
{
    struct ext_fault trouble = {.reason = EXT_FAULT_UNREACHABLE};
    unsigned count = 0;

    for (; count < REPORTS_AT_ONCE && icmp_take(fd, &trouble); count++)
        sender->troubled(sender, &trouble);
    sender->counters->extended[EXT_PORT_NETWORK_ERRORS] += count;
    if (!count && (error == ENETUNREACH || error == EHOSTUNREACH || error == EPERM)) {
        memcpy(trouble.peer_gid, route->destination_gid, sizeof(trouble.peer_gid));
        memcpy(trouble.detail, route->source_gid, sizeof(trouble.detail));
        sender->troubled(sender, &trouble);
    }
    return count;
}

static void submit(struct udp_sender *sender, int fd, const struct route *route, unsigned count)
{
    for (unsigned at = 0, tried = count; at < count;) {
        /* Not sendmmsg(): posting and polling are no cancellation points. */
        long sent = syscall(SYS_sendmmsg, fd, sender->messages + at, count - at, MSG_DONTWAIT);
        int error = errno;

        if (likely(sent > 0)) {
            at += sent;
            continue;
        }
        /* A report on an earlier packet fails the next call, which has done nothing wrong. */
        if (hear_network(sender, fd, route, error) && tried != at) {
            tried = at;
            continue;
        }
        /* Kernels before 6.11 segment only for interfaces that offload checksums. */
        sender->unsegmented |= error == EIO && sender->packet_counts[at] > 1;
        sender->counters->extended[EXT_PORT_SEND_ERRORS] += sender->packet_counts[at++];
    }
}

/* The kernel numbers the packets of a datagram from 0. */
static void seal_run(struct udp_sender *sender, struct headers *headers,
                     const struct outgoing *packets, unsigned count)
{
    for (unsigned id = 0; id < count; id++) {
        headers_fit(headers, packets[id].size, id);
        outgoing_seal(&packets[id], headers);
        if (sender->sealed)
            sender->sealed(sender, headers, &packets[id]);
    }
    sender->counters->mana[MANA_COUNTER_TX_PACKETS] += count;
}

bool udp_send(struct udp_sender *sender, const struct route *route, const struct outgoing *packets,
              unsigned count, uint64_t now_ns)
{
    struct outlet *outlet = outlets_find(&sender->outlets, route, now_ns);
    int fd = outlet ? held_fd(&outlet->socket) : -1;

    if (unlikely(fd < 0)) {
        if (outlet)
            outlet_close(outlet);
        sender->counters->extended[EXT_PORT_SEND_ERRORS] += count;
        return false;
    }
    struct route actual = *route;
    union udp_address peer;
    socklen_t peer_size =
        udp_address(&peer, route->destination_gid, ROCE_UDP_PORT, sender->outlets.interface);
    struct headers headers;
    unsigned messages = 0;

    actual.source_port = outlet->port;
    actual.flow_label = 0;
    headers_build(&headers, &actual);
    for (unsigned at = 0, run; at < count; at += run, messages++) {
        struct msghdr *message = &sender->messages[messages].msg_hdr;

        run = sender->unsegmented ? 1 : run_length(packets + at, count - at);
        seal_run(sender, &headers, packets + at, run);
        *message = (struct msghdr){
            .msg_name = &peer,
            .msg_namelen = peer_size,
            .msg_iov = sender->pieces + at,
            .msg_iovlen = join(sender->pieces + at, packets + at, run),
            .msg_control = sender->controls[messages],
        };
        add_marks(message, route);
        if (run > 1)
            add_control(message, SOL_UDP, UDP_SEGMENT, &packets[at].size, sizeof(uint16_t));
        sender->packet_counts[messages] = run;
    }
    submit(sender, fd, route, messages);
    return true;
}
