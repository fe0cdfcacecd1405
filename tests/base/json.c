/* Parsing gives the right value or the right errno, whichever allocation fails. */
#include "base/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

static long allocations_left = -1;
static bool keeps_failing, failed;

static void *allocate(size_t size)
{
    if (allocations_left-- != 0 && !(failed && keeps_failing))
        return malloc(size);
    failed = true;
    errno = ENOMEM;
    return NULL;
}

static void fail_each_allocation(const char *text)
{
    json_t *right = json_loads(text, JSON_DECODE_ANY, NULL);
    long number = 0;

    ck_assert_ptr_nonnull(right);
    do {
        allocations_left = number++;
        json_set_alloc_funcs(allocate, free);
        failed = false;
        json_t *value = json_parse(text, strlen(text), 0, NULL);
        int error = errno;

        json_set_alloc_funcs(malloc, free);
        if (failed ? value || error != ENOMEM : !json_equal(value, right))
            ck_abort_msg("allocation %ld of %s", number, text);
        json_decref(value);
    } while (failed);
    json_decref(right);
}

/* Some length puts each kind of byte where the lexer's buffer grows. */
TEST_WITH(any_allocation_of_a_parse_may_fail, 2, TEST_DEFAULT_SECONDS)
{
    char text[1024];

    keeps_failing = _i;
    for (int length = 1; length < 270; length++) {
        snprintf(text, sizeof(text), "\"%0*d\"", length, 7);
        fail_each_allocation(text);
        snprintf(text, sizeof(text), "1.%0*d", length, 7);
        fail_each_allocation(text);
        snprintf(text, sizeof(text), "{\"%0*d\\u00e9\": [123456789012345, {}, null]}", length, 7);
        fail_each_allocation(text);
        char *end = stpcpy(text, "[\"\\\\\",\"");

        for (int i = 0; i < length; i++)
            end = stpcpy(end, "\\\"");
        stpcpy(end, "\"]");
        fail_each_allocation(text);
    }
}

static const struct {
    const char *text;
    int position;
} faults[] = {{"", 0},      {" ", 1},   {"1,2", 3},       {"1]", 2},   {"[1", 2},
              {"1],[2", 3}, {"\"a", 2}, {"{\"a\" 1}", 6}, {"{} {}", 4}};

TEST_EACH(only_one_whole_value_is_json, faults)
{
    json_error_t error;

    errno = ENOMEM;
    ck_assert_ptr_null(json_parse(faults[_i].text, strlen(faults[_i].text), 0, &error));
    ck_assert_int_eq(errno, EINVAL);
    ck_assert_int_eq(error.position, faults[_i].position);
}
