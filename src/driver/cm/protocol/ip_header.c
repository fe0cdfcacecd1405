/* Reads and writes the IP header of a request. */
#include "cm/protocol/ip_header.h"

#include "net/address.h"

#include <string.h>

/* An IPv4 address is in the last word, after zeros. */
struct wire_header {
    uint8_t version;
    uint8_t ip_version; /* in the high four bits */
    in_port_t source_port;
    struct in6_addr source, destination;
};
_Static_assert(sizeof(struct wire_header) == CM_IP_HEADER_SIZE, "wire_header");

void cm_ip_header_write(const struct cm_ip_header *header, struct cm_message *message)
{
    struct wire_header wire = {
        .ip_version = 6 << 4,
        .source_port = htons(header->source.port),
        .source = header->source.ip,
        .destination = header->destination.ip,
    };

    if (net_address_family(&header->destination.ip) == AF_INET) {
        wire.ip_version = 4 << 4;
        wire.source.s6_addr32[2] = wire.destination.s6_addr32[2] = 0;
    }
    message->service_id = cm_service_id(header->space, header->destination.port);
    memcpy(message->private_data, &wire, sizeof(wire));
}

bool cm_ip_header_read(const struct cm_message *message, struct cm_ip_header *header)
{
    struct wire_header wire;

    memcpy(&wire, message->private_data, sizeof(wire));
    *header = (struct cm_ip_header){
        .space = message->service_id >> 16 == CM_SPACE_IB ? CM_SPACE_IB
                 : message->kind == CM_REQ                ? CM_SPACE_TCP
                                                          : CM_SPACE_UDP,
        .source = {.ip = wire.source, .port = ntohs(wire.source_port)},
        .destination = {.ip = wire.destination, .port = (uint16_t)message->service_id},
    };
    if (wire.version != 0 ||
        message->service_id != cm_service_id(header->space, header->destination.port))
        return false;
    if (wire.ip_version >> 4 != 4)
        return wire.ip_version >> 4 == 6;
    header->source.ip = net_address_from_bytes(AF_INET, &wire.source.s6_addr32[3]);
    header->destination.ip = net_address_from_bytes(AF_INET, &wire.destination.s6_addr32[3]);
    return true;
}
