/*
 * All of the policy on who runs the engines. tests/models/lane_handover.pml checks it.
 *
 * A lane is attended while the program keeps polling it. Peers then wake nobody, and the progress
 * thread only looks once a tick whether the polls go on. A peer that is kept waiting nudges it
 * sooner. Otherwise the thread serves the lane, lingers while that pays, and has the peers wake it.
 */
#include "host/progress.h"

#include <sched.h>

#include "base/futex.h"
#include "base/linger.h"
#include "base/scheduler.h"
#include "base/thread.h"
#include "engine/rdma/completion_queue.h"
#include "host/inlets.h"
#include "host/lane.h"
#include "host/notices.h"

#define TICK_NS NS_PER_MS
#define LONG_TICK_NS (4 * NS_PER_MS) /* once the polls have outlasted a tick */
#define NUDGE_NS (50 * NS_PER_US)    /* longer than an interrupt holds up a peer, even emulated */
#define REVIEW_NS (100 * NS_PER_US)  /* a thread that is serving looks at its timers so often */
#define YIELD_NS (4 * NS_PER_US)     /* a peer with a core of its own has answered by then */
#define SWITCH_NS (2 * NS_PER_US)    /* a yield that takes longer has let someone else run */

enum {
    POLLS_A_CHECK = 16,                 /* of the clock */
    SPINNING_CHECK_NS = 16 * NS_PER_US, /* checks further apart have work between their polls */
    POLLS_AFTER_ARMING = 64,            /* so many show that the program is not going to sleep */
    POSTS_A_POLL = 16,
    LOCK_TRIES = 256,
    PENALTY_MAX = 256,
};

enum ask {
    ASK_LOOK = 1 << 0,
    ASK_REST = 1 << 1,
};

void progress_init(struct attention *attention)
{
    attention->resting = true;
    attention->alarm_ns = UINT64_MAX;
}

static void look(struct lane *lane, uint64_t now)
{
    bool on_wire = false;

    lane_for_each (engine, lane) {
        engine_look(*engine, now);
        on_wire |= (*engine)->paths.count;
    }
    atomic_store_explicit(&lane->attention.on_wire, on_wire, memory_order_relaxed);
}

static bool poll_engines(struct lane *lane)
{
    bool worked = false;

    lane_for_each (engine, lane)
        worked |= engine_poll(*engine);
    return worked;
}

static uint64_t deadline_of(struct lane *lane)
{
    uint64_t deadline = UINT64_MAX;

    lane_for_each (engine, lane)
        deadline = MIN(deadline, agenda_deadline(&(*engine)->agenda));
    return deadline;
}

/* Asks the peers to wake the thread. False if there is work already. */
static bool rest(struct lane *lane)
{
    bool idle = true;

    lane_for_each (engine, lane) {
        idle &= engine_rest(*engine, false);
        inlets_watch(lane->host, *engine);
    }
    return lane->attention.resting = idle;
}

/* Does for the thread what it has asked, and wakes it if it has been left something to do. */
static __attribute__((noinline)) void settle(struct lane *lane, bool rests)
{
    struct attention *attention = &lane->attention;
    uint32_t asks = attention->asks ? atomic_exchange(&attention->asks, 0) : 0;
    bool wakes = false;

    if (asks & ASK_LOOK) {
        attention->resting = false;
        look(lane, clock_now_ns());
        lane_for_each (engine, lane)
            engine_rest(*engine, true);
    }
    if (rests || asks & ASK_REST || attention->resting) {
        wakes = !rest(lane) || deadline_of(lane) < attention->alarm_ns;
        attention->resting &= !wakes;
    }
    lane_release(lane);
    if (wakes)
        host_ring_bell(lane->host, lane->host->id);
}

/* Whether an engine has come to wait for something that its last rest did not allow for. */
static bool is_unsettled(struct lane *lane)
{
    lane_for_each (engine, lane) {
        if ((*engine)->links.unsettled || agenda_has_tasks(&(*engine)->agenda))
            return true;
    }
    return deadline_of(lane) < lane->attention.alarm_ns;
}

void progress_leave(struct lane *lane)
{
    const struct attention *attention = &lane->attention;

    if (unlikely(atomic_load_explicit(&attention->asks, memory_order_relaxed) ||
                 (attention->resting && is_unsettled(lane))))
        settle(lane, false);
    else
        lane_release(lane);
}

static void set_polls(struct attention *attention, int32_t polls)
{
    atomic_store_explicit(&attention->polls, polls, memory_order_relaxed);
}

static int32_t polls_of(const struct attention *attention)
{
    return atomic_load_explicit(&attention->polls, memory_order_relaxed);
}

static void note_poll(struct attention *attention)
{
    if (polls_of(attention) < 1)
        set_polls(attention, polls_of(attention) + 1);
}

/* Else the ACKs for a long run of posts would fill their ring, and wake the thread to compete. */
void progress_leave_send(struct lane *lane)
{
    if (unlikely(++lane->attention.posts >= POSTS_A_POLL)) {
        lane->attention.posts = 0;
        note_poll(&lane->attention);
        poll_engines(lane);
    }
    progress_leave(lane);
}

