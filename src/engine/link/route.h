/* Where packets go, and how their network headers are marked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* GIDs and MACs are in wire order. An IPv4 address is a GID under ::ffff:0:0/96. */
struct route {
    uint8_t source_gid[16];
    uint8_t destination_gid[16];
    uint8_t source_mac[6];
    uint8_t destination_mac[6];
    uint8_t ipv6;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint16_t source_port;
    uint32_t flow_label;
};

/* A Q_Key with this bit may be sent only by a queue pair that has it as its own. */
#define QKEY_PRIVILEGED (1U << 31)

enum {
    GID_IPV4_AT = 12
};

bool gid_is_ipv4(const uint8_t gid[16]);
bool gid_is_group(const uint8_t gid[16]); /* a multicast address of either family */
void gid_from_ipv4(uint8_t gid[16], const void *address);

/* Whether packets on `route` come from where `own` leads, to where it starts. */
static inline bool route_is_reverse(const struct route *route, const struct route *own)
{
    return !memcmp(route->source_gid, own->destination_gid, sizeof(own->source_gid)) &&
           !memcmp(route->destination_gid, own->source_gid, sizeof(own->source_gid));
}

/* Writes the IPv4 or IPv6 header of `size` bytes of UDP. */
void route_write_ip_header(const struct route *route, uint16_t size, uint8_t *header);

/* The ones'-complement sum of `sum` and an even number of bytes, as IP's checksums have it. */
uint16_t ip_sum(uint32_t sum, const uint8_t *bytes, size_t size);

/* A key for hash tables. Two GIDs may share one. */
static inline uint64_t gid_key(const uint8_t gid[16])
{
    uint64_t halves[2];

    memcpy(halves, gid, sizeof(halves));
    return halves[0] * 0x9e3779b97f4a7c15ULL ^ halves[1];
}
