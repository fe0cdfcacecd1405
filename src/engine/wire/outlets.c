/* Finds a flow's socket, or opens one in place of one that has been idle. */
#include "engine/wire/outlets.h"

#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"

#define IDLE_NS NS_PER_S

enum {
    SOURCE_PORTS = 0xc000, /* RoCEv2's have these bits set */
    PORTS_TRIED = 16,
};

static const struct udp_option options[] = {
    {0, SOL_SOCKET, SO_SNDBUF, UDP_BUFFER_BYTES},
    /* Unconnected and never fragmented, a socket sends the identification 0: the ICRC covers it. */
    {AF_INET, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO},
    {AF_INET, SOL_IP, IP_RECVERR, 1},
    {AF_INET6, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO},
    {AF_INET6, SOL_IPV6, IPV6_RECVERR, 1},
    {AF_INET6, SOL_IPV6, IPV6_AUTOFLOWLABEL, 0},
    {0},
};

void outlet_close(struct outlet *outlet)
{
    held_close(&outlet->socket);
    *outlet = (struct outlet){0};
}

void outlets_close(struct outlets *outlets, const uint8_t *gid)
{
    for (struct outlet *slot = outlets->slots; slot < outlets->slots + outlets->capacity; slot++) {
        if (!gid || !memcmp(slot->gid, gid, sizeof(slot->gid)))
            outlet_close(slot);
    }
}

static bool open_in(struct outlet *slot, const struct outlets *outlets, const struct route *route)
{
    int fd = -EADDRINUSE, interface = (int)outlets->interface;

    outlet_close(slot);
    for (unsigned i = 0; i < PORTS_TRIED && fd == -EADDRINUSE; i++) {
        slot->port = (route->source_port + i) | SOURCE_PORTS;
        fd = udp_open(route->source_gid, slot->port, outlets->interface, options);
    }
    /* IPv4 sends multicast by the interface of its source address, and IPv6 has to be told. */
    if (fd >= 0 && !gid_is_ipv4(route->source_gid))
        setsockopt(fd, SOL_IPV6, IPV6_MULTICAST_IF, &interface, sizeof(interface));
    if (held_adopt(&slot->socket, fd) ||
        (outlets->network && udp_network(fd) != outlets->network)) {
        outlet_close(slot);
        return false;
    }
    memcpy(slot->gid, route->source_gid, sizeof(slot->gid));
    slot->wanted = route->source_port;
    return true;
}

struct outlet *outlets_find(struct outlets *outlets, const struct route *route, uint64_t now_ns)
{
    struct outlet *found = NULL, *oldest = outlets->slots;

    /* The nearest is the flow's own if it has one, and otherwise stays the same for it. */
    for (struct outlet *slot = outlets->slots; slot < outlets->slots + outlets->capacity; slot++) {
        if (slot->used_ns < oldest->used_ns)
            oldest = slot;
        if (slot->used_ns && !memcmp(slot->gid, route->source_gid, sizeof(slot->gid)) &&
            (!found || (slot->wanted ^ route->source_port) < (found->wanted ^ route->source_port)))
            found = slot;
        if (found && found->wanted == route->source_port)
            break;
    }
    if (!found || (found->wanted != route->source_port &&
                   (!oldest->used_ns || now_ns - oldest->used_ns >= IDLE_NS))) {
        if (open_in(oldest, outlets, route))
            found = oldest;
        else if (found == oldest)
            found = NULL;
    }
    if (found)
        found->used_ns = now_ns;
    return found;
}
