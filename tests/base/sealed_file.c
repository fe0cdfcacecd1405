/* What the holder of a sealed file cannot do to those who share it. */
#include "base/sealed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

enum {
    SIZE = 65536
};

TEST(nobody_can_resize_it_or_seal_it_further)
{
    int fd = sealed_file_create("test", SIZE, NULL);
    char *one = sealed_file_map(fd, SIZE, true), *other = sealed_file_map(fd, SIZE, true);

    ck_assert(ftruncate(fd, SIZE - 1) < 0 && ftruncate(fd, SIZE + 1) < 0);
    ck_assert_int_lt(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
    ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
    one[SIZE - 1] = 'x';
    ck_assert_int_eq(other[SIZE - 1], 'x');
}

TEST(its_only_mapping_is_the_one_way_to_change_it)
{
    void *only = NULL;
    int fd = sealed_file_create("test", SIZE, &only);
    char *view = sealed_file_map(fd, SIZE, false);

    ck_assert(only && view);
    *(char *)only = 'x';
    ck_assert_ptr_null(sealed_file_map(fd, SIZE, true));
    ck_assert_int_eq(errno, EPERM);
    ck_assert_int_lt(mprotect(view, SIZE, PROT_READ | PROT_WRITE), 0);
    ck_assert_int_lt(pwrite(fd, "y", 1, 0), 0);
    ck_assert_int_lt(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE), 0);
    ck_assert_int_eq(*view, 'x');
}

TEST(a_forked_child_has_none_of_its_mappings)
{
    void *mapping = sealed_file_map(sealed_file_create("test", SIZE, NULL), SIZE, true);
    pid_t child = fork();
    int status;

    if (child == 0)
        _exit(msync(mapping, SIZE, MS_ASYNC) < 0 ? errno : 0);
    ck_assert_int_eq(msync(mapping, SIZE, MS_ASYNC), 0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(WEXITSTATUS(status), ENOMEM);
}

TEST(a_failure_leaves_no_descriptor)
{
    int lowest = dup(STDERR_FILENO);
    void *only = NULL;

    close(lowest);
    ck_assert_int_eq(sealed_file_create("test", UINT64_MAX, &only), -EINVAL);
    ck_assert_ptr_null(only);
    ck_assert_int_eq(dup(STDERR_FILENO), lowest);
}
