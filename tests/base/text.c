/* Escaping other people's bytes. */
#include "base/text.h"

#include <string.h>

#include "support/test.h"

static const struct {
    const char *text;
    size_t room;
    const char *escaped;
} cases[] = {
    {"plain \"quoted\"", 64, "plain \"quoted\""},
    {"caf\xc3\xa9 \xf0\x9f\x98\x80", 64, "caf\xc3\xa9 \xf0\x9f\x98\x80"},
    {"\x1b[2J\n\x7f", 64, "\\x1b[2J\\x0a\\x7f"},
    {"\xc2\x9b", 64, "\\xc2\\x9b"},          /* a control character of two bytes */
    {"\xc0\xaf", 64, "\\xc0\\xaf"},          /* overlong */
    {"\xed\xa0\x80", 64, "\\xed\\xa0\\x80"}, /* a surrogate */
    {"\xe2\x80\xae\xe2\x80\xac", 64,
     "\\xe2\\x80\\xae\\xe2\\x80\\xac"}, /* right-to-left, and its end */
    {"\xe2\x82", 64, "\\xe2\\x82"},
    {"a\xc3\xa9", 3, "a"},
    {"a\n", 5, "a"},
    {"a", 1, ""},
};

TEST_EACH(text_becomes_printable_utf8, cases)
{
    char out[64];

    ck_assert_str_eq(text_escape(out, cases[_i].room, cases[_i].text), cases[_i].escaped);
}

TEST(escaping_twice_changes_nothing)
{
    struct rng rng = {test_seed()};
    char text[17] = "", once[TEXT_ESCAPED_SIZE(16)], twice[sizeof(once)];

    for (int round = 0; round < 2000; round++) {
        rng_fill(&rng, text, sizeof(text) - 1);
        text_escape(once, sizeof(once), text);
        ck_assert_str_eq(text_escape(twice, sizeof(twice), once), once);
    }
}
