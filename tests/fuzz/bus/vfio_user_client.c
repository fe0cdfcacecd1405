/*
 * Makes bus calls while the server's replies are changed, held back, made up or cut off. Each call
 * that is accepted must end exactly once, and no descriptor may be left open.
 */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "driver/bus/stand_in.h"
#include "fuzz/input.h"

enum {
    MOST_STEPS = 200,
    NEVER_MS = 3600000,
};

static struct run {
    struct input input;
    struct stand_in server;
    struct message held;
    unsigned accepted;
    struct outcome ended;

    /* An object may be released once its own call has ended. */
    struct bus_context *context;
    struct bus_mapping *mapping;
    struct outcome context_opened, mapped;
} run;

static void count(int error)
{
    run.accepted += !error;
}

static void answer_all(void)
{
    stand_in_serve(&run.server);
}

static void answer_one(void)
{
    struct message reply;

    if (stand_in_prepare_reply(&run.server, &reply))
        stand_in_send(&run.server, &reply, reply.header.size);
}

static void answer_wrongly(void)
{
    struct message reply;

    if (!stand_in_prepare_reply(&run.server, &reply))
        return;
    for (unsigned changes = 1 + input_u8(&run.input) % 4; changes; changes--) {
        size_t at = input_u16(&run.input) % sizeof(reply);

        ((uint8_t *)&reply)[at] = input_u8(&run.input);
    }
    stand_in_send(&run.server, &reply, MIN(reply.header.size, sizeof(reply)));
}

static void answer_with_any_payload(void)
{
    struct message reply;
    size_t size = input_u16(&run.input) % sizeof(reply.payload);

    if (!stand_in_prepare_reply(&run.server, &reply))
        return;
    reply.header.error = input_u8(&run.input);
    reply.header.flags |= reply.header.error ? VFIO_USER_FLAG_ERROR : 0;
    reply.header.size = (uint32_t)(sizeof(reply.header) + size);
    input_bytes(&run.input, reply.payload, size);
    stand_in_send(&run.server, &reply, reply.header.size);
}

static void hold_back_a_reply(void)
{
    stand_in_send(&run.server, &run.held, run.held.header.size);
    stand_in_prepare_reply(&run.server, &run.held);
}

static void send_anything(void)
{
    uint8_t bytes[UINT8_MAX];
    size_t size = input_u8(&run.input);

    input_bytes(&run.input, bytes, size);
    if (size)
        stand_in_send(&run.server, bytes, size);
    else
        stand_in_hang_up(&run.server);
}

static void use_registers(void)
{
    uint32_t offset = input_u32(&run.input);
    int interrupt = eventfd(0, 0);

    count(bus_read(run.server.bus, offset, input_u8(&run.input), note_read, &run.ended));
    bus_write64(run.server.bus, offset, 0);
    bus_set_interrupt(run.server.bus, input_u8(&run.input), interrupt);
    close(interrupt);
}

static void reset(void)
{
    count(bus_reset(run.server.bus, note_done, &run.ended));
}

static void control(void)
{
    json_t *request = json_pack("{ss}", "message", "echoed");

    count(bus_control(run.server.bus, request, STDERR_FILENO, note_control, &run.ended));
    json_decref(request);
}

static void note_twice(void *outcome, int error)
{
    note_done(outcome, error);
    note_done(&run.ended, error);
}

static void open_or_close_context(void)
{
    struct bus_client client = {.arena_size = 1 << 16};

    if (!run.context) {
        run.context_opened.count = 0;
        count(bus_context_open(run.server.bus, &client, note_twice, &run.context_opened,
                               &run.context));
    } else if (run.context_opened.count && (!run.mapping || run.mapped.count)) {
        bus_context_close(run.context, note_done, &run.ended);
        count(0);
        run.context = NULL;
        run.mapping = NULL;
    }
}

static void map(void)
{
    struct bus_range range = {.page_sizes = 0xfffff000};

    range.address = input_u64(&run.input);
    range.key_address = input_u64(&run.input);
    range.length = input_u32(&run.input);
    run.mapped.count = 0;
    if (!range.address) {
        count(bus_allocate(run.context, range.length, note_twice, &run.mapped, &run.mapping));
    } else if (!bus_reserve(run.context, &range, &run.mapping)) {
        int error = bus_map(run.mapping, note_twice, &run.mapped);

        count(error);
        run.mapped.count = error != 0;
    }
}

static void map_or_release(void)
{
    if (!run.context || !run.context_opened.count || run.context_opened.error)
        return;
    if (!run.mapping) {
        map();
    } else if (run.mapped.count) {
        bus_release(run.mapping, note_done, &run.ended);
        count(0);
        run.mapping = NULL;
    }
}

static int lowest_free_descriptors(void)
{
    int fds[16], sum = 0;

    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        sum += fds[i] = eventfd(0, 0);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        close(fds[i]);
    return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct step {
        void (*take)(void);
        bool needs_open_bus;
    } steps[] = {
        {answer_all, false},
        {answer_one, false},
        {answer_wrongly, false},
        {answer_with_any_payload, false},
        {hold_back_a_reply, false},
        {send_anything, false},
        {use_registers, true},
        {reset, true},
        {control, true},
        {open_or_close_context, true},
        {map_or_release, true},
    };
    int descriptors = lowest_free_descriptors();

    log_set_level(LOG_LEVEL_OFF);
    run = (struct run){.input = {data, size}};
    stand_in_start(&run.server, NEVER_MS);
    for (int i = 0; i < MOST_STEPS && run.input.size; i++) {
        const struct step *step = &steps[input_u8(&run.input) % ARRAY_SIZE(steps)];

        if (!step->needs_open_bus || (run.server.opened.count && !run.server.opened.error))
            step->take();
    }
    stand_in_stop(&run.server);
    if (run.ended.count != run.accepted || run.server.opened.count > 1 ||
        run.server.lost.count > 1 || lowest_free_descriptors() != descriptors)
        abort();
    return 0;
}
