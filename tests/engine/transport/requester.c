/* What a requester sends and completes when its peer's answers are lost, late or wrong. */
#include "script.h"

static struct end *start(uint32_t psn, enum roce_operation operation, uint32_t length)
{
    struct end *end = connect_alone(psn);

    world_plan(end, (struct roce_request){.operation = operation, .length = length});
    return end;
}

static void acknowledge(struct end *end, uint32_t psn, uint8_t syndrome)
{
    inject(end,
           (struct roce_packet){
               .operation = ROCE_ACKNOWLEDGE, .flags = ROCE_ONLY, .syndrome = syndrome, .psn = psn},
           0);
}

/* A response of a read from address 0 that started at the first PSN. */
static void respond(struct end *end, uint32_t psn, uint8_t flags, uint32_t length)
{
    inject(end,
           (struct roce_packet){
               .operation = ROCE_READ_RESPONSE, .flags = flags, .psn = psn, .length = length},
           (uint64_t)psn * MTU);
}

/* A read of four packets and a byte, whose second response is lost. */
static struct end *retry_a_read(uint32_t psn)
{
    struct end *end = start(psn, ROCE_READ, 4 * MTU + 1);

    world_run(0);
    respond(end, 0, ROCE_FIRST, MTU);
    respond(end, 2, 0, MTU);
    return end;
}

TEST_EACH(each_retry_of_a_read_asks_for_just_the_missing_bytes, first_psns)
{
    struct end *end = retry_a_read(first_psns[_i]);

    ck_assert_uint_eq(sent(0, ROCE_READ, 1)->address, MTU);
    ck_assert_uint_eq(world.log->dma_length, 3 * MTU + 1);
    respond(end, 1, ROCE_FIRST, MTU);
    respond(end, 2, 0, MTU);
    respond(end, 4, ROCE_LAST, 1);
    ck_assert_uint_eq(sent(0, ROCE_READ, 3)->address, 3ULL * MTU);
    ck_assert_uint_eq(world.log->dma_length, MTU + 1);
}

TEST_EACH(retries_of_an_empty_read_carry_key_0_and_its_own_in_turn, first_psns)
{
    struct end *end = start(first_psns[_i], ROCE_READ, 0);

    end->jobs->request.rkey = 77;
    world_run(50 * NS_PER_MS);
    for (unsigned i = 0; i < 4; i++)
        ck_assert_uint_eq(sent(i, ROCE_READ, 0)->rkey, i % 2 ? 0 : 77);
}

static const struct {
    uint32_t read_length;
    struct roce_request next;
    bool waits;
} after_a_read[] = {
    {1, {.operation = ROCE_WRITE}, true},
    {1, {.operation = ROCE_READ}, true},
    {0, {.operation = ROCE_WRITE, .length = 1}, true},
    {0, {.operation = ROCE_READ, .length = 1}, true},
    {1, {.operation = ROCE_WRITE, .length = 1}, false},
    {1, {.operation = ROCE_SEND}, false},
    {0, {.operation = ROCE_READ}, false},
    {0, {.operation = ROCE_SEND, .length = 1}, false},
};

TEST_EACH(a_change_to_or_from_empty_accesses_waits_for_reads, after_a_read)
{
    struct end *end = start(0, ROCE_READ, after_a_read[_i].read_length);

    world_plan(end, after_a_read[_i].next);
    world_run(0);
    ck_assert_uint_eq(world.sent, after_a_read[_i].waits ? 1 : 2);
    respond(end, 0, ROCE_ONLY, after_a_read[_i].read_length);
    ck_assert_uint_eq(world.sent, after_a_read[_i].waits);
}

TEST_EACH(a_retried_read_may_go_on_with_middle_and_end_with_only, first_psns)
{
    struct end *end = retry_a_read(first_psns[_i]);

    for (uint32_t psn = 1; psn < 4; psn++)
        respond(end, psn, 0, MTU);
    world_run(20 * NS_PER_MS);
    ck_assert_uint_eq(sent(0, ROCE_READ, 4)->dma_length, 1);
    respond(end, 4, ROCE_ONLY, 1);
    ck_assert_uint_eq(end->completed, 1);
    ck_assert_uint_eq(end->jobs->placed, 4 * MTU + 1);
}

TEST_EACH(first_is_refused_anywhere_but_at_the_retrys_psn, first_psns)
{
    struct end *end = retry_a_read(first_psns[_i]);

    respond(end, 1, ROCE_FIRST, MTU);
    ck_assert_int_eq(end->status, ROCE_SUCCESS);
    respond(end, 2, ROCE_FIRST, MTU);
    ck_assert_int_eq(end->status, ROCE_BAD_RESPONSE);
}

TEST_EACH(only_is_refused_while_more_than_one_packet_remains, first_psns)
{
    struct end *end = retry_a_read(first_psns[_i]);

    respond(end, 1, ROCE_ONLY, MTU);
    ck_assert_int_eq(end->status, ROCE_BAD_RESPONSE);
}

TEST_EACH(an_ack_beyond_a_read_whose_response_is_lost_sends_the_read_again, first_psns)
{
    struct end *end = start(first_psns[_i], ROCE_WRITE, 8);

    world_plan(end, (struct roce_request){.operation = ROCE_READ, .address = MTU, .length = 8});
    world_plan(end, (struct roce_request){.operation = ROCE_WRITE, .length = 8});
    world_run(0);
    acknowledge(end, 2, ROCE_ACK);
    ck_assert_uint_eq(end->completed, 1);
    sent(0, ROCE_READ, 1);
    sent(1, ROCE_WRITE, 2);
    respond(end, 1, ROCE_ONLY, 8);
    acknowledge(end, 2, ROCE_ACK);
    ck_assert_uint_eq(end->completed, 3);
}

