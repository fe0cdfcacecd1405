/* Keeps a fuzzed adapter inside its own process, and makes its runs repeatable. */
#include "fuzz/adapter/confine.h"

#include <errno.h>
#include <poll.h>

#include "adapter/support/rig.h"
#include "base/log.h"
#include "support/random.h"

enum {
    DESCRIPTORS_WATCHED = 128
};

static struct rng rng;
static int descriptors_before;

/* The linker sends the adapter's calls here. */
ssize_t __wrap_getrandom(void *buffer, size_t size, unsigned flags);
ssize_t __wrap_process_vm_readv(void);
ssize_t __wrap_process_vm_writev(void);

ssize_t __wrap_getrandom(void *buffer, size_t size, unsigned flags UNUSED)
{
    rng_fill(&rng, buffer, size);
    return (ssize_t)size;
}

/* An input may name any pid, and no process but this one is the fuzzer's to touch. */
ssize_t __wrap_process_vm_readv(void)
{
    errno = ESRCH;
    return -1;
}

ssize_t __wrap_process_vm_writev(void)
{
    return __wrap_process_vm_readv();
}

static int open_descriptors(void)
{
    struct pollfd all[DESCRIPTORS_WATCHED];
    int count = 0;

    for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    MUST(poll(all, DESCRIPTORS_WATCHED, 0) >= 0);
    for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++)
        count += !(all[fd].revents & POLLNVAL);
    return count;
}

void confine_begin(void)
{
    log_set_level(LOG_LEVEL_ERROR);
    rng.state = 1;
    descriptors_before = open_descriptors();
}

void confine_end(void)
{
    MUST(open_descriptors() == descriptors_before);
}
