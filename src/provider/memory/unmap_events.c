/* Watches ranges for write faults that never come, since that brings the other events with it. */
#include "memory/unmap_events.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/held.h"
#include "base/thread.h"
#include "memory/kernel.h"
#include "memory/leases.h"
#include "memory/mappings.h"

enum {
    EVENTS = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
    ANY_MAPPING = 1 << 15, /* UFFD_FEATURE_WP_ASYNC, from Linux 6.7: files too can be watched */
};

static struct held events;
static atomic_bool listening;

static void revoke_for(const struct uffd_msg *event)
{
    struct range range = {event->arg.remove.start, event->arg.remove.end};

    if (event->event == UFFD_EVENT_REMAP)
        leases_revoke(leases_pages(event->arg.remap.from, event->arg.remap.len));
    else if (event->event == UFFD_EVENT_UNMAP ||
             (leases_overlap(range) && !mappings_are_shared(range)))
        leases_revoke(range);
}

/* The unmapping thread waits, perhaps with malloc's lock, and goes on as its event is read. */
static void *listen_for_events(void *unused)
{
    for (int fd; (fd = held_fd(&events)) >= 0;) {
        struct uffd_msg event;

        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, HELD_POLL_MS) <= 0)
            continue;
        leases_paused = true;
        if (read(held_fd(&events), &event, sizeof(event)) == sizeof(event))
            revoke_for(&event);
        leases_paused = false;
    }
    listening = false;
    return unused;
}

static int start_listening(void)
{
    pthread_t thread;
    int error = held_adopt(
        &events, (int)kernel_call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));

    if (error)
        return error;
    listening = true;
    if (ioctl(events.number, UFFDIO_API, &(struct uffdio_api){UFFD_API, EVENTS | ANY_MAPPING, 0}) &&
        ioctl(events.number, UFFDIO_API, &(struct uffdio_api){UFFD_API, EVENTS, 0}))
        error = -errno;
    else if (!(error = thread_start(&thread, "rnic-unmaps", listen_for_events, NULL)))
        pthread_detach(thread);
    if (error)
        unmap_events_disown();
    return error;
}

int unmap_events_watch(struct range pages)
{
    struct uffdio_register watch = {{pages.start, pages.end - pages.start},
                                    .mode = UFFDIO_REGISTER_MODE_WP};
    int error = listening ? 0 : start_listening();

    if (error)
        return error;
    return ioctl(held_fd(&events), UFFDIO_REGISTER, &watch) < 0 ? -errno : 0;
}

void unmap_events_ignore(struct range pages)
{
    ioctl(held_fd(&events), UFFDIO_UNREGISTER,
          &(struct uffdio_range){pages.start, pages.end - pages.start});
}

void unmap_events_disown(void)
{
    held_close(&events);
    listening = leases_paused = false;
}
