/* Feeds one protocol agent datagrams, its owners' calls and the passing of time, in any order. */
#include <stdlib.h>

#include "cm/protocol/agent.h"
#include "cm/protocol/ip_header.h"
#include "fuzz/input.h"

#define OWNERS 4
#define HOUR_NS 3600000000000ULL

static struct cm_agent agent;
static struct cm_connection *owned[OWNERS];
static uint64_t now, wake, serial;
static const struct in6_addr addresses[] = {{.s6_addr[15] = 1}, {.s6_addr[15] = 2}};

static uint64_t now_ns(struct cm_agent *unused UNUSED)
{
    return now;
}

/* Small, so that an input soon finds a connection's ID. */
static uint64_t next_serial(struct cm_agent *unused UNUSED)
{
    return serial++;
}

static void wake_at(struct cm_agent *unused UNUSED, uint64_t time_ns)
{
    wake = time_ns;
}

static void check_sent(struct cm_agent *unused UNUSED, const struct cm_path *path UNUSED,
                       const uint8_t *mad)
{
    struct cm_message message;

    if (!cm_message_decode(mad, CM_MAD_SIZE, &message))
        abort();
}

static int on_request(struct cm_connection *connection, const struct cm_message *message)
{
    struct cm_connection **slot = &owned[message->transaction % OWNERS];
    struct cm_ip_header header;

    if (*slot)
        return cm_ip_header_read(message, &header) ? CM_REQUEST_BUSY : CM_REJECT_INVALID_SERVICE;
    *slot = connection;
    connection->owner = slot;
    return 0;
}

static void on_notice(struct cm_connection *connection, enum cm_notice notice UNUSED,
                      const struct cm_message *message)
{
    if (*(struct cm_connection **)connection->owner != connection || message->kind >= CM_KINDS)
        abort();
}

static struct cm_message read_message(struct input *input)
{
    struct cm_message message = {.path = {.local = addresses[1], .remote = addresses[0]}};

    message.kind = input_u8(input) % CM_KINDS;
    message.transaction = input_u8(input);
    message.local_id = input_u8(input) % 16;
    message.remote_id = input_u8(input) % 16;
    message.terms.qpn = input_u8(input) % 4;
    message.local_timeout = message.path.ack_timeout = message.max_retries = input_u8(input);
    return message;
}

/* A well-formed message, and then perhaps any bytes over any part of it. */
static void receive(struct input *input, uint8_t how)
{
    struct cm_message message = read_message(input);
    uint8_t mad[CM_MAD_SIZE];

    cm_message_encode(&message, mad);
    if (how & 0x10) {
        size_t at = input_u8(input), length = input_u8(input);

        input_bytes(input, mad + at, MIN(length, sizeof(mad) - at));
    }
    cm_agent_receive(&agent, &addresses[how & 0x20 ? 0 : 1], &addresses[0], mad,
                     how == UINT8_MAX ? input_u8(input) : sizeof(mad));
}

static void act(struct input *input, uint8_t how)
{
    struct cm_connection **slot = &owned[how / 64];
    struct cm_message message = {.path = {.local = addresses[0], .remote = addresses[1]}};
    unsigned choice = input_u8(input);

    message.kind = choice & 0x80 ? CM_SIDR_REQ : CM_REQ;
    if (!*slot) {
        cm_connect(&agent, &message, slot, slot);
    } else if (choice % 5 == 0) {
        cm_release(*slot);
        *slot = NULL;
    } else if (choice % 5 < 3) {
        (choice % 5 == 1 ? cm_accept : cm_reject)(*slot, &message);
    } else {
        (choice % 5 == 3 ? cm_disconnect : cm_establish)(*slot);
    }
}

static void pass(uint64_t duration_ns)
{
    uint64_t until = now + duration_ns;

    while (wake <= until) {
        now = wake;
        wake = UINT64_MAX;
        cm_agent_expire(&agent);
    }
    now = until;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct cm_agent_ops ops = {now_ns,     next_serial, wake_at,
                                            check_sent, on_request,  on_notice};
    struct input input = {data, size};

    now = serial = 0;
    wake = UINT64_MAX;
    cm_agent_init(&agent, &ops, 1);
    while (input.size) {
        uint8_t how = input_u8(&input);

        if (how % 4 == 0)
            pass(1ULL << (how / 4 % 38));
        else
            (how % 4 == 1 ? act : receive)(&input, how);
    }
    for (size_t i = 0; i < OWNERS; i++) {
        if (owned[i])
            cm_release(owned[i]);
        owned[i] = NULL;
    }
    /* Whatever a peer has said, nothing outlasts its owner for long. */
    pass(HOUR_NS);
    if (agent.by_id.count || agent.by_peer.count || agent.by_qp.count)
        abort();
    cm_agent_clear(&agent);
    return 0;
}
