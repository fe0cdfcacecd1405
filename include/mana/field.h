/* Bit fields of hardware words, and the assertions that pin each layout. */
#pragma once

#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "MANA's little-endian fields are declared as host integers");

/* The mask of bits `low` to `high`, both included, of a 32-bit or a 64-bit word. */
#define MANA_BITS(low, high) ((UINT32_MAX >> (31 - (high))) & (UINT32_MAX << (low)))
#define MANA_BITS64(low, high) ((UINT64_MAX >> (63 - (high))) & (UINT64_MAX << (low)))
#define MANA_BIT(n) (UINT32_C(1) << (n))
#define MANA_BIT64(n) (UINT64_C(1) << (n))

/* Extracts the field under `mask`. The result has the mask's type. */
#define MANA_GET(mask, word) ((__typeof__(mask))(((word) & (mask)) >> __builtin_ctzll(mask)))

/* Moves `value` under `mask`, dropping the bits that do not fit. */
#define MANA_PUT(mask, value) (((__typeof__(mask))(value) << __builtin_ctzll(mask)) & (mask))

#define MANA_ASSERT_SIZE(name, size) _Static_assert(sizeof(struct name) == (size), #name)
#define MANA_ASSERT_OFFSET(name, field, offset)                                                    \
    _Static_assert(offsetof(struct name, field) == (offset), #name "." #field)

/* Copies `length` bytes in reverse order, as RDMA commands and queues hold GIDs and MACs. */
static inline void mana_copy_reversed(uint8_t *to, const uint8_t *from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        to[i] = from[length - 1 - i];
}
