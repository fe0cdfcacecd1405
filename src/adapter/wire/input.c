/* Checks arriving packets, and hands on those that are intact. */
#include <errno.h>
#include <string.h>

#include "wire/state.h"

static void count(struct wire *wire, enum ext_port_counter counter)
{
    wire->setup.counters->extended[counter]++;
}

void input_take(struct wire *wire, const struct route *path, struct headers *headers,
                bool from_socket, uint8_t *bytes, size_t size)
{
    struct roce_packet packet;

    if (wire->fault.settings.link_down) {
        count(wire, EXT_PORT_FAULTS_INJECTED);
        return;
    }
    int error = roce_packet_parse(&packet, bytes, size);
    bool lacks_id = from_socket && !path->ipv6;
    bool intact = error != -EBADMSG && (lacks_id ? roce_icrc_recover_id(headers->ip, bytes, size)
                                                 : roce_icrc_check(headers->ip, bytes, size));

    wire->setup.counters->mana[MANA_COUNTER_RX_PACKETS]++;
    if (from_socket)
        capture_packet(&wire->capture, headers, bytes, size);

    if (!intact)
        count(wire, error == -EBADMSG ? EXT_PORT_MALFORMED : EXT_PORT_ICRC_ERRORS);
    else if (error)
        count(wire, EXT_PORT_PKEY_VIOLATIONS);
    else if (packet.service == ROCE_RC || packet.service == ROCE_UC ||
             (packet.service == ROCE_UD && packet.operation == ROCE_SEND))
        wire->setup.deliver(wire->setup.fabric, path, &packet);
    else if (packet.opcode == ROCE_OPCODE_CNP)
        wire->setup.counters->mana[MANA_COUNTER_CNPS_RECEIVED]++;
    else
        count(wire, EXT_PORT_UNEXPECTED);
}

bool input_queue(struct wire *wire, const struct route *path, const struct headers *headers,
                 const uint8_t *bytes, size_t size)
{
    struct packet_copy *copy = packet_copy_create(path, bytes, size);

    if (copy) {
        copy->headers = *headers;
        list_append(&wire->arrivals, &copy->link);
        agenda_schedule(&wire->setup.loop->agenda, &wire->task);
    }
    return copy;
}

void input_take_arrivals(struct agenda_task *task)
{
    struct wire *wire = container_of(task, struct wire, task);
    struct list taken;

    list_init(&taken);
    list_splice(&taken, &wire->arrivals);
    list_for_each (copy, &taken, struct packet_copy, link)
        input_take(wire, &copy->path, &copy->headers, false, copy->bytes, copy->size);
    wire->setup.delivered(wire->setup.fabric);
    packet_copies_free(&taken);
}

bool wire_take_frame(struct wire *wire, const uint8_t *frame, size_t size)
{
    struct headers headers;
    struct route path;
    const uint8_t *packet = NULL;
    int length = headers_parse(&headers, &path, frame, size, &packet);

    if (length == -ENOMSG || !directory_has_address(wire->setup.directory, path.destination_gid) ||
        memcmp(path.destination_mac, wire->setup.mac, sizeof(path.destination_mac)) != 0)
        return false;
    if (length < 0)
        count(wire, EXT_PORT_MALFORMED);
    else if (input_queue(wire, &path, &headers, packet, length))
        capture_packet(&wire->capture, &headers, packet, length);
    else
        count(wire, EXT_PORT_RECEIVE_OVERFLOWS);
    return true;
}
