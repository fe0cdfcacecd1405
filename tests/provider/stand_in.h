/*
 * Stands in for rnicd in a thread of the test, with no adapter behind it. The test plays the
 * device: it reads the WQEs and doorbells, and writes whatever entries it likes.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    STAND_IN_LKEY = 0x1100, /* of the first region; each next one is 0x100 more */
    STAND_IN_MAX_INLINE = 256,
};

/* Serves one context at RNIC_SOCKET, which it sets. It gets a doorbell page, as on hardware. */
void stand_in_start(bool extended);

/* Waits for the context to be closed. */
void stand_in_stop(void);

/* Sends an asynchronous event. */
void stand_in_raise(uint32_t type, uint32_t element);

/* Ends the event stream, as a daemon that dies does. */
void stand_in_die(void);

/* The params of the next call of `method`, waited for. They last until stand_in_stop(). */
json_t *stand_in_await(const char *method);

/* Makes stand_in_await() pass over the calls made so far. */
void stand_in_skip_calls(void);

/* The result of the next call has these fields in place of its own. Takes them over. */
void stand_in_override(json_t *fields);

/* Makes the next call fail. */
void stand_in_refuse(int error);

/* The calls made so far. */
size_t stand_in_call_count(void);