/*
 * The program waits. Nudges its peers, and releases the lane. If it does nothing but poll, it
 * yields to whoever has to run first, as it must where programs outnumber the cores.
 */
static __attribute__((noinline)) void wait_in_poll(struct lane *lane)
{
    struct attention *attention = &lane->attention;
    uint64_t now = clock_now_ns();
    bool first = attention->empty_polls == POLLS_A_CHECK;
    bool spins = !first && now - attention->checked_ns < SPINNING_CHECK_NS;

    attention->spinning_ns = spins ? attention->spinning_ns : now;
    attention->checked_ns = now;
    if (first)
        attention->nudged_ns = now;
    if (now - attention->nudged_ns >= NUDGE_NS) {
        attention->nudged_ns = now;
        if (deadline_of(lane) <= now)
            look(lane, now);
        lane_for_each (engine, lane)
            links_nudge(&(*engine)->links);
    }
    bool yields = spins && (attention->crowded || now - attention->spinning_ns >= YIELD_NS);

    progress_leave(lane);
    if (!yields)
        return;
    sched_yield();
    if (lane_try(lane)) {
        attention->checked_ns = clock_now_ns();
        attention->crowded = attention->checked_ns - now > SWITCH_NS;
        /* Time spent in line for a core says nothing of a peer, which is in line too. */
        if (attention->crowded)
            attention->nudged_ns += attention->checked_ns - now - SWITCH_NS;
        poll_engines(lane);
        progress_leave(lane);
    }
}

/* Whoever has the lane may have been preempted, by this very thread. */
static __attribute__((noinline)) bool wait_for_lane(void)
{
    static _Thread_local unsigned refusals;

    if (++refusals % LOCK_TRIES == 0)
        sched_yield();
    return true;
}

static bool poll_lane(struct lane *lane)
{
    struct attention *attention = &lane->attention;

    note_poll(attention);
    if (unlikely(!lane_try(lane)))
        return wait_for_lane();
    attention->posts = 0;
    bool worked = poll_engines(lane);

    attention->empty_polls = worked ? 0 : attention->empty_polls + 1;
    if (unlikely(!worked && attention->empty_polls % POLLS_A_CHECK == 0)) {
        wait_in_poll(lane);
        return true;
    }
    progress_leave(lane);
    return worked;
}

bool progress_poll(struct host *host, const struct queue *cq)
{
    return likely(atomic_load_explicit(&host->running, memory_order_relaxed)) &&
           poll_lane(cq->engine->owner);
}

void progress_arm(struct host *host, struct engine_cq *cq)
{
    if (!host->running)
        return;
    struct lane *lane = lane_take_for(&cq->cq.queue);

    cq->was_armed = true;
    engine_set_eager(cq->cq.queue.engine, &cq->awaited, true);
    if (lane->attention.waits_inside) {
        progress_leave(lane);
    } else {
        set_polls(&lane->attention, -POLLS_AFTER_ARMING);
        settle(lane, true);
    }
}

/* An answer from the wire takes longer, and may need this core for an adapter. */
static uint32_t span_for(const struct lane *lane)
{
    return atomic_load_explicit(&lane->attention.on_wire, memory_order_relaxed) ? LINGER_CALL_NS
                                                                                : 0;
}

void progress_wait(struct host *host, struct hosted_eq *eq, unsigned raised)
{
    static _Thread_local struct linger_score score;
    struct lingering linger = {.source = &score};

    if (!host->running)
        return;
    score.span_ns = 0;
    for (unsigned i = 0; i < host->lane_count; i++)
        score.span_ns |= span_for(&host->lanes[i]);
    while (linger_continues(&linger, clock_now_ns())) {
        for (unsigned i = 0; i < host->lane_count; i++) {
            atomic_store_explicit(&host->lanes[i].attention.waits_inside, true,
                                  memory_order_relaxed);
            poll_lane(&host->lanes[i]);
        }
        if (eq->raised != raised) {
            linger_paid(&linger);
            return;
        }
    }
    for (unsigned i = 0; i < host->lane_count; i++) {
        lane_take(&host->lanes[i]);
        set_polls(&host->lanes[i].attention, -POLLS_AFTER_ARMING);
        settle(&host->lanes[i], true);
    }
}

/* From here on, the progress thread. */

static bool try_for_a_moment(struct lane *lane)
{
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (lane_try(lane))
            return true;
    }
    return false;
}

/* Polls that stopped without a word cost a peer a wait, so the next ones are believed later. */
static void note_neglect(struct attention *attention)
{
    attention->skips = attention->penalty;
    attention->penalty = MIN(2 * attention->penalty + 2, PENALTY_MAX);
    attention->waits_inside = false;
}

