/* How a responder answers requests that are early, repeated or against the rules. */
#include "script.h"

/* Tells the checks to expect a request from the peer, which itself stays silent. */
static struct end *expect(struct end *end, enum roce_operation operation, uint32_t length)
{
    roce_qp_stop(&end->peer->qp);
    world_plan(end->peer, (struct roce_request){.operation = operation, .length = length});
    return end;
}

static struct roce_packet request(enum roce_operation operation, uint32_t psn, uint32_t length)
{
    return (struct roce_packet){
        .operation = operation, .flags = ROCE_ONLY, .psn = psn, .dma_length = length};
}

TEST_EACH(one_ack_covers_the_messages_that_arrive_together, first_psns)
{
    struct end *end = connect_alone(first_psns[_i]);

    for (uint32_t psn = 0; psn < 3; psn++)
        network_inject(expect(end, ROCE_SEND, 0), request(ROCE_SEND, first_psns[_i] + psn, 0), 0);
    world_run(0);
    ck_assert_uint_eq(world.sent, 1);
    ck_assert_uint_eq(sent(0, ROCE_ACKNOWLEDGE, 2)->msn, 3);
}

TEST_EACH(a_queue_pair_that_stops_before_its_turn_sends_the_ack_that_it_owes, first_psns)
{
    struct end *end = expect(connect_alone(first_psns[_i]), ROCE_SEND, 0);

    network_inject(end, request(ROCE_SEND, first_psns[_i], 0), 0);
    network_deliver();
    ck_assert_uint_eq(world.sent, 0);
    roce_qp_stop(&end->qp);
    ck_assert_uint_eq(sent(0, ROCE_ACKNOWLEDGE, 0)->syndrome, ROCE_ACK);
}

TEST_EACH(a_gap_gets_one_nak_however_many_packets_follow_it, first_psns)
{
    struct end *end = connect_alone(first_psns[_i]);

    inject(end, request(ROCE_SEND, 1, 0), 0);
    ck_assert_uint_eq(sent(0, ROCE_ACKNOWLEDGE, 0)->syndrome, ROCE_NAK_SEQUENCE);
    inject(end, request(ROCE_SEND, 2, 0), 0);
    ck_assert_uint_eq(world.sent, 0);
}

TEST_EACH(a_duplicate_atomic_is_answered_again_but_executed_once, first_psns)
{
    struct end *end = expect(connect_alone(first_psns[_i]), ROCE_FETCH_ADD, 8);
    struct roce_packet add = request(ROCE_FETCH_ADD, 0, 0);

    end->peer->word = 100;
    add.operand = 5;
    for (int copy = 0; copy < 2; copy++) {
        inject(end, add, 0);
        ck_assert_uint_eq(sent(0, ROCE_ATOMIC_ACKNOWLEDGE, 0)->operand, 100);
        ck_assert_uint_eq(end->peer->word, 105);
    }
}

TEST_EACH(the_ack_for_a_duplicate_write_stops_short_of_a_later_atomic, first_psns)
{
    struct end *end = expect(connect_alone(first_psns[_i]), ROCE_WRITE, 0);

    expect(end, ROCE_FETCH_ADD, 8);
    inject(end, request(ROCE_WRITE, 0, 0), 0);
    inject(end, request(ROCE_FETCH_ADD, 1, 0), 0);
    inject(end, request(ROCE_WRITE, 0, 0), 0);
    ck_assert_uint_eq(sent(0, ROCE_ACKNOWLEDGE, 0)->syndrome, ROCE_ACK);
}

TEST_EACH(a_duplicate_read_gets_nothing_beyond_what_was_first_allowed, first_psns)
{
    struct end *end = expect(connect_alone(first_psns[_i]), ROCE_READ, 2 * MTU);
    struct roce_packet rest = request(ROCE_READ, 1, MTU + 1);

    inject(end, request(ROCE_READ, 0, 2 * MTU), 0);
    rest.address = MTU;
    inject(end, rest, 0);
    ck_assert_uint_eq(world.sent, 0);
    rest.dma_length = MTU;
    inject(end, rest, 0);
    ck_assert_uint_eq(sent(0, ROCE_READ_RESPONSE, 1)->flags, ROCE_ONLY);
}

TEST_EACH(a_duplicate_read_needs_its_first_key_unless_it_is_empty, first_psns)
{
    for (uint32_t length = 0; length < 2; length++) {
        struct end *end = expect(connect_alone(first_psns[_i]), ROCE_READ, length);
        struct roce_packet read = request(ROCE_READ, 0, length);

        inject(end, read, 0);
        read.rkey++;
        inject(end, read, 0);
        ck_assert_uint_eq(world.sent, !length);
    }
}

