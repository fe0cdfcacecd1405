/* What InfiniBand's timer codes stand for. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

/* The wait for an acknowledgement, or 0 for ever. */
static inline uint64_t roce_ack_timeout_ns(uint8_t code)
{
    const uint8_t least = 12; /* 17 ms: a process can be off its core for longer than less */

    return code ? 4096ULL << MAX(code, least) : 0;
}

/* The wait before a request that found no receive is sent again. `code` is below 32. */
static inline uint64_t roce_rnr_wait_ns(uint8_t code)
{
    static const uint32_t tens_of_us[32] = {
        65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,    32,
        48,    64,   96,   128,  192,  256,   384,   512,   768,   1024,  1536,
        2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
    };

    return 10 * NS_PER_US * tens_of_us[code];
}
