/* The monotonic clock that deadlines and timestamps use. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline uint64_t clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* The time left before `deadline_ns` as a poll() timeout: rounded up, and 0 once it has passed. */
static inline int clock_ms_until(uint64_t deadline_ns)
{
    uint64_t now = clock_now_ns();
    uint64_t left = now < deadline_ns ? (deadline_ns - now + NS_PER_MS - 1) / NS_PER_MS : 0;

    return left > INT32_MAX ? INT32_MAX : (int)left;
}
