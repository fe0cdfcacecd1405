/*
 * Starts a device, uses everything on it and deletes it, while the input spoils the PF's replies
 * and adds entries to the daemon's queues. Nothing may crash, hang or leak.
 *
 * After a byte that chooses the kind of function, the input is a list of steps: how many commands
 * to leave alone, what to do to the next, and that action's operands.
 */
#include "device/statistics.h"
#include "extension/event.h"
#include "fuzz/input.h"
#include "mana/queue.h"
#include "rdma/statistics.h"
#include "scripted/daemon.h"
#include "service/service.h"

#define STEPS_MAX 16

enum action {
    SET_WORD,
    SET_BYTES,
    SET_LENGTH,
    WITHHOLD,
    REPEAT,
    ADD_COMPLETION,
    ADD_CHANNEL_EVENT,
    ADD_ADAPTER_EVENT,
    ANNOUNCE_FAULTS,
    ACTIONS,
};

static struct input input;
static unsigned int steps, commands_to_spare;

static void add_event(uint32_t eq)
{
    uint8_t type = input_u8(&input);
    uint32_t data = input_u32(&input);

    script_event(eq, type, data, input_u32(&input));
}

static void add_completion(void)
{
    uint32_t info = input_u32(&input) & ~MANA_PUT(MANA_ENTRY_OWNER, MANA_OWNER_LAPS - 1);
    uint32_t position = input_u32(&input);

    script_completion(info, position, input_u32(&input));
}

static void overwrite(struct reply *reply, size_t length)
{
    size_t at = input_u16(&input) * sizeof(uint32_t) % reply->length;

    input_bytes(&input, reply->message.bytes + at, MIN(length, reply->length - at));
}

static void act(struct reply *reply)
{
    switch (input_u8(&input) % ACTIONS) {
    case SET_WORD:
        overwrite(reply, sizeof(uint32_t));
        break;
    case SET_BYTES:
        overwrite(reply, input_u8(&input));
        break;
    case SET_LENGTH:
        reply->length = input_u16(&input);
        break;
    case WITHHOLD:
        reply->withheld = true;
        break;
    case REPEAT:
        script_send(reply);
        break;
    case ADD_COMPLETION:
        add_completion();
        break;
    case ADD_CHANNEL_EVENT:
        add_event(SCRIPT_CHANNEL_EQ);
        break;
    case ADD_ADAPTER_EVENT:
        add_event(script.fatal_eq);
        break;
    default:
        script_event(script.fatal_eq, EXT_EQE_EVENT, EXT_EVENT_FAULTS, 0);
    }
}

static void spoil(UNUSED const union message *request, struct reply *reply)
{
    if (!input.size || steps == STEPS_MAX || commands_to_spare--)
        return;
    steps++;
    act(reply);
    commands_to_spare = input_u8(&input) % 64;
}

static void read_statistics(UNUSED void *unused)
{
    struct device *device = daemon_device();
    json_t *port = NULL, *qps = NULL;
    struct refusal why;

    if (device_hold(device, &why))
        return;
    device_statistics(device, &port, &why);
    qp_statistics(device, 0, &qps, &why);
    device_drop(device);
    json_decref(port);
    json_decref(qps);
}

static void use_device(void)
{
    struct peer peer;

    if (!peer_open(&peer)) {
        int64_t pd = peer_call(&peer, "pd.create", " ");
        int64_t qp = peer_create_qp(&peer, pd, peer_create_cq(&peer));

        peer_use_everything(&peer);
        peer_call(&peer, "qp.query", "'qp':%d", (int)qp);
        daemon_run(read_statistics, NULL);
    }
    peer_disconnect(&peer);
    run_until(!service_clients());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = (struct input){data, size};
    uint8_t kind = input_u8(&input);

    steps = 0;
    commands_to_spare = input_u8(&input);
    daemon_open();
    script.extended = kind & 1;
    script.client_maps = kind & 2;
    script.depth = 1 + (kind >> 2) % 16;
    script.lies = true;
    script.after = spoil;
    if (!daemon_add_device(1))
        use_device();
    daemon_close();
    return 0;
}
