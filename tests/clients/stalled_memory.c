/* A client whose registered pages come from a FUSE file system that stops answering. */
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse.h>
#include <fuse_lowlevel.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "victim.h"

TEST_FIXTURE(connect_rc, destroy_all);

static struct {
    atomic_bool stall;
    atomic_bool stalled;
} * file_system;

static int describe(const char *name, struct stat *status, struct fuse_file_info *file)
{
    (void)name, (void)file;
    *status = (struct stat){.st_mode = S_IFREG | 0600, .st_nlink = 1, .st_size = MEMORY_SIZE};
    return 0;
}

static int read_or_stall(const char *name, char *bytes, size_t size, off_t offset,
                         struct fuse_file_info *file)
{
    (void)name, (void)offset, (void)file;
    while (file_system->stall) {
        file_system->stalled = true;
        pause();
    }
    memset(bytes, 1, size);
    return (int)size;
}

/* Mounts a file system of one file over `name`, and returns the process that serves it. */
static pid_t serve_file(const char *name)
{
    const struct fuse_operations operations = {.getattr = describe, .read = read_or_stall};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){"stall"});
    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof(operations), NULL);

    assert_done(close(creat(name, 0600)));
    if (!fuse || fuse_mount(fuse, name))
        test_skip("FUSE cannot be mounted here");

    pid_t server = fork();

    if (!server)
        _exit(fuse_loop(fuse));

    /* So that the server's death ends the stall. */
    assert_done(close(fuse_session_fd(fuse_get_session(fuse))));
    return server;
}

static void send_from_stalled_pages(void)
{
    int file = open("stalling-file", O_RDONLY | O_CLOEXEC);
    struct stat status;

    assert_done(fstat(file, &status)); /* until then the kernel takes the file to be empty */
    here.memory = mmap(NULL, MEMORY_SIZE, PROT_READ, MAP_SHARED, file, 0);
    here.mr = make_mr(here.pd, here.memory, MEMORY_SIZE, 0);
    succeed(work(IBV_WR_RDMA_WRITE, 1, MEMORY_SIZE));
    assert_delivered(MEMORY_SIZE);

    file_system->stall = true;
    assert_done(madvise(here.memory, MEMORY_SIZE, MADV_DONTNEED));
    assert_done(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    post(work(IBV_WR_RDMA_WRITE, 2, MEMORY_SIZE));
    stay_idle();
}

/* It needs a mount namespace of its own. */
TEST(pages_that_never_arrive_hold_up_no_other_client)
{
    file_system = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    pid_t server = serve_file("stalling-file");
    pid_t child = start_client(send_from_stalled_pages);

    wait_for(file_system->stalled);
    assert_unharmed();
    kill_client(server);
    kill_client(child);
    assert_unharmed();
}
