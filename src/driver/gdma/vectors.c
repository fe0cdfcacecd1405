/* Connects MSI-X vectors to the daemon's EQs and to clients' completion channels. */
#include "gdma/vectors.h"

#include "base/eventfd.h"
#include "mana/queue.h"
#include "mana/registers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FIRST_DIRECT 2u
#define MAX_VECTORS 2048u /* the most that an MSI-X table holds */

struct vectors {
    struct gdma *gdma;
    sd_event_source *sources[FIRST_DIRECT];
    struct list eqs;     /* of struct gdma_queue */
    struct list relayed; /* of struct interrupt */
    uint32_t count;
    bool taken[MAX_VECTORS];
};

static void acknowledge(struct vectors *vectors, int fd)
{
    eventfd_t count;

    if (!eventfd_read(fd, &count))
        vectors->gdma->counters->interrupts++;
}

static int on_daemon_vector(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
                            void *userdata)
{
    struct vectors *vectors = userdata;

    acknowledge(vectors, fd);
    list_for_each (eq, &vectors->eqs, struct gdma_queue, link)
        gdma_eq_drain(eq);
    return 0;
}

/* The client consumes and arms the EQ. The daemon only follows the owner bits, to see what is new.
 */
static void relay(struct interrupt *interrupt)
{
    struct mana_eqe eqe;
    uint32_t fresh = 0;
    bool overflowed;

    while (fresh < interrupt->ring_size / sizeof(eqe) &&
           gdma_ring_take(interrupt->ring, interrupt->ring_size, sizeof(eqe), &interrupt->seen,
                          &eqe, &overflowed))
        fresh++;
    while (fresh--)
        eventfd_signal(interrupt->fd);
}

static void start_relaying(struct vectors *vectors, struct interrupt *interrupt)
{
    static bool can_signal;

    if (!can_signal)
        eventfd_signal_start();
    can_signal = true;
    list_append(&vectors->relayed, &interrupt->link);
}

static int on_relayed_vector(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
                             void *userdata)
{
    struct vectors *vectors = userdata;

    acknowledge(vectors, fd);
    list_for_each (interrupt, &vectors->relayed, struct interrupt, link)
        relay(interrupt);
    return 0;
}

static int connect_vector(struct vectors *vectors, uint32_t vector, sd_event_io_handler_t handler,
                          struct refusal *why)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sd_event *loop = NULL;
    int error = fd < 0 ? -errno : sd_event_default(&loop);

    if (error >= 0)
        error = sd_event_add_io(loop, &vectors->sources[vector], fd, EPOLLIN, handler, vectors);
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
    list_init(&vectors->relayed);
    gdma->vectors = vectors;
    int error = connect_vector(vectors, VECTOR_DAEMON, on_daemon_vector, why);

    return error ? error : connect_vector(vectors, VECTOR_RELAYED, on_relayed_vector, why);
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

void vectors_limit(struct gdma *gdma, uint32_t count)
{
    gdma->vectors->count = MIN(gdma->vectors->count, count);
}

void vectors_watch_eq(struct gdma_queue *eq, void (*handle)(void *owner, const void *eqe),
                      void *owner)
{
    eq->handle = handle;
    eq->owner = owner;
    list_append(&eq->gdma->vectors->eqs, &eq->link);
}

static uint32_t choose_vector(const struct vectors *vectors)
{
    for (uint32_t vector = FIRST_DIRECT; vector < vectors->count; vector++)
        if (!vectors->taken[vector])
            return vector;
    return VECTOR_RELAYED;
}

/* The read comes back after the bus has taken the eventfd, or refused it. */
static int connect_direct(const struct interrupt *interrupt, struct refusal *why)
{
    struct gdma *gdma = interrupt->gdma;
    const struct bus_info *bus = bus_info(gdma->bus);
    uint32_t refused = bus->interrupts_refused;
    uint64_t version;
    int error = bus_set_interrupt(gdma->bus, interrupt->vector, interrupt->fd);

    if (error)
        return refuse(why, error, "%s", bus_reason());
    error = gdma_read(gdma, MANA_REG_VERSION, sizeof(uint32_t), &version, why);
    if (!error && bus->interrupts_refused != refused)
        return refuse(why, bus->interrupt_error, "the adapter cannot connect an interrupt: %s",
                      strerror(-bus->interrupt_error));
    return error;
}

int interrupt_open(struct gdma *gdma, const void *ring, uint32_t ring_size, struct interrupt **out,
                   struct refusal *why)
{
    struct vectors *vectors = gdma->vectors;
    struct interrupt *interrupt = malloc(sizeof(*interrupt));

    if (!interrupt)
        return refuse_no_memory(why);
    *interrupt = (struct interrupt){
        .gdma = gdma,
        .vector = choose_vector(vectors),
        .fd = eventfd(0, EFD_CLOEXEC),
        .ring = ring,
        .ring_size = ring_size,
    };
    int error = interrupt->fd < 0 ? -errno : 0;

    list_init(&interrupt->link);
    if (error) {
        refusal_set(why, "the daemon cannot make an eventfd: %s", strerror(-error));
    } else if (interrupt->vector == VECTOR_RELAYED) {
        start_relaying(vectors, interrupt);
    } else {
        vectors->taken[interrupt->vector] = true;
        error = connect_direct(interrupt, why);
    }
    if (error)
        interrupt_close(interrupt);
    else
        *out = interrupt;
    return error;
}

void interrupt_close(struct interrupt *interrupt)
{
    if (!interrupt)
        return;
    if (interrupt->vector != VECTOR_RELAYED) {
        bus_set_interrupt(interrupt->gdma->bus, interrupt->vector, -1);
        interrupt->gdma->vectors->taken[interrupt->vector] = false;
    }
    list_remove(&interrupt->link);
    if (interrupt->fd >= 0)
        close(interrupt->fd);
    free(interrupt);
}
