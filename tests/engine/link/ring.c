/* A pair of rings: wrapping, room, frugal writers, wake-ups, and frames that cannot be. */
#include "engine/link/ring.h"

#include <errno.h>
#include <unistd.h>

#include "base/sealed_file.h"
#include "engine/transport/work.h"
#include "support/test.h"

static struct ring_end writer, reader;
static uint8_t contents[2 * ROCE_SEGMENT_BYTES];
static uint32_t sent, taken, skips;

static const struct roce_packet ack = {
    .operation = ROCE_ACKNOWLEDGE, .flags = ROCE_ONLY, .syndrome = ROCE_ACK, .mtu = ROCE_MAX_MTU};

static void start(void)
{
    int fd = ring_make_file(RING_BYTES);

    ck_assert_int_eq(ring_open(&writer, fd, 1, 2), 0);
    ck_assert_int_eq(ring_open(&reader, fd, 2, 1), 0);
    close(fd);
    rng_fill(&(struct rng){test_seed()}, contents, sizeof(contents));
}

static void stop(void)
{
    ring_close(&writer);
    ring_close(&reader);
}

TEST_FIXTURE(start, stop);

/* Packets are numbered, and the number decides the payload. */
static bool put(struct roce_packet packet)
{
    packet.psn = sent;
    if (!ring_reserve(&writer, &packet))
        return false;
    memcpy(packet.payload, contents + sent++ % ROCE_SEGMENT_BYTES, packet.length);
    ring_send(&writer, &packet, 0, NULL);
    return true;
}

static bool put_send(uint32_t length)
{
    return put((struct roce_packet){.flags = ROCE_ONLY, .mtu = ROCE_MAX_MTU, .length = length});
}

/* Takes the next packet, which must be intact, and returns whether there was one. */
static bool take(void)
{
    struct arrived_frame frame;

    while (ring_has_input(&reader)) {
        if (!ring_take(&reader, &frame))
            ck_abort_msg("packet %u is malformed", taken);
        if (frame.packet.operation == FRAME_SKIP) {
            skips++;
            continue;
        }
        if (frame.packet.psn != taken ||
            memcmp(frame.packet.payload, contents + taken % ROCE_SEGMENT_BYTES,
                   frame.packet.length) != 0)
            ck_abort_msg("packet %u is not what was sent", taken);
        taken++;
        return true;
    }
    return false;
}

static bool take_all(void)
{
    while (take())
        continue;
    ck_assert_uint_eq(taken, sent);
    return ring_flush(&reader);
}

static size_t bytes_touched(void)
{
    size_t end = RING_BYTES;

    while (end && !writer.out.bytes[end - 1])
        end--;
    return end;
}

TEST_WITH(packets_of_every_size_arrive_whole_and_in_order_lap_after_lap, 2, TEST_DEFAULT_SECONDS)
{
    struct rng rng = {test_seed()};
    unsigned broken_promises = 0;

    writer.frugal = _i;
    while (writer.out.written < 200ULL * RING_BYTES) {
        for (uint64_t left = rng_size(&rng, 400); left; left--) {
            bool promised = ring_has_room(&writer);

            broken_promises += !put_send(rng_size(&rng, ROCE_SEGMENT_BYTES)) && promised;
        }
        for (uint64_t left = rng_size(&rng, 400); left && take(); left--)
            continue;
        ring_flush(&reader);
    }
    take_all();
    ck_assert_uint_eq(broken_promises, 0);
    ck_assert_uint_gt(skips, 50);
}

TEST_WITH(an_empty_ring_has_room_wherever_its_writer_stands, 2, TEST_DEFAULT_SECONDS)
{
    unsigned full = 0;

    writer.frugal = _i;
    for (uint32_t length = 0; length <= ROCE_SEGMENT_BYTES; length += 7) {
        full += !ring_has_room(&writer) || !put_send(length);
        while (take())
            continue;
        ring_flush(&reader);
    }
    ck_assert_uint_eq(full, 0);
}

TEST(a_frame_that_would_cross_the_end_starts_over_and_one_that_just_fits_does_not)
{
    for (uint32_t over = 0; over < 2; over++) {
        while ((writer.out.written + 2ULL * FRAME_UNIT) % RING_BYTES) {
            put_send(0);
            take();
            ring_flush(&reader);
        }
        ck_assert(put_send(FRAME_UNIT + over));
        take_all();
        ck_assert_uint_eq(skips, over);
        ck_assert_uint_eq(writer.out.written % RING_BYTES, over * 3 * FRAME_UNIT);
    }
}