static const struct {
    enum roce_verdict verdict;
    enum roce_status status;
} late_refusals[] = {
    {ROCE_REFUSED_ACCESS, ROCE_REMOTE_ACCESS_ERROR},
    {ROCE_REFUSED_OPERATION, ROCE_REMOTE_OPERATION_ERROR},
};

TEST_EACH(a_read_fails_if_its_key_or_memory_goes_before_it_is_served, late_refusals)
{
    world_reset(1, 2);
    struct end *reader = world_connect(1, ROCE_RC, MTU, 0);

    world_plan(reader, (struct roce_request){.operation = ROCE_READ, .length = 1000 * MTU});
    world_run(200 * NS_PER_US);
    ck_assert_uint_gt(reader->jobs->placed, 0);
    reader->peer->late_verdict = late_refusals[_i].verdict;
    ck_assert(world_run(NS_PER_S));
    ck_assert_int_eq(reader->status, late_refusals[_i].status);
}

TEST(a_read_past_the_depth_is_refused_after_those_before_it)
{
    struct end *end = connect_alone(0);

    end->qp.limits.reads_in = 2;
    for (uint32_t psn = 0; psn < 3; psn++)
        network_inject(expect(end, ROCE_READ, 8), request(ROCE_READ, psn, 8), 0);
    world_run(0);
    sent(1, ROCE_READ_RESPONSE, 1);
    ck_assert_uint_eq(sent(2, ROCE_ACKNOWLEDGE, 2)->syndrome, ROCE_NAK_INVALID_REQUEST);
    ck_assert_int_eq(end->violation, ROCE_TOO_MANY_READS);
}

static const struct {
    bool in_message; /* it follows the first packet of a write of three */
    enum roce_violation violation;
    struct roce_packet packet;
} offences[] = {
    {false, ROCE_BAD_OPCODE, {.operation = ROCE_UNKNOWN, .flags = ROCE_ONLY, .opcode = 0x1f}},
    {false, ROCE_BAD_OPCODE, {.operation = ROCE_SEND, .length = MTU}},
    {false, ROCE_BAD_OPCODE, {.operation = ROCE_WRITE, .flags = ROCE_LAST, .length = 4}},
    {false, ROCE_BAD_LENGTH, {.operation = ROCE_SEND, .flags = ROCE_ONLY, .length = MTU + 1}},
    {false, ROCE_BAD_LENGTH, {.operation = ROCE_SEND, .flags = ROCE_FIRST, .length = MTU - 4}},
    {false, ROCE_BAD_LENGTH, {.operation = ROCE_WRITE, .flags = ROCE_ONLY, .length = 4}},
    {false, ROCE_BAD_LENGTH, {.operation = ROCE_WRITE, .flags = ROCE_FIRST, .length = MTU}},
    {false, ROCE_BAD_LENGTH, {.operation = ROCE_READ, .flags = ROCE_ONLY, .dma_length = ~0U}},
    {false, ROCE_MISALIGNED, {.operation = ROCE_FETCH_ADD, .flags = ROCE_ONLY, .address = 4}},
    {true, ROCE_BAD_OPCODE, {.operation = ROCE_SEND, .length = MTU}},
    {true, ROCE_BAD_OPCODE, {.operation = ROCE_WRITE, .flags = ROCE_FIRST, .length = MTU}},
    {true, ROCE_BAD_OPCODE, {.operation = ROCE_READ, .flags = ROCE_ONLY}},
    {true, ROCE_BAD_LENGTH, {.operation = ROCE_WRITE, .flags = ROCE_LAST, .length = MTU}},
    {true, ROCE_BAD_LENGTH, {.operation = ROCE_WRITE, .flags = ROCE_LAST}},
};

TEST_EACH(a_packet_against_the_rules_is_an_invalid_request, offences)
{
    struct end *end = expect(connect_alone(0), ROCE_WRITE, 3 * MTU);
    struct roce_packet first = request(ROCE_WRITE, 0, 3 * MTU);
    struct roce_packet offence = offences[_i].packet;

    first.flags = ROCE_FIRST;
    first.length = MTU;
    if (offences[_i].in_message)
        inject(end, first, 0);
    offence.psn = offences[_i].in_message;
    inject(end, offence, 0);
    ck_assert_uint_eq(sent(0, ROCE_ACKNOWLEDGE, offence.psn)->syndrome, ROCE_NAK_INVALID_REQUEST);
    ck_assert_int_eq(end->violation, offences[_i].violation);
    ck_assert_uint_eq(end->peer->jobs->placed, offences[_i].in_message ? MTU : 0);
    ck_assert(end->stopped);
}
