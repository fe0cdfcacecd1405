/* Drops, doubles, reorders, corrupts and delays packets, as a seeded sequence decides. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "wire/state.h"

enum {
    MOST_HELD = 16384,      /* past it a delay is a drop, as in a full queue */
    OVERTAKE_WAIT_US = 200, /* for a packet to come and pass one that is being reordered */
    VARIANT_BYTE = 4,       /* of the base header: the ICRC leaves it out */
};

const struct fault_settings fault_defaults = {.delay_us = 1000, .seed = 1};

static void release(struct wire *wire, struct list *copies, uint64_t until)
{
    list_for_each_safe (copy, copies, struct packet_copy, link) {
        if (copy->due > until)
            break;
        list_remove(&copy->link);
        wire->fault.held--;
        if (!wire->fault.settings.link_down)
            output_emit(wire, &copy->path, &(struct outgoing){copy->bytes, copy->size, 0}, 1);
        free(copy);
    }
}

static void set_timer(struct wire *wire)
{
    struct fault *fault = &wire->fault;
    const struct packet_copy *delayed = list_first(&fault->delayed, struct packet_copy, link);
    const struct packet_copy *overtaken = list_first(&fault->overtaken, struct packet_copy, link);

    if (delayed || overtaken)
        agenda_set_timer(
            &wire->setup.loop->agenda, &fault->timer,
            MIN(delayed ? delayed->due : UINT64_MAX, overtaken ? overtaken->due : UINT64_MAX));
}

static void timer_expired(struct agenda_timer *timer)
{
    struct wire *wire = container_of(timer, struct wire, fault.timer);
    uint64_t now = clock_now_ns();

    release(wire, &wire->fault.overtaken, now);
    release(wire, &wire->fault.delayed, now);
    set_timer(wire);
}

static void hold(struct wire *wire, struct list *copies, const struct route *path,
                 const struct outgoing *packet, uint64_t microseconds)
{
    struct packet_copy *copy =
        wire->fault.held < MOST_HELD ? packet_copy_create(path, packet->bytes, packet->size) : NULL;

    if (!copy)
        return;
    copy->due = clock_now_ns() + microseconds * NS_PER_US;
    list_append(copies, &copy->link);
    wire->fault.held++;
    set_timer(wire);
}

static enum fault_kind choose(struct fault *fault)
{
    enum fault_kind kind = 0;

    while (kind < FAULT_KINDS && !(fault->settings.chances[kind] > 0 &&
                                   erand48(fault->random) < fault->settings.chances[kind]))
        kind++;
    return kind;
}

static uint16_t choose_bit(struct fault *fault, size_t size)
{
    unsigned bit = nrand48(fault->random) % ((size - 1) * 8);

    return 1 + bit + (bit >= VARIANT_BYTE * 8 ? 8 : 0);
}

void fault_send(struct wire *wire, const struct route *path, struct outgoing *packets,
                unsigned count)
{
    struct fault *fault = &wire->fault;
    unsigned kept = 0;

    for (unsigned i = 0; i < count; i++) {
        enum fault_kind kind = fault->settings.link_down ? FAULT_DROP : choose(fault);
        struct outgoing packet = packets[i];
        bool overtakes = !list_is_empty(&fault->overtaken);

        if (kind == FAULT_REORDER && overtakes)
            kind = FAULT_KINDS;
        wire->setup.counters->extended[EXT_PORT_FAULTS_INJECTED] += kind != FAULT_KINDS;
        if (kind == FAULT_DELAY)
            hold(wire, &fault->delayed, path, &packet, fault->settings.delay_us);
        if (kind == FAULT_REORDER)
            hold(wire, &fault->overtaken, path, &packet, OVERTAKE_WAIT_US);
        if (kind == FAULT_DROP || kind == FAULT_DELAY || kind == FAULT_REORDER)
            continue;

        if (kind == FAULT_CORRUPT)
            packet.bad_bit = choose_bit(fault, packet.size);
        packets[kept++] = packet;
        if (kind != FAULT_DUPLICATE && !overtakes)
            continue;
        output_emit(wire, path, packets, kept);
        kept = 0;
        if (kind == FAULT_DUPLICATE)
            output_emit(wire, path, &packet, 1);
        release(wire, &fault->overtaken, UINT64_MAX);
    }
    if (kept)
        output_emit(wire, path, packets, kept);
}

void fault_set(struct wire *wire, const struct fault_settings *settings)
{
    struct fault *fault = &wire->fault;
    /* Spread, or the first numbers from small seeds would all be alike. */
    uint64_t state = (settings->seed + 1) * 0x9e3779b97f4a7c15ULL >> 16;

    fault->settings = *settings;
    release(wire, &fault->overtaken, UINT64_MAX);
    release(wire, &fault->delayed, UINT64_MAX);
    memcpy(fault->random, &state, sizeof(fault->random));
    fault->active = settings->link_down;
    for (int kind = 0; kind < FAULT_KINDS; kind++)
        fault->active |= settings->chances[kind] > 0;
}

void fault_init(struct fault *fault)
{
    *fault = (struct fault){.settings = fault_defaults, .timer.expired = timer_expired};
    list_init(&fault->delayed);
    list_init(&fault->overtaken);
}

void fault_finish(struct wire *wire)
{
    agenda_cancel_timer(&wire->setup.loop->agenda, &wire->fault.timer);
    packet_copies_free(&wire->fault.delayed);
    packet_copies_free(&wire->fault.overtaken);
}
