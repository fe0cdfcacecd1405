/* A held descriptor is told from whatever takes its number. */
#include "base/held.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/test.h"

static int open_eventfd(void)
{
    return eventfd(0, 0);
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0);
}

static int open_device(void)
{
    return open("/dev/null", O_RDWR);
}

static int (*const kinds[])(void) = {open_eventfd, open_socket, open_device};

TEST_EACH(a_file_of_the_same_kind_at_the_same_number_is_not_ours, kinds)
{
    struct held held;
    int fd = kinds[_i]();

    ck_assert_int_eq(held_adopt(&held, fd), 0);
    ck_assert_int_eq(held_fd(&held), fd);
    close(fd);
    ck_assert_int_eq(held_fd(&held), -EBADF);
    ck_assert_int_eq(kinds[_i](), fd);
    ck_assert_int_eq(held_fd(&held), -EBADF);
    held_close(&held);
    ck_assert_int_eq(close(fd), 0);
}

TEST_EACH(a_number_belongs_to_its_latest_holder, kinds)
{
    struct held earlier, later;
    int fd = kinds[_i]();

    ck_assert_int_eq(held_adopt(&earlier, fd), 0);
    close(fd);
    ck_assert_int_eq(held_adopt(&later, kinds[_i]()), 0);
    held_close(&earlier);
    ck_assert_int_eq(held_fd(&earlier), -EBADF);
    ck_assert_int_eq(held_fd(&later), fd);
    held_close(&later);
    ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
}
