/* Checks arriving packets, and hands them to their queue pairs in runs. */
#include <errno.h>
#include <string.h>

#include "wire/connection.h"

static void count(struct wire *wire, enum ext_port_counter counter)
{
    wire->counters->extended[counter]++;
}

/* The queue pair with this number, if it is connected and on the wire. */
static struct wire_qp *find_connection(struct wire *wire, uint32_t qpn)
{
    const struct qp *qp = rdma_find_qp(wire->setup.rdma, qpn);

    return qp && qp->carrier == &wire->carrier ? qp->carrier_state : NULL;
}

void input_flush(struct wire *wire)
{
    unsigned packets = wire->batch.count;
    struct wire_qp *connection = packets ? find_connection(wire, wire->batch.qpn) : NULL;

    wire->batch.count = 0;
    if (connection)
        roce_qp_receive(&connection->roce, wire->batch.packets, packets);
}

static void take_connected(struct wire *wire, const struct path *path,
                           const struct roce_packet *packet)
{
    if (packet->qpn != wire->batch.qpn || wire->batch.count == ROCE_BURST_PACKETS)
        input_flush(wire);

    struct wire_qp *connection = find_connection(wire, packet->qpn);
    if (!connection) {
        count(wire, EXT_PORT_UNDELIVERABLE);
        return;
    }
    const struct path *own = &connection->qp->attributes.path;
    if (memcmp(path->source_gid, own->destination_gid, sizeof(path->source_gid)) != 0 ||
        memcmp(path->destination_gid, own->source_gid, sizeof(path->source_gid)) != 0) {
        count(wire, EXT_PORT_WRONG_SOURCE);
        return;
    }
    connection->heard_at = wire->port.now;
    wire->batch.qpn = packet->qpn;
    wire->batch.packets[wire->batch.count++] = *packet;
}

static void take_datagram(struct wire *wire, const struct path *path,
                          const struct roce_packet *packet)
{
    const struct datagram datagram = {
        .path = *path,
        .source_qpn = packet->source_qpn,
        .destination_qpn = packet->qpn,
        .qkey = packet->qkey,
        .psn = packet->psn,
        .solicited = packet->flags & ROCE_SOLICITED,
        .has_immediate = packet->flags & ROCE_IMMEDIATE,
        .immediate = packet->immediate,
        .payload = packet->payload,
        .length = packet->length,
    };

    /* A disconnection must not overtake the data that came before it. */
    input_flush(wire);
    datagram_deliver(wire->setup.rdma, &datagram);
}

static bool is_intact(const struct path *path, struct headers *headers, enum origin origin,
                      const uint8_t *bytes, size_t size)
{
    if (origin == ORIGIN_SOCKET && !path->ipv6)
        return roce_icrc_recover_id(headers->ip, bytes, size);
    return roce_icrc_check(headers->ip, bytes, size);
}

void input_take(struct wire *wire, const struct path *path, struct headers *headers,
                enum origin origin, uint8_t *bytes, size_t size)
{
    struct roce_packet packet;

    if (wire->fault.settings.link_down) {
        count(wire, EXT_PORT_FAULTS_INJECTED);
        return;
    }
    int error = roce_packet_parse(&packet, bytes, size);
    bool intact = error != -EBADMSG && is_intact(path, headers, origin, bytes, size);

    wire->counters->mana[MANA_COUNTER_RX_PACKETS]++;
    if (origin == ORIGIN_SOCKET)
        capture_packet(&wire->capture, headers, bytes, size);

    if (!intact)
        count(wire, error == -EBADMSG ? EXT_PORT_MALFORMED : EXT_PORT_ICRC_ERRORS);
    else if (error)
        count(wire, EXT_PORT_PKEY_VIOLATIONS);
    else if (packet.service == ROCE_RC || packet.service == ROCE_UC)
        take_connected(wire, path, &packet);
    else if (packet.service == ROCE_UD && packet.operation == ROCE_SEND)
        take_datagram(wire, path, &packet);
    else if (packet.opcode == ROCE_OPCODE_CNP)
        wire->counters->mana[MANA_COUNTER_CNPS_RECEIVED]++;
    else
        count(wire, EXT_PORT_UNEXPECTED);
}

void input_take_arrivals(struct wire *wire)
{
    struct list taken;

    list_init(&taken);
    list_splice(&taken, &wire->arrivals);
    list_for_each (parcel, &taken, struct parcel, link)
        input_take(wire, &parcel->path, &parcel->headers, ORIGIN_WHOLE, parcel->bytes,
                   parcel->size);
    input_flush(wire);
    parcels_free(&taken);
}

bool wire_take_frame(struct wire *wire, const uint8_t *frame, size_t size)
{
    struct headers headers;
    struct path path;
    const uint8_t *packet = NULL;
    int length = headers_parse(&headers, &path, frame, size, &packet);

    if (length == -ENOMSG || !rdma_has_address(wire->setup.rdma, path.destination_gid) ||
        memcmp(path.destination_mac, wire->setup.mac, sizeof(path.destination_mac)) != 0)
        return false;
    if (length < 0) {
        count(wire, EXT_PORT_MALFORMED);
        return true;
    }

    struct parcel *parcel = parcel_create(&path, packet, length);
    if (!parcel) {
        count(wire, EXT_PORT_RECEIVE_OVERFLOWS);
        return true;
    }
    capture_packet(&wire->capture, &headers, packet, length);
    parcel->headers = headers;
    list_append(&wire->arrivals, &parcel->link);
    loop_schedule(wire->setup.loop, &wire->task);
    return true;
}
