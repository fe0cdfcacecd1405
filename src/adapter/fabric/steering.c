/*
 * Steers the RC packets of a trusted program straight to its engine, and takes them back while the
 * program is stopped, or a capture or a fault needs them.
 */
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "fabric/fabric.h"

#define LONGEST_LOOK_NS (64 * NS_PER_MS)

enum {
    BATCHES_A_LOOK = 256
};

/* One engine's socket at one address. */
struct inlet {
    struct loop_watch watch; /* for the first packet after a quiet time */
    struct agenda_timer timer;
    struct steering *steering;
    struct member *member; /* NULL while it is free */
    uint32_t engine;
    bool declined;
    bool stalled;                   /* we have had to read it, and the engine has not caught up */
    uint64_t look_ns;               /* between looks at whether the engine reads it */
    uint64_t seen_packets, seen_ns; /* since when the engine has read none */
};

struct steering {
    struct fabric *fabric;
    uint8_t gid[16];
    struct list qps; /* struct fabric_qp */
    unsigned qp_count;
    bool stale; /* the kernel has rules for others too */
    unsigned inlet_count;
    struct inlet inlets[WIRE_INLETS];
};

static void apply(struct steering *steering)
{
    struct fabric *fabric = steering->fabric;
    struct wire_rule rules[WIRE_RULES];
    unsigned count = 0;

    list_for_each (qp, &steering->qps, struct fabric_qp, steered) {
        if (qp->inlet->member == qp->member && !qp->inlet->declined &&
            !(fabric->directory->flags & DIRECTORY_INTERCEPTS))
            rules[count++] = (struct wire_rule){qp->qpn, qp->inlet - steering->inlets};
    }
    /* The kernel charges rules to the socket, and may have no room for so many. */
    steering->stale = wire_steer(fabric->wire, steering->gid, rules, count) < 0 &&
                      wire_steer(fabric->wire, steering->gid, NULL, 0) < 0;
}

void steering_apply(struct fabric *fabric)
{
    for (unsigned i = 0; i < DIRECTORY_ADDRESSES; i++) {
        if (fabric->steerings[i])
            apply(fabric->steerings[i]);
    }
}

static uint64_t packets_read(const struct inlet *inlet)
{
    const volatile struct port_counters *counters = inlet->member->status->counters;

    return counters[engine_id_index(inlet->engine)].mana[MANA_COUNTER_RX_PACKETS];
}

static void read_for_engine(struct inlet *inlet)
{
    for (int i = 0; i < BATCHES_A_LOOK &&
                    wire_read(inlet->steering->fabric->wire, inlet->watch.fd, inlet->steering->gid);
         i++)
        continue;
}

/* While packets flow it comes back by the timer, and otherwise with the next of them. */
static void look(struct agenda_timer *timer)
{
    struct inlet *inlet = container_of(timer, struct inlet, timer);
    struct loop *loop = inlet->steering->fabric->loop;
    struct uplink *uplink = inlet->member->uplinks[engine_id_index(inlet->engine)];
    uint64_t packets = packets_read(inlet), now = clock_now_ns();

    inlet->stalled &= uplink && ring_consumed(&uplink->ring) < uplink->ring.out.written;
    if (packets != inlet->seen_packets) {
        inlet->seen_packets = packets;
        inlet->seen_ns = now;
        inlet->stalled = false;
    } else if (poll(&(struct pollfd){inlet->watch.fd, POLLIN, 0}, 1, 0) != 1) {
        loop_watch(loop, &inlet->watch, EPOLLIN | EPOLLONESHOT);
        return;
    } else if (inlet->stalled || now - inlet->seen_ns >= inlet->look_ns) {
        read_for_engine(inlet);
        if (!inlet->stalled)
            stopped_since(inlet->member->uplinks[engine_id_index(inlet->engine)], inlet->seen_ns);
        inlet->stalled = true;
    }
    agenda_set_timer(&loop->agenda, timer,
                     now + (inlet->stalled ? STOPPED_LOOK_NS : inlet->look_ns));
}

static void packet_came(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct inlet *inlet = container_of(watch, struct inlet, watch);

    inlet->seen_ns = clock_now_ns();
    look(&inlet->timer);
}

static void release(struct inlet *inlet)
{
    struct loop *loop = inlet->steering->fabric->loop;

    agenda_cancel_timer(&loop->agenda, &inlet->timer);
    loop_unwatch(loop, &inlet->watch);
    inlet->member = NULL;
}

