/* Takes in packets: from sockets, from frames, and from this adapter itself. */
#include <errno.h>
#include <string.h>

#include "wire/state.h"

static void count(struct wire *wire, enum ext_port_counter counter)
{
    wire->setup.counters->extended[counter]++;
}

static bool link_is_up(struct wire *wire)
{
    if (wire->fault.settings.link_down)
        count(wire, EXT_PORT_FAULTS_INJECTED);
    return !wire->fault.settings.link_down;
}

static bool inspect(struct udp_reader *reader, struct headers *headers, const uint8_t *bytes,
                    size_t size)
{
    struct wire *wire = container_of(reader, struct wire, reader);

    if (!link_is_up(wire))
        return false;
    memcpy(headers->ethernet, wire->setup.mac, sizeof(wire->setup.mac));
    capture_packet(&wire->capture, headers, bytes, size);
    return true;
}

static void deliver(struct udp_reader *reader, const struct route *route,
                    struct roce_packet *segment)
{
    const struct wire *wire = container_of(reader, struct wire, reader);

    wire->setup.deliver(wire->setup.fabric, route, segment);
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

static void take_arrivals(struct agenda_task *task)
{
    struct wire *wire = container_of(task, struct wire, task);
    struct list taken;

    list_init(&taken);
    list_splice(&taken, &wire->arrivals);
    list_for_each (copy, &taken, struct packet_copy, link) {
        if (link_is_up(wire))
            udp_reader_take(&wire->reader, &copy->path, &copy->headers, copy->bytes, copy->size);
    }
    wire->setup.delivered(wire->setup.fabric);
    packet_copies_free(&taken);
}

void input_init(struct wire *wire)
{
    list_init(&wire->arrivals);
    agenda_task_init(&wire->task, take_arrivals);
    wire->reader.counters = wire->setup.counters;
    wire->reader.inspect = inspect;
    wire->reader.deliver = deliver;
}

bool wire_take_frame(struct wire *wire, const uint8_t *frame, size_t size)
{
    struct headers headers;
    struct route path;
    const uint8_t *packet = NULL;
    int length = headers_parse(&headers, &path, frame, size, &packet);

    if (length == -ENOMSG ||
        (!gid_is_group(path.destination_gid) &&
         (!directory_has_address(wire->setup.directory, path.destination_gid) ||
          memcmp(path.destination_mac, wire->setup.mac, sizeof(path.destination_mac)) != 0)))
        return false;
    if (length < 0)
        count(wire, EXT_PORT_MALFORMED);
    else if (input_queue(wire, &path, &headers, packet, length))
        capture_packet(&wire->capture, &headers, packet, length);
    else
        count(wire, EXT_PORT_RECEIVE_OVERFLOWS);
    return true;
}
