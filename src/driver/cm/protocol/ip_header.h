/* How IP addresses and ports ride in a REQ or a SIDR_REQ: InfiniBand's annex A11. */
#pragma once

#include "cm/protocol/message.h"

/* It takes the start of the private data. */
#define CM_IP_HEADER_SIZE 36

/* The values are the ones in a service ID, and librdmacm's. */
enum cm_port_space {
    CM_SPACE_TCP = 0x106,
    CM_SPACE_UDP = 0x111,
    CM_SPACE_IB = 0x13f, /* takes queue pairs of every type */
};

struct cm_address {
    struct in6_addr ip; /* IPv4 in its mapped form */
    uint16_t port;      /* host order */
    uint32_t scope;     /* the interface of a link-local address; never sent */
};

struct cm_ip_header {
    enum cm_port_space space;
    struct cm_address source, destination;
};

static inline uint64_t cm_service_id(enum cm_port_space space, uint16_t port)
{
    return (uint64_t)space << 16 | port;
}

/* Sets the service ID and the first CM_IP_HEADER_SIZE bytes of private data. */
void cm_ip_header_write(const struct cm_ip_header *header, struct cm_message *message);

/* Returns false if the request is not for an IP port of the space that suits its kind. */
bool cm_ip_header_read(const struct cm_message *message, struct cm_ip_header *header);
