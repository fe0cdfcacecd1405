/* Pins the thread for the length of a crowded stream, and tries other cores until it has room. */
#include "loop/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    CROWDED_PERCENT = 25,
};

/* 0 where the kernel keeps no such count, so that no stream seems crowded. */
static uint64_t read_waited_ns(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    char line[80];

    if (!file)
        return 0;
    const char *second = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;

    fclose(file);
    return second ? strtoull(second, NULL, 10) : 0;
}

/* False once someone else has chosen the thread's cores, whose choice then stands. */
static bool holds_pin(const struct placement *placement)
{
    cpu_set_t now;

    return placement->pinned && sched_getaffinity(0, sizeof(now), &now) == 0 &&
           CPU_COUNT(&now) == 1 && CPU_ISSET(placement->cpu, &now);
}

static void pin(struct placement *placement, bool elsewhere)
{
    int cpu = sched_getcpu();
    cpu_set_t only;

    if (!holds_pin(placement) &&
        sched_getaffinity(0, sizeof(placement->allowed), &placement->allowed) < 0)
        return;
    for (cpu = (cpu + elsewhere) % CPU_SETSIZE; !CPU_ISSET(cpu, &placement->allowed);)
        cpu = (cpu + 1) % CPU_SETSIZE;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) == 0) {
        placement->pinned = true;
        placement->cpu = cpu;
    }
}

static void look_later(struct placement *placement, uint64_t now_ns, uint64_t waited_ns)
{
    placement->watching = true;
    placement->bytes = 0;
    placement->looked_ns = now_ns;
    placement->waited_ns = waited_ns;
    loop_set_timer(placement->loop, &placement->timer, now_ns + PLACEMENT_LOOK_NS);
}

void placement_look(struct placement *placement, uint64_t now_ns, uint64_t waited_ns)
{
    if (placement->bytes < PLACEMENT_STREAM_BYTES) {
        placement_stop(placement);
        return;
    }
    /* The other adapter decides alike, so each tosses a coin: the parity of its count. */
    if (waited_ns > placement->waited_ns + (now_ns - placement->looked_ns) * CROWDED_PERCENT / 100)
        pin(placement, __builtin_parityll(waited_ns));
    look_later(placement, now_ns, waited_ns);
}

static void timer_expired(struct loop_timer *timer)
{
    placement_look(container_of(timer, struct placement, timer), clock_now_ns(), read_waited_ns());
}

void placement_count(struct placement *placement, size_t bytes)
{
    placement->bytes += bytes;
    if (unlikely(!placement->watching && placement->bytes >= PLACEMENT_STREAM_BYTES))
        look_later(placement, clock_now_ns(), read_waited_ns());
}

void placement_init(struct placement *placement, struct loop *loop)
{
    *placement = (struct placement){.loop = loop, .timer.expired = timer_expired};
}

void placement_stop(struct placement *placement)
{
    if (holds_pin(placement))
        sched_setaffinity(0, sizeof(placement->allowed), &placement->allowed);
    loop_cancel_timer(placement->loop, &placement->timer);
    placement_init(placement, placement->loop);
}
