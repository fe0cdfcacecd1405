/* Chooses how each range is watched, and lists each thread that copies until it ends. */
#include "memory/watch.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/scoped_lock.h"
#include "engine/rdma/keys.h"
#include "memory/leases.h"
#include "memory/libc_hooks.h"
#include "memory/sanitizer_hooks.h"
#include "memory/unmap_events.h"

struct watch {
    struct lease_record record;
    bool has_events;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool opened;
static pthread_key_t admitted;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void dismiss_thread(void *ready)
{
    leases_remove_user(&lease_user);
    *(bool *)ready = false; /* another key's destructor may yet post, which admits it again */
}

static void open_leases(void)
{
    size_t size = (size_t)getpagesize();
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    opened = page != MAP_FAILED && madvise(page, size, MADV_WIPEONFORK) == 0 &&
             pthread_key_create(&admitted, dismiss_thread) == 0;
    if (opened)
        leases_open(page, size);
}

static bool is_open(void)
{
    pthread_once(&once, open_leases);
    return opened;
}

void memory_admit_thread(bool *ready)
{
    if (is_open() && !pthread_getspecific(admitted) && pthread_setspecific(admitted, ready) == 0)
        leases_add_user(&lease_user);
}

static struct range pages_of(const struct watch *watch)
{
    struct range range = watch->record.node.range;

    return leases_pages(range.start, range.end - range.start);
}

struct lease *memory_watch(struct engine_host *host, void *address, size_t length)
{
    struct watch *watch = is_open() ? calloc(1, sizeof(*watch)) : NULL;

    if (!watch)
        return NULL;
    struct lease *lease = &watch->record.lease;

    libc_hooks_prepare();
    sanitizer_hooks_install();
    SCOPED_LOCK(&lock);
    lease->host = host;
    lease->warned = libc_hooks_install();
    watch->record.node.range = (struct range){(uintptr_t)address, (uintptr_t)address + length};
    /* An unmapping that is being read happened before this range was given. */
    while (leases_paused)
        sched_yield();
    leases_add(&watch->record);
    if (lease->warned || !length)
        return lease;
    int error = unmap_events_watch(pages_of(watch));

    watch->has_events = !error;
    if (error)
        log_error("an unmapping of the %zu bytes at %p may go unnoticed: the C library cannot be "
                  "hooked, and userfaultfd says: %s",
                  length, address, strerror(-error));
    return lease;
}

void memory_unwatch(struct lease *lease)
{
    if (!lease)
        return;
    struct watch *watch = container_of(lease, struct watch, record.lease);

    SCOPED_LOCK(&lock);
    leases_remove(&watch->record);
    if (watch->has_events && !leases_overlap(pages_of(watch)))
        unmap_events_ignore(pages_of(watch));
    free(watch);
}

void memory_unwatch_host(struct engine_host *host)
{
    size_t cursor = 0;

    for (struct engine_key *key; (key = map_next(&host->keys, &cursor));) {
        if (!key_is_window(key))
            memory_unwatch(key->spec.memory.lease);
        key->spec.memory.lease = NULL;
    }
}

void memory_disown(void)
{
    bool *ready = opened ? pthread_getspecific(admitted) : NULL;

    pthread_mutex_init(&lock, NULL);
    unmap_events_disown();
    if (ready) {
        *ready = false;
        pthread_setspecific(admitted, NULL);
    }
}
