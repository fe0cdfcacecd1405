/* Opens and closes the sockets on the RoCE port, and has the kernel steer packets among them. */
#include "wire/udp.h"

#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

static const struct udp_option options[] = {
    {0, SOL_SOCKET, SO_REUSEPORT, 1},
    {0, SOL_SOCKET, SO_RCVBUF, UDP_BUFFER_BYTES},
    {0, SOL_UDP, UDP_GRO, 1},
    {AF_INET, SOL_IP, IP_RECVTOS, 1},
    {AF_INET, SOL_IP, IP_RECVTTL, 1},
    {AF_INET6, SOL_IPV6, IPV6_RECVTCLASS, 1},
    {AF_INET6, SOL_IPV6, IPV6_RECVHOPLIMIT, 1},
    /* RoCEv2 sends no UDP checksum, even over IPv6. */
    {AF_INET6, SOL_UDP, UDP_NO_CHECK6_RX, 1},
    {0},
};

/* A device has 16 addresses at most. */
static struct udp_socket *find(struct wire *wire, const uint8_t gid[16])
{
    if (!wire->udp)
        return NULL;
    list_for_each (socket, &wire->udp->sockets, struct udp_socket, link) {
        if (memcmp(socket->gid, gid, sizeof(socket->gid)) == 0)
            return socket;
    }
    return NULL;
}

/*
 * Ours share the port, and so would join another adapter's. A first socket that shares nothing
 * finds out whether it is free. That one keeps to the interface, and so overlooks retired inlets.
 */
static int open_first(const struct udp *udp, const uint8_t gid[16])
{
    uint32_t interface = udp->sender.outlets.interface;
    const struct udp_option alone[] = {{0, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface}, {0}};
    int probe = udp_open(gid, ROCE_UDP_PORT, interface, alone);

    if (probe < 0)
        return probe;
    setsockopt(probe, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    int fd = udp_open(gid, ROCE_UDP_PORT, interface, options);

    close(probe);
    return fd;
}

static uint32_t drops_of(int fd)
{
    uint32_t figures[SK_MEMINFO_VARS] = {0};

    getsockopt(fd, SOL_SOCKET, SO_MEMINFO, figures, &(socklen_t){sizeof(figures)});
    return figures[SK_MEMINFO_DROPS];
}

static void count_overflows(struct udp_socket *socket)
{
    uint32_t total = drops_of(socket->watch.fd);

    for (unsigned i = 0; i < socket->inlet_count; i++)
        total += drops_of(socket->inlets[i]);
    socket->udp->wire->setup.counters->extended[EXT_PORT_RECEIVE_OVERFLOWS] +=
        total - socket->overflows;
    socket->overflows = total;
}

void wire_count_overflows(struct wire *wire)
{
    if (!wire->udp)
        return;
    list_for_each (socket, &wire->udp->sockets, struct udp_socket, link)
        count_overflows(socket);
}

static void close_socket(struct udp_socket *socket)
{
    count_overflows(socket);
    /* A program may hold an inlet for long yet. On an interface that does not exist, it holds no
     * port. */
    for (unsigned i = 0; i < socket->inlet_count; i++) {
        setsockopt(socket->inlets[i], SOL_SOCKET, SO_BINDTOIFINDEX, &(int){INT_MAX}, sizeof(int));
        close(socket->inlets[i]);
    }
    outlets_close(&socket->udp->sender.outlets, socket->gid);
    loop_unwatch(socket->udp->wire->setup.loop, &socket->watch);
    close(socket->watch.fd);
    list_remove(&socket->link);
    free(socket);
}

bool wire_read(struct wire *wire, int fd, const uint8_t gid[16])
{
    bool found = udp_read(&wire->reader, fd, gid);

    wire->setup.delivered(wire->setup.fabric);
    return found;
}

static void readable(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct udp_socket *socket = container_of(watch, struct udp_socket, watch);

    wire_read(socket->udp->wire, watch->fd, socket->gid);
}

int wire_add_address(struct wire *wire, const uint8_t gid[16])
{
    struct udp *udp = wire->udp;

    if (!udp)
        return 0;
    struct udp_socket *socket = calloc(1, sizeof(*socket));
    int fd = socket ? open_first(udp, gid) : -ENOMEM;

    if (fd < 0) {
        free(socket);
        return fd;
    }
    socket->udp = udp;
    socket->watch = (struct loop_watch){.fd = fd, .ready = readable};
    memcpy(socket->gid, gid, sizeof(socket->gid));
    list_append(&udp->sockets, &socket->link);
    wire->setup.directory->interface = udp->sender.outlets.interface;
    wire->setup.directory->network = udp_network(fd);
    int error = loop_watch(udp->wire->setup.loop, &socket->watch, EPOLLIN);

    if (error)
        close_socket(socket);
    return error;
}

void wire_remove_address(struct wire *wire, const uint8_t gid[16])
{
    struct udp_socket *socket = find(wire, gid);

    if (socket)
        close_socket(socket);
}

int wire_steer(struct wire *wire, const uint8_t gid[16], const struct wire_rule *rules,
               unsigned count)
{
    enum {
        OPCODE_AT = 0,
        QPN_AT = 4,
        LAST_RC_OPCODE = 0x1f,
        OWN_SOCKET = 0,
        FIXED = 7
    };
    struct sock_filter code[FIXED + 2 * WIRE_RULES] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, OPCODE_AT),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ROCE_OPCODE_CNP, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_RC_OPCODE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, OWN_SOCKET),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, QPN_AT),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ROCE_PSN_MASK),
    };
    struct sock_fprog program = {FIXED - 1, code};
    const struct udp_socket *socket = find(wire, gid);

    for (const struct wire_rule *rule = rules; rule < rules + count; rule++) {
        code[program.len++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->qpn, 0, 1);
        code[program.len++] =
            (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, OWN_SOCKET + 1 + rule->inlet);
    }
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, OWN_SOCKET);
    if (!socket)
        return -ENODEV;
    return setsockopt(socket->watch.fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
                      sizeof(program))
               ? -errno
               : 0;
}

