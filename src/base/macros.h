/* Small compile-time tools that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

static inline bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* `alignment` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

/* The least power of two that is `value` or more. `value` is at most 2^63. */
static inline uint64_t round_up_to_power_of_two(uint64_t value)
{
    return value <= 1 ? 1 : 1ULL << (64 - __builtin_clzll(value - 1));
}

/* Whether [start, start + length) lies inside [base, base + size). Nothing overflows. */
static inline bool range_contains(uint64_t base, uint64_t size, uint64_t start, uint64_t length)
{
    return start >= base && length <= size && start - base <= size - length;
}