TEST(a_long_read_goes_in_pieces_that_keep_to_the_window_and_the_read_depth)
{
    for (unsigned depth = 1; depth <= 2; depth++) {
        struct end *end = start(0, ROCE_READ, 1000 * MTU);
        uint32_t piece = ROCE_WINDOW_INITIAL / depth;

        end->qp.limits.reads_out = depth;
        world_run(0);
        ck_assert_uint_eq(world.sent, depth);
        for (unsigned i = 0; i < depth; i++) {
            ck_assert_uint_eq(sent(i, ROCE_READ, i * piece)->address, i * piece * MTU);
            ck_assert_uint_eq(world.log[i].dma_length, piece * MTU);
        }
    }
}

TEST_EACH(a_sequence_nak_resends_from_the_middle_of_a_message, first_psns)
{
    struct end *end = start(first_psns[_i], ROCE_WRITE, 4 * MTU);

    world_run(0);
    acknowledge(end, 2, ROCE_NAK_SEQUENCE);
    ck_assert_uint_eq(world.sent, 2);
    ck_assert_uint_eq(sent(0, ROCE_WRITE, 2)->flags & ROCE_ONLY, 0);
}

TEST_WITH(silence_fails_after_one_timeout_more_than_the_retry_count, 8, TEST_DEFAULT_SECONDS)
{
    struct end *end = start(0, ROCE_SEND, 8);

    end->qp.limits.retries = _i;
    ck_assert(world_run(60 * NS_PER_S));
    ck_assert_int_eq(end->status, ROCE_RETRIES_EXCEEDED);
    ck_assert_uint_eq(end->jobs->completed_at, 1 + (_i + 1) * (4096ULL << 14));
    ck_assert(_i || world.sent == 1);
}

TEST_EACH(a_peer_that_was_only_slow_is_sent_nothing_again_but_the_probe, first_psns)
{
    struct end *end = start(first_psns[_i], ROCE_WRITE, 4 * MTU);

    world_plan(end, (struct roce_request){.operation = ROCE_WRITE, .length = 4 * MTU});
    world_run(15 * NS_PER_MS);
    sent(8, ROCE_WRITE, 0);
    acknowledge(end, 3, ROCE_ACK);
    ck_assert_uint_eq(world.sent, 0);
    acknowledge(end, 7, ROCE_ACK);
    ck_assert_uint_eq(end->completed, 2);
}

TEST_EACH(an_answer_to_just_the_probe_has_the_rest_sent_again, first_psns)
{
    struct end *end = start(first_psns[_i], ROCE_WRITE, 4 * MTU);

    world_run(15 * NS_PER_MS);
    acknowledge(end, 0, ROCE_ACK);
    ck_assert_uint_eq(world.sent, 3);
    sent(0, ROCE_WRITE, 1);
}

TEST(probes_go_on_through_every_timeout)
{
    start(0, ROCE_SEND, 8);
    world_run(300 * NS_PER_MS);
    world.sent = 0;
    world_run(4096ULL << 14);
    ck_assert_uint_ge(world.sent, 3);
}

TEST(a_timeout_of_zero_waits_for_ever)
{
    struct end *end = start(0, ROCE_SEND, 8);

    end->qp.limits.ack_timeout = 0;
    ck_assert(!world_run(3600 * NS_PER_S));
    acknowledge(end, 0, ROCE_ACK);
    ck_assert_uint_eq(end->completed, 1);
}

TEST_WITH(rnr_naks_are_waited_out_until_their_count_is_spent, 8, TEST_DEFAULT_SECONDS)
{
    const uint8_t wait_640_us = 12;
    struct end *end = start(0, ROCE_SEND, 8);

    end->qp.limits.rnr_retries = _i;
    world_run(0);
    for (int retry = 0; retry < _i; retry++) {
        uint64_t before = world.now;

        acknowledge(end, 0, ROCE_KIND_RNR | wait_640_us);
        ck_assert_uint_eq(world.sent, 0);
        world_run(NS_PER_MS);
        ck_assert_uint_eq(world.sent, 1);
        ck_assert_uint_eq(world.now - before, 640 * NS_PER_US);
    }
    acknowledge(end, 0, ROCE_KIND_RNR | wait_640_us);
    ck_assert_int_eq(end->status, _i == 7 ? ROCE_SUCCESS : ROCE_RNR_RETRIES_EXCEEDED);
}

TEST(answers_to_nothing_and_reserved_syndromes_are_dropped)
{
    struct end *end = start(0, ROCE_SEND, 8);

    world_run(0);
    acknowledge(end, 1, ROCE_ACK);
    acknowledge(end, 0, 0x40);
    acknowledge(end, 0, ROCE_NAK_OPERATION + 1);
    ck_assert_uint_eq(end->events[ROCE_EVENT_DROPPED], 3);
    ck_assert(!end->completed && !end->stopped);
}

TEST(read_data_for_a_send_is_a_bad_response)
{
    struct end *end = start(0, ROCE_SEND, 8);

    world_run(0);
    respond(end, 0, ROCE_ONLY, 8);
    ck_assert_int_eq(end->status, ROCE_BAD_RESPONSE);
}

TEST(a_read_response_of_the_wrong_length_places_nothing)
{
    struct end *end = start(0, ROCE_READ, 8);

    world_run(0);
    respond(end, 0, ROCE_ONLY, 12);
    ck_assert_int_eq(end->status, ROCE_BAD_RESPONSE);
    ck_assert_uint_eq(end->jobs->placed, 0);
}
