/* Lines on a socket, and the descriptors that go with them. */
#include "base/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "support/test.h"

enum {
    LIMIT = 10000,
};

static int ends[2];
static struct line_reader reader;
static struct line line;

static void open_ends(void)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    reader = (struct line_reader){.limit = LIMIT};
}

static void clear_reader(void)
{
    line_reader_clear(&reader);
}

TEST_FIXTURE(open_ends, clear_reader);

static void put(const char *bytes, size_t length)
{
    ck_assert_int_eq(write(ends[0], bytes, length), length);
}

static void expect_line(const char *text, size_t descriptors)
{
    ck_assert_int_eq(line_read(&reader, ends[1], &line), 0);
    ck_assert_str_eq(line.text, text);
    ck_assert_uint_eq(line.fds.count, descriptors);
    descriptors_close(&line.fds);
}

TEST(lines_are_whole_however_the_bytes_arrive)
{
    put("on", 2);
    ck_assert_int_eq(line_read(&reader, ends[1], &line), -EAGAIN);
    put("e\ntwo\nthr", 9);
    expect_line("one", 0);
    expect_line("two", 0);
    close(ends[0]);
    ck_assert_int_eq(line_read(&reader, ends[1], &line), -ECONNRESET);
}

TEST(descriptors_stay_with_their_line)
{
    struct descriptors fds = {{STDIN_FILENO, STDERR_FILENO}, 2};

    fds.fd[0] = open("/dev/null", O_RDONLY);
    put("before\n", 7);
    ck_assert_int_eq(line_write_until(ends[0], "with", &fds, UINT64_MAX), 0);
    put("after\n", 6);
    expect_line("before", 0);
    expect_line("with", 2);
    expect_line("after", 0);
}

TEST(a_line_past_the_limit_is_refused_before_its_end)
{
    static char text[LIMIT + 2];

    memset(text, 'x', LIMIT);
    ck_assert_int_eq(line_write_until(ends[0], text, NULL, UINT64_MAX), 0);
    expect_line(text, 0);
    memset(text, 'x', sizeof(text));
    put(text, sizeof(text));
    ck_assert_int_eq(line_read(&reader, ends[1], &line), -EMSGSIZE);
}

TEST(waiting_to_read_or_write_ends_at_the_deadline)
{
    static char text[1 << 22];

    memset(text, 'x', sizeof(text) - 1);
    ck_assert_int_eq(line_read_until(&reader, ends[0], &line, clock_now_ns() + NS_PER_MS),
                     -ETIMEDOUT);
    ck_assert_int_eq(line_write_until(ends[0], text, NULL, clock_now_ns() + NS_PER_MS), -ETIMEDOUT);
}

TEST(a_closed_peer_is_an_error_and_no_signal)
{
    close(ends[1]);
    ck_assert_int_eq(line_write_until(ends[0], "hello", NULL, UINT64_MAX), -EPIPE);
}
