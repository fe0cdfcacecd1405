/* The vfio-user client against a server that is slow, wrong or gone. */
#include <errno.h>
#include <unistd.h>

#include "base/macros.h"
#include "extension/vfio_user.h"
#include "stand_in.h"
#include "support/test.h"

#define PATIENT_MS 600000
#define assert_says(text, part) ck_assert_msg(strstr(text, part), "'%s' lacks '%s'", text, part)

static struct stand_in server;
static struct message reply;
static struct outcome first, second;

static void open_bus(unsigned timeout_ms)
{
    stand_in_start(&server, timeout_ms);
    stand_in_serve(&server);
    ck_assert_msg(server.opened.count == 1 && !server.opened.error, "%s", server.opened.reason);
}

static void stop(void)
{
    stand_in_stop(&server);
}

TEST_FIXTURE(NULL, stop);

static void send_reply(void)
{
    stand_in_send(&server, &reply,
                  MAX(sizeof(reply.header), MIN(reply.header.size, sizeof(reply))));
}

static void wait_for(const struct outcome *outcome)
{
    while (!outcome->count)
        ck_assert_int_ge(sd_event_run(server.loop, UINT64_MAX), 0);
}

static struct bus_context *open_context(void)
{
    struct bus_client client = {.arena_size = 1 << 20};
    struct bus_context *context;

    ck_assert_int_eq(bus_context_open(server.bus, &client, NULL, NULL, &context), 0);
    stand_in_serve(&server);
    return context;
}

static struct bus_mapping *map_range(struct bus_context *context)
{
    struct bus_range range = {0x7000123, 10000, 0x7000123, 4096, true};
    struct bus_mapping *mapping;

    ck_assert_int_eq(bus_reserve(context, &range, &mapping), 0);
    ck_assert_int_eq(bus_map(mapping, NULL, NULL), 0);
    stand_in_serve(&server);
    return mapping;
}

/* Each changes one byte of the reply to one command. */
static const struct {
    uint16_t command;
    unsigned at;
    uint8_t value;
    const char *reason;
} wrong_functions[] = {
    {VFIO_USER_VERSION, 0, 3, "speaks vfio-user 3.1"},
    {VFIO_USER_VERSION, 4, '[', "run the rnic-adapter that came with this rnicd"},
    {VFIO_USER_REGION_READ, 16 + 2, 0xb8, "is 1414:00b8, not a MANA virtual function"},
    {VFIO_USER_REGION_READ, 16 + 0x40, 0, "no MSI-X"},
};

TEST_EACH(a_function_that_we_cannot_drive_is_refused, wrong_functions)
{
    stand_in_start(&server, PATIENT_MS);
    while (stand_in_prepare_reply(&server, &reply)) {
        if (reply.header.command == wrong_functions[_i].command)
            reply.payload[wrong_functions[_i].at] = wrong_functions[_i].value;
        send_reply();
    }
    ck_assert_uint_eq(server.opened.count, 1);
    assert_says(server.opened.reason, wrong_functions[_i].reason);
}

TEST_WITH(a_refusal_of_any_step_of_opening_fails_it, 8, TEST_DEFAULT_SECONDS)
{
    stand_in_start(&server, PATIENT_MS);
    for (int step = 0; stand_in_prepare_reply(&server, &reply); step++) {
        if (step == _i) {
            reply.header.flags |= VFIO_USER_FLAG_ERROR;
            reply.header.error = ENOSPC;
        }
        send_reply();
    }
    ck_assert_uint_eq(server.opened.count, 1);
    ck_assert_int_eq(server.opened.error, -ENOSPC);
    assert_says(server.opened.reason, "the adapter failed to");
}

TEST(what_the_function_lacks_is_refused_at_once)
{
    open_bus(PATIENT_MS);
    ck_assert_int_eq(bus_read(server.bus, STAND_IN_BAR_SIZE, 4, NULL, NULL), -ERANGE);
    ck_assert_int_eq(bus_read(server.bus, 0, 3, NULL, NULL), -EINVAL);
    ck_assert_int_eq(bus_write64(server.bus, 4, 0), -ERANGE);
    ck_assert_int_eq(bus_set_interrupt(server.bus, STAND_IN_VECTORS, -1), -ERANGE);
    ck_assert(!stand_in_prepare_reply(&server, &reply));
}

TEST(replies_may_come_in_any_order_and_in_pieces)
{
    struct message later;

    open_bus(PATIENT_MS);
    ck_assert_int_eq(bus_read(server.bus, 0, 2, note_read, &first), 0);
    ck_assert_int_eq(bus_read(server.bus, 8, 8, note_read, &second), 0);
    ck_assert(stand_in_prepare_reply(&server, &later) && stand_in_prepare_reply(&server, &reply));
    for (uint32_t i = 0; i < reply.header.size; i++)
        stand_in_send(&server, (char *)&reply + i, 1);
    ck_assert(!first.count && second.value == 0x5a5a5a5a5a5a5a5a);
    stand_in_send(&server, &later, later.header.size);
    ck_assert_uint_eq(first.value, 0x5a5a);
}

TEST(more_requests_than_the_socket_holds_are_all_answered)
{
    open_bus(PATIENT_MS);
    for (int i = 0; i < 3000; i++)
        ck_assert_int_eq(bus_read(server.bus, 0, 4, note_read, &first), 0);
    stand_in_serve(&server);
    ck_assert(first.count == 3000 && !server.lost.count);
}