/* The engine's inlet, which it is given now if it has none. NULL if it cannot have one. */
static struct inlet *inlet_for(struct steering *steering, struct member *member, uint32_t engine)
{
    struct inlet *inlet = NULL;

    for (struct inlet *each = steering->inlets; each < steering->inlets + steering->inlet_count;
         each++) {
        if (each->member == member && each->engine == engine)
            return each;
        inlet = each->member ? inlet : each;
    }
    int fd = inlet ? inlet->watch.fd : wire_add_inlet(steering->fabric->wire, steering->gid);

    if (fd < 0)
        return NULL;
    inlet = inlet ? inlet : &steering->inlets[steering->inlet_count++];
    *inlet = (struct inlet){.watch = {fd, packet_came},
                            .timer.expired = look,
                            .steering = steering,
                            .member = member,
                            .engine = engine,
                            .look_ns = LONGEST_LOOK_NS};
    if (loop_watch(steering->fabric->loop, &inlet->watch, EPOLLIN | EPOLLONESHOT) == 0 &&
        member_give_inlet(member, engine, steering->gid, fd))
        return inlet;
    release(inlet);
    return NULL;
}

static struct steering *steering_at(struct fabric *fabric, const uint8_t gid[16])
{
    int index = directory_find_address(fabric->directory, gid);
    struct steering *steering = index < 0 ? NULL : fabric->steerings[index];

    if (steering || index < 0 || !(steering = calloc(1, sizeof(*steering))))
        return steering;
    steering->fabric = fabric;
    memcpy(steering->gid, gid, sizeof(steering->gid));
    list_init(&steering->qps);
    return fabric->steerings[index] = steering;
}

void steering_remove_qp(struct fabric_qp *qp)
{
    if (!qp->inlet)
        return;
    list_remove(&qp->steered);
    qp->inlet->steering->qp_count--;
    qp->inlet->steering->stale = true;
    qp->inlet = NULL;
}

void steering_add_qp(struct fabric_qp *qp)
{
    struct fabric *fabric = qp->member->fabric;
    const struct route *path = &qp->attributes.path;

    steering_remove_qp(qp);
    if (qp->type != QP_RC || !fabric->directory->network ||
        directory_has_address(fabric->directory, path->destination_gid))
        return;
    struct steering *steering = steering_at(fabric, path->source_gid);

    if (steering && qp->member->trusted && steering->qp_count < WIRE_RULES)
        qp->inlet = inlet_for(steering, qp->member, qp->entry.engine);
    if (qp->inlet) {
        list_append(&steering->qps, &qp->steered);
        steering->qp_count++;
    }
    if (qp->inlet || (steering && steering->stale))
        apply(steering);
}

void steering_follow_timeout(struct fabric_qp *qp)
{
    if (qp->inlet && qp->attributes.ack_timeout)
        qp->inlet->look_ns =
            MIN(qp->inlet->look_ns, MAX(stopped_silence_allowed(qp) / 4, STOPPED_LOOK_NS));
}

/* Takes back the inlets of a member, or only of one engine. */
static void take_back(struct member *member, uint32_t engine)
{
    for (unsigned i = 0; i < DIRECTORY_ADDRESSES; i++) {
        struct steering *steering = member->fabric->steerings[i];

        for (unsigned n = 0; steering && n < steering->inlet_count; n++) {
            struct inlet *inlet = &steering->inlets[n];

            if (inlet->member != member || (engine && inlet->engine != engine))
                continue;
            inlet->declined = true;
            apply(steering);
            read_for_engine(inlet);
            if (!engine)
                release(inlet);
        }
    }
}

void steering_forget(struct member *member)
{
    take_back(member, 0);
}

void steering_hear(struct member *member, const struct notice *notice)
{
    struct fabric_qp *qp = fabric_find_qp(member->fabric, notice->peer);

    if (!notice->peer) {
        take_back(member, notice->engine);
    } else if (qp && qp->member == member && qp->inlet) {
        struct steering *steering = qp->inlet->steering;

        steering_remove_qp(qp);
        apply(steering);
    }
}

void steering_drop_address(struct fabric *fabric, uint32_t index)
{
    struct steering *steering = fabric->steerings[index];

    if (!steering)
        return;
    list_for_each_safe (qp, &steering->qps, struct fabric_qp, steered)
        steering_remove_qp(qp);
    for (unsigned i = 0; i < steering->inlet_count; i++)
        release(&steering->inlets[i]);
    free(steering);
    fabric->steerings[index] = NULL;
}