static bool believes_polls(struct attention *attention, bool polled, uint64_t now)
{
    bool recent =
        polled && now - attention->reviewed_ns < 2 * (attention->attended ? LONG_TICK_NS : TICK_NS);

    if (!recent || !attention->skips)
        return recent;
    attention->skips--;
    return false;
}

/* The thread comes back after `span_ns`. */
static void leave_to_program(struct lane *lane, uint32_t asks, uint64_t now, uint64_t span_ns)
{
    lane->attention.asks |= asks;
    lane->attention.alarm_ns = now + span_ns;
    lane->attention.reviewed_ns = now;
}

/* Looks at a lane after a wake-up. Returns true if it is the thread's to serve. */
static bool review(struct lane *lane, bool rung, uint64_t now, bool *worked)
{
    struct attention *attention = &lane->attention;
    bool polled = polls_of(attention) > 0;

    if (polled)
        set_polls(attention, 0);
    if (attention->attended && polled && !rung) {
        attention->penalty /= 2;
        leave_to_program(lane, ASK_LOOK, now, LONG_TICK_NS);
        return false;
    }
    if (!try_for_a_moment(lane)) {
        attention->attended = attention->attended ? polled : believes_polls(attention, polled, now);
        leave_to_program(lane, attention->attended ? ASK_LOOK : ASK_LOOK | ASK_REST, now, TICK_NS);
        return false;
    }
    look(lane, now);
    bool found = poll_engines(lane);

    if (found && attention->attended && !attention->resting)
        note_neglect(attention);
    attention->attended = believes_polls(attention, polled, now);
    attention->resting = false;
    attention->asks = 0;
    leave_to_program(lane, 0, now, TICK_NS);
    lane_release(lane);
    *worked |= found;
    return !attention->attended;
}

static bool serve(struct lane *lane, struct linger_score *score)
{
    if (!lane_try(lane))
        return false;
    bool worked = poll_engines(lane);

    if (worked)
        score->span_ns = span_for(lane);
    lane_release(lane);
    return worked;
}

/* Returns false if there is more to do. */
static bool hand_over(struct lane *lane, uint64_t now)
{
    if (!try_for_a_moment(lane)) {
        leave_to_program(lane, ASK_REST, now, TICK_NS);
        return true;
    }
    lane_for_each (engine, lane)
        engine_offer_page(*engine);
    bool idle = rest(lane);

    lane->attention.alarm_ns = deadline_of(lane);
    lane_release(lane);
    return idle;
}

struct progress_thread {
    struct host *host;
    _Atomic uint32_t *bell;
    uint32_t rings;
    uint32_t served; /* a bit for each lane */
    struct lingering linger;
    struct linger_score score;
};

/* Serves lanes until they are quiet, and returns true; or until it is time for a review. */
static bool serve_until_quiet(struct progress_thread *thread, bool worked, uint64_t started)
{
    for (uint64_t now = started; now - started < REVIEW_NS; now = clock_now_ns()) {
        bool program_polls = false;

        for (uint32_t lanes = thread->served; lanes; lanes &= lanes - 1) {
            struct lane *lane = &thread->host->lanes[__builtin_ctz(lanes)];

            worked |= serve(lane, &thread->score);
            program_polls |= polls_of(&lane->attention) > 0;
        }
        if (worked)
            thread->linger.source = &thread->score;
        else if (program_polls || !linger_continues(&thread->linger, now))
            return true;
        worked = false;
    }
    return false;
}

/* Returns when the thread is next needed, or 0 for at once. */
static uint64_t take_round(struct progress_thread *thread, bool rung)
{
    struct host *host = thread->host;
    unsigned count = host->lane_count;
    uint64_t now = clock_now_ns(), deadline = notices_flush(host) ? UINT64_MAX : now + TICK_NS;
    bool worked = false;

    thread->served = 0;
    for (unsigned i = 0; i < count; i++)
        thread->served |= (uint32_t)review(&host->lanes[i], rung, now, &worked) << i;
    if (thread->served && !serve_until_quiet(thread, worked, now))
        return 0;
    now = clock_now_ns();
    for (unsigned i = 0; i < count; i++) {
        if (thread->served >> i & 1 && !hand_over(&host->lanes[i], now))
            deadline = 0;
        deadline = MIN(deadline, host->lanes[i].attention.alarm_ns);
    }
    return deadline;
}

static void *run_progress(void *argument)
{
    struct host *host = argument;
    struct progress_thread thread = {.host = host,
                                     .bell = &host->bells->of_page[engine_id_page(host->id)].rings};

    scheduler_ask_for_short_slices();
    for (;;) {
        uint32_t rings = *thread.bell;

        if (!host->running)
            return NULL;
        uint64_t deadline = take_round(&thread, rings != thread.rings),
                 now = deadline ? clock_now_ns() : 0;

        thread.rings = rings;
        if (deadline > now)
            futex_wait(thread.bell, rings, deadline == UINT64_MAX ? 0 : deadline - now);
    }
}

int progress_start(struct host *host)
{
    return thread_start(&host->thread, "rnic-progress", run_progress, host);
}
