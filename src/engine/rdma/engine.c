/* Runs an engine: frames in, tasks, frames out. */
#include "engine/rdma/engine.h"

#include "engine/rdma/queue_pair.h"
#include "engine/rdma/sockets.h"

enum {
    TASKS_A_POLL = 64,
    PACKETS_A_POLL = 4,
    FINISH_SENDS = 64,
    CATCH_UP_POLLS = RING_BYTES / FRAME_UNIT / 16,
};

static void take_frame(struct links *links, struct link *link, struct arrived_frame *frame)
{
    struct engine *engine = container_of(links, struct engine, links);

    if (unlikely(!frame))
        engine->counters->extended[EXT_PORT_MALFORMED]++;
    else if (frame->packet.service == ROCE_UD)
        datagram_take(engine, link, frame);
    else
        connection_take(engine, link, frame);
}

static void notify_host(struct links *links, const struct notice *notice)
{
    struct engine_host *host = container_of(links, struct engine, links)->host;

    host->notify(host, notice);
}

struct engine *engine_create(struct engine_host *host, uint32_t id)
{
    /* Aligned, so that the engines of two threads share no cache line. */
    struct engine *engine = aligned_alloc(128, align_up(sizeof(*engine), 128));

    if (!engine)
        return NULL;
    *engine =
        (struct engine){.host = host, .counters = &host->status->counters[engine_id_index(id)]};
    links_init(&engine->links, id);
    engine->links.take = take_frame;
    engine->links.notify = notify_host;
    agenda_init(&engine->agenda);
    list_init(&engine->held_acks);
    list_init(&engine->all_xrc_responders);
    return host->engines[engine_id_index(id)] = engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    engine->host->engines[engine_id_index(engine->links.own)] = NULL;
    links_clear(&engine->links);
    map_clear(&engine->paths);
    map_clear(&engine->xrc_responders);
    sockets_close(engine->sockets);
    free(engine->sockets);
    while (engine->spare_count)
        free(engine->spares[--engine->spare_count]);
    free(engine);
}

int engine_link(struct engine *engine, const struct notice *notice, int fd)
{
    /* The peer may have gone already. */
    engine->generation = engine->host->directory->generation - 1;
    return links_open(&engine->links, notice, fd);
}

void engine_send(struct engine *engine)
{
    for (int i = 0; i < TASKS_A_POLL && agenda_has_tasks(&engine->agenda); i++) {
        agenda_run_first(&engine->agenda);
        /* Then a NAK gets a look, as it would make all further packets useless. */
        if (unlikely(engine->sockets) && engine->sockets->burst.count >= PACKETS_A_POLL)
            break;
    }
    links_flush(&engine->links);
    if (unlikely(engine->sockets))
        sockets_flush(engine->sockets);
    engine->now_ns = 0;
}

static bool take_input(struct engine *engine)
{
    bool found = links_poll(&engine->links);

    if (likely(!engine->sockets))
        return found;
    if (engine->hold_polls && !--engine->hold_polls)
        agenda_wake(&engine->held_acks, SIZE_MAX);
    return sockets_poll(engine->sockets) || found;
}

bool engine_poll(struct engine *engine)
{
    if (!take_input(engine) && likely(!agenda_has_tasks(&engine->agenda)))
        return false;
    engine_send(engine);
    return true;
}

void engine_look(struct engine *engine, uint64_t now_ns)
{
    uint32_t generation = engine->host->directory->generation;

    if (unlikely(generation != engine->generation))
        links_close_departed(&engine->links, engine->host->directory);
    engine->generation = generation;
    links_look(&engine->links);
    agenda_wake(&engine->held_acks, SIZE_MAX);
    if (agenda_deadline(&engine->agenda) <= now_ns) {
        /* An answer that waits in a ring is no reason for a retry. */
        engine_catch_up(engine);
        engine->now_ns = MAX(now_ns, clock_now_ns());
        agenda_expire(&engine->agenda, now_ns);
    }
    engine_send(engine);
}

void engine_catch_up(struct engine *engine)
{
    links_look(&engine->links);
    for (int i = 0; i < CATCH_UP_POLLS && take_input(engine); i++)
        engine_send(engine);
    engine_send(engine);
}

void engine_finish(struct engine *engine)
{
    agenda_wake(&engine->held_acks, SIZE_MAX);
    engine_send(engine);
    for (int i = 0; i < FINISH_SENDS && agenda_has_tasks(&engine->agenda); i++)
        engine_send(engine);
}

bool engine_rest(struct engine *engine, bool idle_only)
{
    if (!idle_only && !list_is_empty(&engine->held_acks)) {
        agenda_wake(&engine->held_acks, SIZE_MAX);
        engine_send(engine);
    }
    return !agenda_has_tasks(&engine->agenda) && (idle_only || list_is_empty(&engine->held_acks)) &&
           links_rest(&engine->links, engine->eager ? RING_ASLEEP : RING_DOZING, idle_only);
}