TEST(room_comes_back_only_when_the_reader_flushes)
{
    while (put_send(ROCE_SEGMENT_BYTES))
        continue;
    while (take())
        continue;
    ck_assert(!ring_has_room(&writer));
    ring_flush(&reader);
    ck_assert(ring_has_room(&writer));
}

TEST_WITH(a_ring_that_payload_has_filled_still_takes_acks, 2, TEST_DEFAULT_SECONDS)
{
    unsigned acks = 0;

    writer.frugal = _i;
    while (put_send(0))
        continue;
    while (put(ack))
        acks++;
    ck_assert_uint_ge(acks, writer.frugal ? 15 : 255);
    take_all();
}

TEST(a_frugal_writer_keeps_to_one_page_while_its_reader_keeps_up_and_to_a_few_otherwise)
{
    writer.frugal = true;
    for (int i = 0; i < 1000; i++) {
        ck_assert(put_send(i % 200));
        take_all();
    }
    ck_assert_uint_le(bytes_touched(), 4096);
    for (int lap = 0; lap < 10; lap++) {
        while (put_send(5000))
            continue;
        take_all();
    }
    ck_assert_uint_le(bytes_touched(), RING_BYTES / 4);
}

static const struct {
    enum ring_sleep sleep;
    bool is_ack, insists, wakes;
} wakes[] = {
    {RING_AWAKE, false, true, false},  {RING_DOZING, false, false, true},
    {RING_DOZING, true, false, false}, {RING_DOZING, true, true, true},
    {RING_ASLEEP, true, false, true},
};

TEST_EACH(a_reader_is_woken_once_and_only_for_what_it_asked, wakes)
{
    ring_ask_for_wake(&reader, wakes[_i].sleep, false);
    ck_assert(!ring_flush(&writer));
    ck_assert(wakes[_i].is_ack ? put(ack) : put_send(0));
    if (wakes[_i].insists)
        ring_insist(&writer);
    ck_assert_int_eq(ring_flush(&writer), wakes[_i].wakes);
    ck_assert(put_send(0));
    ck_assert_int_eq(ring_flush(&writer), wakes[_i].sleep != RING_AWAKE && !wakes[_i].wakes);
}

TEST(a_writer_that_wants_room_is_woken_once_when_some_is_given_back)
{
    put_send(0);
    ring_ask_for_wake(&writer, RING_AWAKE, true);
    ck_assert(!ring_flush(&reader));
    ck_assert(take_all());
    put_send(0);
    ck_assert(!take_all());
}

static const struct frame_header impossible[] = {
    {.flags = ROCE_ONLY, .mtu = 0},
    {.flags = ROCE_ONLY, .mtu = 768},
    {.flags = ROCE_ONLY, .mtu = 2 * ROCE_MAX_MTU},
    {.flags = ROCE_ONLY, .mtu = 256, .length = ROCE_SEGMENT_BYTES + 1},
    {.flags = ROCE_ONLY, .mtu = 256, .length = UINT32_MAX},
    {.flags = ROCE_ONLY, .mtu = 256, .service = 2},
    {.flags = ROCE_ONLY, .mtu = 256, .service = ROCE_UD, .length = 257},
    {.flags = ROCE_ONLY, .mtu = 256, .service = ROCE_UC, .operation = ROCE_READ},
    {.flags = ROCE_ONLY, .mtu = 256, .operation = ROCE_READ, .length = 1},
    {.flags = ROCE_ONLY, .mtu = 256, .operation = ROCE_LOCAL},
    {.flags = ROCE_IMMEDIATE, .mtu = 256, .length = 256},
    {.mtu = 256, .operation = FRAME_INQUIRY, .length = 1},
    {.mtu = 256, .operation = UINT8_MAX},
};

TEST_EACH(a_frame_that_cannot_be_is_passed_over, impossible)
{
    struct arrived_frame frame;

    put_send(0);
    put_send(8);
    ((struct frame *)writer.out.bytes)->header = impossible[_i];
    ck_assert(!ring_take(&reader, &frame));
    taken++;
    take_all();
}

TEST(a_frame_cannot_claim_bytes_past_the_rings_end)
{
    struct arrived_frame frame;

    writer.out.written = reader.in.read = RING_BYTES - FRAME_UNIT;
    ring_flush(&reader);
    put_send(0);
    ((struct frame *)(writer.out.bytes + RING_BYTES) - 1)->header.length = 9;
    ck_assert(ring_has_input(&reader) && !ring_take(&reader, &frame));
}

TEST(a_file_of_another_size_is_no_pair_of_rings)
{
    struct ring_end end;

    ck_assert_int_eq(ring_open(&end, sealed_file_create("small", 1, NULL), 1, 2), -EPROTO);
}
