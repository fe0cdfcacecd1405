/* Where packets go, and how their network headers are marked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* GIDs and MACs are in wire order. An IPv4 address is a GID under ::ffff:0:0/96. */
struct path {
    uint8_t source_gid[16];
    uint8_t destination_gid[16];
    uint8_t source_mac[6];
    uint8_t destination_mac[6];
    bool ipv6;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint16_t source_port;
    uint32_t flow_label;
};
