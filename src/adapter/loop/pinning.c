/* Pins the thread for the length of a crowded stream, and tries other cores until it has room. */
#include "loop/pinning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    CROWDED_PERCENT = 25,
};

static _Thread_local const struct pinning *latest; /* to pin this thread */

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

/*
 * False once someone else has chosen the thread's cores, whose choice then stands. A choice of the
 * very core that it is pinned to cannot be seen, and ends with the stream.
 */
static bool holds_pin(const struct pinning *pinning)
{
    cpu_set_t now;

    return pinning->pinned && sched_getaffinity(0, sizeof(now), &now) == 0 &&
           CPU_COUNT(&now) == 1 && CPU_ISSET(pinning->cpu, &now);
}

static void pin(struct pinning *pinning, bool elsewhere)
{
    int cpu = sched_getcpu();
    cpu_set_t only;

    if (!holds_pin(pinning) &&
        sched_getaffinity(0, sizeof(pinning->allowed), &pinning->allowed) < 0)
        return;
    for (cpu = (cpu + elsewhere) % CPU_SETSIZE; !CPU_ISSET(cpu, &pinning->allowed);)
        cpu = (cpu + 1) % CPU_SETSIZE;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) == 0) {
        pinning->pinned = true;
        pinning->cpu = cpu;
        latest = pinning;
    }
}

static void look_later(struct pinning *pinning, uint64_t now_ns, uint64_t waited_ns)
{
    pinning->watching = true;
    pinning->bytes = 0;
    pinning->looked_ns = now_ns;
    pinning->waited_ns = waited_ns;
    loop_set_timer(pinning->loop, &pinning->timer, now_ns + PINNING_LOOK_NS);
}

void pinning_look(struct pinning *pinning, uint64_t now_ns, uint64_t waited_ns)
{
    if (pinning->bytes < PINNING_STREAM_BYTES) {
        pinning_stop(pinning);
        return;
    }
    /* The other adapter decides alike, so each tosses a coin: the parity of its count. */
    if (waited_ns > pinning->waited_ns + (now_ns - pinning->looked_ns) * CROWDED_PERCENT / 100)
        pin(pinning, __builtin_parityll(waited_ns));
    look_later(pinning, now_ns, waited_ns);
}

static void timer_expired(struct loop_timer *timer)
{
    pinning_look(container_of(timer, struct pinning, timer), clock_now_ns(), read_waited_ns());
}

void pinning_count(struct pinning *pinning, size_t bytes)
{
    pinning->bytes += bytes;
    if (unlikely(!pinning->watching && pinning->bytes >= PINNING_STREAM_BYTES))
        look_later(pinning, clock_now_ns(), read_waited_ns());
}

void pinning_init(struct pinning *pinning, struct loop *loop)
{
    *pinning = (struct pinning){.loop = loop, .timer.expired = timer_expired};
}

void pinning_stop(struct pinning *pinning)
{
    if (holds_pin(pinning))
        sched_setaffinity(0, sizeof(pinning->allowed), &pinning->allowed);
    if (latest == pinning)
        latest = NULL;
    loop_cancel_timer(pinning->loop, &pinning->timer);
    pinning_init(pinning, pinning->loop);
}

int pinning_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);

    if (error)
        return error;
    if (latest && holds_pin(latest))
        pthread_attr_setaffinity_np(&attributes, sizeof(latest->allowed), &latest->allowed);
    error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}
