/* Assertions on what the rig's queues hold. */
#pragma once

#include "provider/rig.h"
#include "support/test.h"

enum {
    WAIT_MS = 30000
};

/* The next completion, which must be there with this id and status. */
static inline struct ibv_wc expect_completion(uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc wc;

    ck_assert_int_eq(ibv_poll_cq(rig.cq, 1, &wc), 1);
    ck_assert_uint_eq(wc.wr_id, id);
    ck_assert_int_eq(wc.status, status);
    return wc;
}

static inline void expect_poll(int result)
{
    struct ibv_wc wc;

    ck_assert_int_eq(ibv_poll_cq(rig.cq, 1, &wc), result);
}

static inline void expect_words(const uint8_t *ring, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t word;

        memcpy(&word, ring + i * sizeof(word), sizeof(word));
        ck_assert_msg(word == words[i], "word %zu is %#x, not %#x", i, word, words[i]);
    }
}

#define EXPECT_WORDS(ring, ...)                                                                    \
    expect_words(ring, (const uint32_t[]){__VA_ARGS__},                                            \
                 ARRAY_SIZE(((const uint32_t[]){__VA_ARGS__})))

/* The words of an SGE for the start of the rig's buffer. */
#define BUFFER_SGE(length)                                                                         \
    (uint32_t)(uintptr_t) rig.buffer, (uint32_t)((uintptr_t)rig.buffer >> 32), STAND_IN_LKEY, length

/* The next asynchronous event, waited for and acknowledged. */
static inline struct ibv_async_event expect_event(enum ibv_event_type type)
{
    struct ibv_async_event event;

    ck_assert(rig_is_readable(rig.context->async_fd, WAIT_MS));
    ck_assert_int_eq(async_get(rig.context, &event), 0);
    ck_assert_int_eq(event.event_type, type);
    if (type != IBV_EVENT_DEVICE_FATAL && type != IBV_EVENT_PORT_ACTIVE)
        async_acknowledge(&event);
    return event;
}

/* The poll fails, and the daemon hears why. */
static inline void expect_report(const char *why)
{
    const json_t *report = stand_in_await("context.report");

    ck_assert_str_eq(field_text(report, "kind"), "impossible_entry");
    ck_assert_uint_eq(field_number(report, "count"), 1);
    ck_assert_msg(strstr(field_text(report, "message"), why), "%s", field_text(report, "message"));
}

static inline void expect_rejection(const char *why)
{
    expect_poll(-EIO);
    expect_report(why);
}
