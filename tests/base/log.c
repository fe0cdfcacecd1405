/* Log levels and escaping. */
#include "base/log.h"

#include <errno.h>
#include <stdio.h>

#include "support/test.h"

static char last[128];

static void keep(enum log_level level, const char *message)
{
    snprintf(last, sizeof(last), "%s: %s", log_level_name(level), message);
    errno = EBADF;
}

TEST(a_message_that_passes_the_level_is_one_escaped_line)
{
    log_open("test", LOG_LEVEL_WARNING);
    log_set_sink(keep);
    errno = EAGAIN;
    log_warning("name %s", "a\nb");
    log_info("too quiet");
    ck_assert_int_eq(errno, EAGAIN);
    ck_assert_str_eq(last, "warning: name a\\x0ab");
}

TEST(levels_are_named_in_any_letter_case)
{
    ck_assert_int_eq(log_level_from_name("DeBuG"), LOG_LEVEL_DEBUG);
    ck_assert_int_eq(log_level_from_name("loud"), -EINVAL);
}
