/* Numbers and sizes as people type them. */
#include "base/quantity.h"

#include <errno.h>

#include "support/test.h"

static const struct {
    const char *text;
    int count_error, size_error;
    uint64_t value;
} cases[] = {
    {"0", 0, 0, 0},
    {" 010\r\n", 0, 0, 10},
    {"0X1f", 0, 0, 31},
    {"18446744073709551615", 0, 0, UINT64_MAX},
    {"4K", -EINVAL, 0, 4096},
    {"4 kib ", -EINVAL, 0, 4096},
    {"2MB", -EINVAL, 0, 2 << 20},
    {"1T", -EINVAL, 0, 1ULL << 40},
    {"512 B", -EINVAL, 0, 512},
    {"18446744073709551616", -ERANGE, -ERANGE, 0},
    {"16777216T", -EINVAL, -ERANGE, 0},
    {"", -EINVAL, -EINVAL, 0},
    {"-1", -EINVAL, -EINVAL, 0},
    {"1.5G", -EINVAL, -EINVAL, 0},
    {"4KK", -EINVAL, -EINVAL, 0},
};

TEST_EACH(a_quantity_is_read_whole_or_refused, cases)
{
    uint64_t count, size;

    ck_assert_int_eq(quantity_parse_count(cases[_i].text, &count), cases[_i].count_error);
    ck_assert_int_eq(quantity_parse_size(cases[_i].text, &size), cases[_i].size_error);
    ck_assert(cases[_i].count_error || count == cases[_i].value);
    ck_assert(cases[_i].size_error || size == cases[_i].value);
}
