/* Waiting, for the commands that go on until they are told to stop. */
#pragma once

#include <stdint.h>

enum watch_result {
    WATCH_READABLE,
    WATCH_TIME,
    WATCH_STOP, /* SIGINT, SIGTERM or SIGHUP has come */
};

/* From now on those signals only end a wait, so that the command can finish tidily. */
void watch_begin(void);

/* Waits for input on `fd`, which may be -1, until the deadline. UINT64_MAX is none. */
enum watch_result watch_wait(int fd, uint64_t deadline_ns);
