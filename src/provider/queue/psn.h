/* Packet sequence numbers, which wrap at 24 bits. */
#pragma once

#include <stdint.h>

/* Comparisons hold while fewer packets than this are outstanding. */
#define PSN_WINDOW (1U << 23)

/* How far `psn` is after `other`; negative if it is before. Bits above 23 are ignored. */
static inline int32_t psn_distance(uint32_t psn, uint32_t other)
{
    return (int32_t)((psn - other) << 8) >> 8;
}