int wire_add_inlet(struct wire *wire, const uint8_t gid[16])
{
    struct udp_socket *socket = find(wire, gid);

    /* One at a link-local address is bound to its interface for good, so it could not be retired.
     */
    if (!socket || socket->inlet_count == WIRE_INLETS || (gid[0] == 0xfe && gid[1] >> 6 == 2))
        return -ENOSPC;
    /* With no rules the kernel would share the packets out. */
    int error = socket->inlet_count ? 0 : wire_steer(wire, gid, NULL, 0);
    int fd =
        error ? error : udp_open(gid, ROCE_UDP_PORT, wire->udp->sender.outlets.interface, options);

    if (fd >= 0)
        socket->inlets[socket->inlet_count++] = fd;
    return fd;
}

static void capture_sealed(struct udp_sender *sender, struct headers *headers,
                           const struct outgoing *packet)
{
    capture_packet(&container_of(sender, struct udp, sender)->wire->capture, headers, packet->bytes,
                   packet->size);
}

static void report_trouble(struct udp_sender *sender, const struct ext_fault *trouble)
{
    const struct wire *wire = container_of(sender, struct udp, sender)->wire;

    wire->setup.troubled(wire->setup.fabric, trouble);
}

int udp_create(struct wire *wire, const char *interface, struct udp **result)
{
    unsigned index = if_nametoindex(interface);
    struct udp *udp = *result = index ? calloc(1, sizeof(*udp)) : NULL;

    if (!udp)
        return index ? -ENOMEM : -ENODEV;
    udp->wire = wire;
    list_init(&udp->sockets);
    udp->sender.counters = wire->setup.counters;
    udp->sender.outlets = (struct outlets){udp->outlets, UDP_OUTLETS, .interface = index};
    udp->sender.sealed = capture_sealed;
    udp->sender.troubled = report_trouble;
    return 0;
}

void udp_destroy(struct udp *udp)
{
    if (!udp)
        return;
    list_for_each_safe (socket, &udp->sockets, struct udp_socket, link)
        close_socket(socket);
    outlets_close(&udp->sender.outlets, NULL);
    free(udp);
}
