/* IP addresses as RoCEv2 holds them: 16 bytes, with IPv4 in its mapped form (::ffff:a.b.c.d). */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#define NET_MAC_SIZE 6

/* An address as text. It is returned by value, so a call can stand in a printf argument list. */
struct net_address_text {
    char text[INET6_ADDRSTRLEN];
};

/* Makes an address from the 4 or 16 bytes, in network order, of an AF_INET or AF_INET6 one. */
struct in6_addr net_address_from_bytes(int family, const void *bytes);

/* Returns AF_INET or AF_INET6. */
int net_address_family(const struct in6_addr *address);

/* Tells whether this is 0.0.0.0 or ::. */
bool net_address_is_any(const struct in6_addr *address);

/* Tells whether this is in 127.0.0.0/8 or is ::1. */
bool net_address_is_loopback(const struct in6_addr *address);

/* Tells whether this is an IPv4 or IPv6 multicast group. */
bool net_address_is_multicast(const struct in6_addr *address);

/* Writes IPv4 in dotted form and IPv6 in its shortest form. */
struct net_address_text net_address_format(const struct in6_addr *address);

/* Reads either form. Returns false if `text` is no address. */
bool net_address_parse(const char *text, struct in6_addr *address);

/* Points at the 4 or 16 bytes that the address has in its own family. */
const void *net_address_bytes(const struct in6_addr *address);

/* Returns 127.0.0.1 for AF_INET and ::1 for AF_INET6. */
struct in6_addr net_address_loopback(int family);
