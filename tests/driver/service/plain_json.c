/* The short cut for a verb's JSON takes what verbs send, and never differs from Jansson. */
#include "base/json_plain.h"

#include <stdlib.h>
#include <string.h>

#include "support/test.h"

static const char *const plain[] = {
    ("{\"jsonrpc\":\"2.0\",\"id\":15,\"method\":\"qp.modify\",\"params\":{\"qp\":5,\"rq_psn\":0,"
     "\"ah_attr\":{\"dgid\":\"::ffff:127.0.0.1\"},\"a\":true,\"b\":false}}"),
    "{\"id\":999999999999999999,\"result\":{},\"\":\"\"}",
    "{\"a\":1,\"b\":{\"a\":10}}",
    "7",
};

/* Returns whether it took the text, which has no null byte after it. */
static bool agrees(const char *text, size_t length)
{
    char *exact = memcpy(malloc(length + !length), text, length), written[256];
    json_t *right = json_loadb(exact, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    json_t *value = json_plain_parse(exact, length);
    char *dumped = json_dumps(right, JSON_COMPACT | JSON_ENCODE_ANY);
    bool taken = value;

    if (taken && !json_equal(value, right))
        ck_abort_msg("misread %.*s", (int)length, text);
    if (json_plain_write(right, written, sizeof(written)) ? strcmp(written, dumped) != 0 : taken)
        ck_abort_msg("miswrote %s", dumped);
    json_decref(value);
    json_decref(right);
    free(dumped);
    free(exact);
    return taken;
}

TEST_EACH(plain_text_is_taken_and_written_only_where_it_fits, plain)
{
    size_t length = strlen(plain[_i]);
    json_t *value = json_plain_parse(plain[_i], length);
    char written[256];

    ck_assert(agrees(plain[_i], length));
    for (size_t room = 0; room <= length + 1; room++) {
        written[room] = '!';
        ck_assert(json_plain_write(value, written, room) == (room > length));
        ck_assert(written[room] == '!');
    }
    json_decref(value);
}

TEST_EACH(no_byte_changed_added_or_cut_makes_it_differ, plain)
{
    size_t length = strlen(plain[_i]);
    char text[256];

    for (size_t at = 0; at <= length; at++) {
        agrees(plain[_i], at);
        for (int byte = 0; byte < 256; byte++) {
            memcpy(text, plain[_i], length);
            text[at] = (char)byte;
            agrees(text, length);
            memcpy(text + at + 1, plain[_i] + at, length - at);
            agrees(text, length + 1);
        }
    }
}
