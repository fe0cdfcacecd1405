/* Starts and stops a context's engines, and keeps them in their lanes. */
#include "host/host.h"

#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "engine/rdma/sockets.h"
#include "host/inlets.h"
#include "host/lane.h"
#include "host/notices.h"
#include "host/progress.h"

#define FINISH_NS (200 * NS_PER_MS)

struct engine *host_engine(struct host *host, uint32_t id)
{
    /* The firmware gives them out in order, and every lane below the count has to exist. */
    for (uint32_t index = 0; index <= engine_id_index(id); index++) {
        if (host->shared.engines[index])
            continue;
        struct lane *lane = &host->lanes[host->joined ? 0 : index];
        struct engine *engine =
            host->running ? engine_create(&host->shared, host->id + index) : NULL;

        if (!engine)
            return NULL;
        engine->owner = lane;
        if (!lane->engine_count) {
            lane->host = host;
            progress_init(&lane->attention);
            lock_take(&lane->lock);
        }
        lane->engines[lane->engine_count++] = engine;
        if (!host->joined)
            host->lane_count = index + 1;
    }
    return host->shared.engines[engine_id_index(id)];
}

void host_join_lanes(struct host *host)
{
    struct lane *first = &host->lanes[0];

    if (host->joined || !host->running)
        return;
    host->joined = true;
    for (unsigned i = 1; i < host->lane_count; i++) {
        host->lanes[i].engine_count = 0;
        first->engines[first->engine_count++] = host->shared.engines[i];
        host->shared.engines[i]->owner = first;
    }
    host_ring_bell(host, host->id);
}

void host_lock(struct host *host)
{
    pthread_mutex_lock(&host->objects_lock);
    for (unsigned i = 0; i < host->lane_count; i++)
        lane_take(&host->lanes[i]);
}

void host_unlock(struct host *host)
{
    /* A change can give work to any engine, so all send before any is let go. */
    for (unsigned i = 0; i < CONTEXT_ENGINES && host->shared.engines[i] && host->running; i++)
        engine_send(host->shared.engines[i]);
    for (unsigned i = 0; i < host->lane_count; i++)
        progress_leave(&host->lanes[i]);
    pthread_mutex_unlock(&host->objects_lock);
}

void host_ring(struct host *host, struct queue *queue, enum mana_doorbell doorbell, uint64_t value)
{
    if (unlikely(!atomic_load_explicit(&host->running, memory_order_relaxed)))
        return;
    if (unlikely(queue->type == MANA_QUEUE_EQ)) {
        queue->rung(queue, doorbell, value);
        return;
    }
    struct lane *lane = lane_take_for(queue);

    if (likely(lane->engine_count))
        queue->rung(queue, doorbell, value);
    lane_for_each (engine, lane)
        engine_send(*engine);
    if (queue->type == MANA_QUEUE_SQ)
        progress_leave_send(lane);
    else
        progress_leave(lane);
}

/* It takes the first packets itself, which spares their answers a second wake-up. */
void host_serve_inlets(struct host *host)
{
    struct engine *woken[CONTEXT_ENGINES];

    for (unsigned i = inlets_collect(host, woken); i--;) {
        struct lane *lane = woken[i]->owner;

        if (!lane_try(lane))
            continue;
        lane_for_each (engine, lane)
            engine_poll(*engine);
        lane_release(lane);
    }
    host_ring_bell(host, host->id);
}

/* Empties the lanes, so that whoever takes one later finds nothing to run. */
static void halt(struct host *host)
{
    host->running = false;
    for (unsigned i = 0; i < host->lane_count; i++)
        host->lanes[i].engine_count = 0;
    for (unsigned i = 0; i < CONTEXT_ENGINES && host->shared.engines[i]; i++)
        sockets_close(host->shared.engines[i]->sockets);
}

int host_start(struct host *host, int socket)
{
    pthread_mutex_init(&host->objects_lock, NULL);
    host->shared.notify = lane_notify;
    int error = notices_open(host, socket);

    if (error)
        return error;
    faults_claim();
    host->running = true;
    host_lock(host);
    error = host_engine(host, host->id) ? 0 : -ENOMEM;
    host_unlock(host);
    if (error || (error = progress_start(host)))
        halt(host);
    return error;
}

void host_stop(struct host *host)
{
    if (!host->running)
        return;
    host_lock(host);
    bool stops = host->running;

    for (unsigned i = 0; i < CONTEXT_ENGINES && host->shared.engines[i] && stops; i++) {
        direct_write_withdraw(host->shared.engines[i]);
        engine_catch_up(host->shared.engines[i]);
    }
    halt(host);
    host_unlock(host);
    if (!stops)
        return;
    host_ring_bell(host, host->id);
    pthread_join(host->thread, NULL);
    notices_flush(host);
}

void host_clear(struct host *host)
{
    engine_host_clear(&host->shared);
    for (unsigned i = 0; i < CONTEXT_ENGINES; i++)
        engine_destroy(host->shared.engines[i]);
    notices_close(host);
}

void host_disown(struct host *host)
{
    halt(host);
    held_close(&host->socket);
    held_close(&host->spare);
    held_close(&host->inlets);
}

/* The progress thread may have shown the program a message, and have yet to acknowledge it. */
void host_finish(struct host *host)
{
    uint64_t deadline = clock_now_ns() + FINISH_NS;

    for (unsigned i = 0; i < host->lane_count && host->running; i++) {
        struct lane *lane = &host->lanes[i];
        bool taken;

        faults_allow();
        lane->waiting++;
        while (!(taken = lock_try(&lane->lock)) && clock_now_ns() < deadline)
            sched_yield();
        lane->waiting--;
        if (!taken)
            continue;
        lane_note_taken(lane);
        lane_for_each (engine, lane)
            engine_finish(*engine);
        lane_release(lane);
    }
    while (host->running && !notices_flush(host) && clock_now_ns() < deadline)
        sched_yield();
}
