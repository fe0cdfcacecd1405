/* Conversions and tests on IP addresses in their 16-byte form. */
#include "net/address.h"

#include <arpa/inet.h>
#include <string.h>

#define IPV4_AT 12

struct in6_addr net_address_from_bytes(int family, const void *bytes)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    if (family == AF_INET)
        memcpy(&address.s6_addr[IPV4_AT], bytes, sizeof(struct in_addr));
    else
        memcpy(&address, bytes, sizeof(address));
    return address;
}

int net_address_family(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6;
}

const void *net_address_bytes(const struct in6_addr *address)
{
    return &address->s6_addr[IN6_IS_ADDR_V4MAPPED(address) ? IPV4_AT : 0];
}

bool net_address_is_any(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return address->s6_addr32[3] == INADDR_ANY;
    return IN6_IS_ADDR_UNSPECIFIED(address);
}

bool net_address_is_loopback(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return address->s6_addr[IPV4_AT] == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(address);
}

bool net_address_is_multicast(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return IN_MULTICAST(ntohl(address->s6_addr32[3]));
    return IN6_IS_ADDR_MULTICAST(address);
}

struct in6_addr net_address_loopback(int family)
{
    const in_addr_t ipv4 = htonl(INADDR_LOOPBACK);

    return family == AF_INET ? net_address_from_bytes(AF_INET, &ipv4) : in6addr_loopback;
}

struct net_address_text net_address_format(const struct in6_addr *address)
{
    struct net_address_text out;

    inet_ntop(net_address_family(address), net_address_bytes(address), out.text, sizeof(out.text));
    return out;
}

bool net_address_parse(const char *text, struct in6_addr *address)
{
    struct in_addr ipv4;

    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = net_address_from_bytes(AF_INET, &ipv4);
    return true;
}
