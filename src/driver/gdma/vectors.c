/* Connects MSI-X vectors to the daemon's EQs and to clients' completion channels. */
#include "gdma/vectors.h"

#include "mana/registers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_DIRECT 2u
#define DAEMON_EQS 4u     /* of the channel, of fatal events, and of each device's completions */
#define MAX_VECTORS 2048u /* the most that an MSI-X table holds */

struct vectors {
    struct gdma *gdma;
    sd_event_source *sources[FIRST_DIRECT];
    struct list eqs; /* of struct gdma_queue */
    uint32_t count;
    bool taken[MAX_VECTORS];
};

static int on_interrupt(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
                        void *userdata)
{
    struct vectors *vectors = userdata;
    eventfd_t count;

    if (!eventfd_read(fd, &count))
        vectors->gdma->counters->interrupts++;
    list_for_each (eq, &vectors->eqs, struct gdma_queue, link)
        gdma_eq_drain(eq);
    return 0;
}

static int connect_vector(struct vectors *vectors, uint32_t vector, struct refusal *why)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sd_event *loop = NULL;
    int error = fd < 0 ? -errno : sd_event_default(&loop);

    if (error >= 0)
        error =
            sd_event_add_io(loop, &vectors->sources[vector], fd, EPOLLIN, on_interrupt, vectors);
    sd_event_unref(loop);
    if (error < 0) {
        if (fd >= 0)
            close(fd);
        return refuse(why, error, "cannot watch vector %u: %s", vector, strerror(-error));
    }
    sd_event_source_set_io_fd_own(vectors->sources[vector], true);
    error = bus_set_interrupt(vectors->gdma->bus, vector, fd);
    return error ? refuse(why, error, "%s", bus_reason()) : 0;
}

int vectors_open(struct gdma *gdma, struct refusal *why)
{
    uint32_t count = MIN(bus_info(gdma->bus)->vectors, MAX_VECTORS);

    if (count < FIRST_DIRECT)
        return refuse(why, -ENOSPC, "the function has %u MSI-X vectors, and needs %u", count,
                      FIRST_DIRECT);
    struct vectors *vectors = calloc(1, sizeof(*vectors));

    if (!vectors)
        return refuse_no_memory(why);
    vectors->gdma = gdma;
    vectors->count = count;
    list_init(&vectors->eqs);
    gdma->vectors = vectors;
    int error = connect_vector(vectors, VECTOR_DAEMON, why);

    return error ? error : connect_vector(vectors, VECTOR_SHARED, why);
}

void vectors_close(struct gdma *gdma)
{
    if (!gdma->vectors)
        return;
    for (uint32_t vector = 0; vector < FIRST_DIRECT; vector++) {
        bus_set_interrupt(gdma->bus, vector, -1);
        sd_event_source_disable_unref(gdma->vectors->sources[vector]);
    }
    free(gdma->vectors);
    gdma->vectors = NULL;
}

void vectors_limit(struct gdma *gdma, uint32_t count, uint32_t eqs)
{
    uint64_t usable = (uint64_t)FIRST_DIRECT + eqs - MIN(eqs, DAEMON_EQS);

    gdma->vectors->count = (uint32_t)MIN(MIN(gdma->vectors->count, count), usable);
}

void vectors_watch_eq(struct gdma_queue *eq, void (*handle)(void *owner, const void *eqe),
                      void *owner)
{
    eq->handle = handle;
    eq->owner = owner;
    list_append(&eq->gdma->vectors->eqs, &eq->link);
}

/* The read comes back after the bus has taken the eventfd, or refused it. */
static int connect_direct(struct gdma *gdma, uint32_t vector, int eventfd, struct refusal *why)
{
    const struct bus_info *bus = bus_info(gdma->bus);
    uint32_t refused = bus->interrupts_refused;
    uint64_t version;
    int error = bus_set_interrupt(gdma->bus, vector, eventfd);

    if (error)
        return refuse(why, error, "%s", bus_reason());
    error = gdma_read(gdma, MANA_REG_VERSION, sizeof(uint32_t), &version, why);
    if (!error && bus->interrupts_refused != refused)
        return refuse(why, bus->interrupt_error, "the adapter cannot connect an interrupt: %s",
                      strerror(-bus->interrupt_error));
    return error;
}

int vector_take(struct gdma *gdma, int eventfd, uint32_t *vector, struct refusal *why)
{
    struct vectors *vectors = gdma->vectors;
    uint32_t found = FIRST_DIRECT;

    *vector = 0;
    while (found < vectors->count && vectors->taken[found])
        found++;
    if (found >= vectors->count)
        return 0;
    vectors->taken[found] = true;
    int error = connect_direct(gdma, found, eventfd, why);

    if (error)
        vector_give(gdma, found);
    else
        *vector = found;
    return error;
}

void vector_give(struct gdma *gdma, uint32_t vector)
{
    if (!vector)
        return;
    bus_set_interrupt(gdma->bus, vector, -1);
    gdma->vectors->taken[vector] = false;
}