static const struct {
    struct vfio_user_header flipped;
    const char *reason;
} breaches[] = {
    {{.id = 0x100}, "answers nothing"},
    {{.command = 1}, "answers nothing"},
    {{.flags = VFIO_USER_TYPE_REPLY}, "answers nothing"},
    {{.size = 4}, "has 16 bytes, and needs 20"},
    {{.size = 32}, "a message of 4 bytes"},
    {{.size = 1 << 30}, "a message of 1073741860 bytes"},
};

TEST_EACH(a_breach_of_the_protocol_loses_the_function, breaches)
{
    open_bus(PATIENT_MS);
    ck_assert_int_eq(bus_read(server.bus, 0, 4, note_read, &first), 0);
    ck_assert(stand_in_prepare_reply(&server, &reply));
    for (size_t i = 0; i < sizeof(reply.header); i++)
        ((uint8_t *)&reply)[i] ^= ((const uint8_t *)&breaches[_i].flipped)[i];
    send_reply();
    assert_says(server.lost.reason, breaches[_i].reason);
    ck_assert(first.count == 1 && first.error == -ENODEV);
    ck_assert_int_eq(bus_write32(server.bus, 0, 0), -ENODEV);
}

TEST(a_server_that_never_answers_is_given_up)
{
    stand_in_start(&server, 1);
    wait_for(&server.opened);
    assert_says(server.opened.reason, "did not answer vfio-user command 1 within 0.001 s");
}

TEST(memory_is_released_after_the_server_has_gone)
{
    open_bus(PATIENT_MS);
    struct bus_context *context = open_context();

    bus_release(map_range(context), note_done, &first);
    map_range(context);
    stand_in_hang_up(&server);
    stand_in_settle(&server);
    bus_context_close(context, note_done, &second);
    stand_in_settle(&server);
    ck_assert_uint_eq(server.lost.count, 1);
    ck_assert(first.count == 1 && !first.error && second.count == 1 && !second.error);
    ck_assert_uint_eq(bus_info(server.bus)->mappings, 0);
}

TEST(a_clients_memory_gets_bus_addresses_and_the_server_hears_nothing)
{
    open_bus(PATIENT_MS);
    struct bus_context *context = open_context();
    struct bus_mapping *mapping = map_range(context);
    uint64_t address = bus_mapping_address(mapping, 0);

    ck_assert_uint_ne(bus_mapping_address(map_range(context), 0), address);
    bus_release(mapping, note_done, &first);
    ck_assert(!stand_in_prepare_reply(&server, &reply));
    ck_assert(first.count == 1 && !first.error);
    ck_assert_uint_eq(bus_mapping_address(map_range(context), 0), address);
}

TEST(an_outcome_can_be_hastened_but_not_past_an_earlier_one)
{
    struct bus_mapping *queue;

    open_bus(PATIENT_MS);
    struct bus_context *context = open_context();

    ck_assert_int_eq(bus_allocate(context, 4096, note_done, &first, &queue), 0);
    ck_assert_int_eq(bus_allocate(context, 4096, note_done, &second, &queue), 0);
    bus_hasten(server.bus, &second);
    ck_assert(!first.count && !second.count);
    bus_hasten(server.bus, &first);
    ck_assert(first.count == 1 && !second.count);
    stand_in_settle(&server);
    ck_assert(first.count == 1 && second.count == 1);
}

static uint64_t first_queue_address(struct bus_context *context)
{
    struct bus_mapping *queue;

    ck_assert_int_eq(bus_allocate(context, 4096, NULL, NULL, &queue), 0);
    stand_in_settle(&server);
    return bus_mapping_address(queue, 0);
}

TEST(an_arenas_bus_addresses_are_used_again_only_if_the_detach_succeeded)
{
    open_bus(PATIENT_MS);
    struct bus_context *context = open_context();
    uint64_t address = first_queue_address(context);

    bus_context_close(context, NULL, NULL);
    stand_in_serve(&server);
    context = open_context();
    ck_assert_uint_eq(first_queue_address(context), address);

    bus_context_close(context, note_done, &first);
    ck_assert(stand_in_prepare_reply(&server, &reply));
    reply.header.flags |= VFIO_USER_FLAG_ERROR;
    reply.header.error = ENODEV; /* which from the bus itself would mean that DMA has stopped */
    send_reply();
    ck_assert_int_eq(first.error, -EIO);
    ck_assert_uint_ne(first_queue_address(open_context()), address);
}

TEST(a_full_arena_refuses_a_queue_and_a_freed_one_comes_back_zeroed)
{
    struct bus_mapping *queue, *other;

    open_bus(PATIENT_MS);
    struct bus_context *context = open_context();

    ck_assert_int_eq(bus_allocate(context, 1 << 20, NULL, NULL, &queue), 0);
    ck_assert_int_eq(bus_allocate(context, 1, NULL, NULL, &other), -ENOMEM);
    assert_says(bus_reason(), "1048576-byte arena");
    stand_in_settle(&server);
    *(char *)queue->host = 1;
    bus_release(queue, NULL, NULL);
    stand_in_settle(&server);
    ck_assert_int_eq(bus_allocate(context, 1 << 20, NULL, NULL, &queue), 0);
    ck_assert_int_eq(*(char *)queue->host, 0);
}

TEST(a_refused_control_request_keeps_the_adapters_words)
{
    json_t *request = json_pack("{ss}", "message", "echoed");

    open_bus(PATIENT_MS);
    ck_assert_int_eq(bus_control(server.bus, request, -1, note_control, &first), 0);
    json_decref(request);
    ck_assert(stand_in_prepare_reply(&server, &reply));
    reply.header.flags |= VFIO_USER_FLAG_ERROR;
    reply.header.error = EINVAL;
    send_reply();
    ck_assert_int_eq(first.error, -EINVAL);
    ck_assert_str_eq(first.reason, "echoed");
}
