/* Reads completion EQEs, and keeps the channel's descriptor readable while events are waiting. */
#include "queue/channel.h"

#include <fcntl.h>

#include "host/progress.h"
#include "host/readiness.h"

enum {
    EQE = sizeof(struct mana_eqe)
};

/* Down to collect(), the channel is locked. */

static void add_events(struct channel *channel, struct cq *cq, uint32_t count)
{
    cq->events.pending += count;
    if (count && list_is_empty(&cq->events.link))
        list_append(&channel->pending, &cq->events.link);
}

/* An extended CQ counts its own events, so that an overwritten EQE loses none. */
static void note_event(struct channel *channel, struct cq *cq)
{
    uint32_t raised = 1;

    if (context_of(channel->base.context)->extended) {
        raised = cq->events.paused ? 0 : atomic_load(&cq->trailer->events) - cq->events.seen;
        cq->events.seen += raised;
    }
    if (raised)
        atomic_store_explicit(&cq->armed, false, memory_order_relaxed);
    add_events(channel, cq, raised);
}

/* The device has lapped us. Go on from where the lap number steps down, and look at every CQ. */
static void catch_up(struct channel *channel)
{
    struct entry_ring *ring = &channel->ring;
    uint32_t lap = MANA_GET(MANA_ENTRY_OWNER, entry_last_word(ring, 0, EQE));
    size_t cursor = 0;
    struct cq *cq;

    ring->next = lap * ring->entries;
    ring->next += entry_ring_count(ring, EQE);
    while ((cq = map_next(&channel->cqs, &cursor))) {
        if (context_of(channel->base.context)->extended || cq->armed)
            note_event(channel, cq);
    }
}

/* Takes the EQ's entries. */
static void collect(struct channel *channel, uint64_t interrupts)
{
    struct entry_ring *ring = &channel->ring;
    uint32_t first = ring->next;
    enum entry_state state;

    while ((state = entry_state(ring, ring->next, EQE)) == ENTRY_READY) {
        const struct mana_eqe *eqe = entry_at(ring, ring->next++, EQE);
        struct cq *cq = map_get(&channel->cqs, MANA_GET(MANA_EQE_CQ_ID, eqe->data[0]));

        if (cq && MANA_GET(MANA_EQE_TYPE, eqe->info) == MANA_EQE_COMPLETION)
            note_event(channel, cq);
    }
    bool extended = context_of(channel->base.context)->extended;

    /* Seven laps look like none, but an extended EQ interrupts once for each entry. */
    if (state == ENTRY_OVERWRITTEN || (extended && interrupts > ring->entries))
        catch_up(channel);
    if (!extended && !channel->relayed && ring->next != first)
        doorbell_ring(&channel->doorbell,
                      mana_doorbell_consumer(ring->id, ring->next, ring->entries, true));
}

/* Unlocks, and leaves the descriptor readable if an event is waiting or none can come. */
static void leave(struct channel *channel)
{
    if (!list_is_empty(&channel->pending) || channel->hung_up)
        readiness_set(&channel->interrupt);
    pthread_mutex_unlock(&channel->lock);
}

static struct cq *take(struct channel *channel, uint64_t interrupts)
{
    pthread_mutex_lock(&channel->lock);
    collect(channel, interrupts);
    struct cq *cq = list_first(&channel->pending, struct cq, events.link);

    if (cq) {
        list_remove(&cq->events.link);
        if (--cq->events.pending)
            list_append(&channel->pending, &cq->events.link);
        cq->events.delivered++;
    }
    leave(channel);
    return cq;
}

/* A thread that is about to block does the work itself, which spares it two wake-ups. */
static void run_engines_first(struct channel *channel)
{
    struct host *host = &context_of(channel->base.context)->host;
    unsigned raised = channel->hosted.raised;

    if (!host_is_used(host))
        return;
    pthread_mutex_lock(&channel->lock);
    bool ready = !list_is_empty(&channel->pending) || channel->hung_up ||
                 entry_state(&channel->ring, channel->ring.next, EQE) != ENTRY_EMPTY;

    pthread_mutex_unlock(&channel->lock);
    if (!ready && !(fcntl(channel->base.fd, F_GETFL) & O_NONBLOCK))
        progress_wait(host, &channel->hosted, raised);
}

int channel_get_event(struct ibv_comp_channel *base, struct ibv_cq **cq, void **cq_context)
{
    struct cq *found = NULL;

    if (context_of(base->context)->disowned)
        return as_minus_one(-EPERM);
    while (!found) {
        run_engines_first(channel_of(base));
        uint64_t interrupts = readiness_wait(&channel_of(base)->interrupt);
        bool hung_up = channel_of(base)->hung_up; /* after the events of the last flush */

        if (!interrupts)
            return -1;
        found = take(channel_of(base), interrupts);
        if (!found && hung_up)
            return as_minus_one(-EIO);
    }
    *cq = &found->base;
    *cq_context = found->base.cq_context;
    return 0;
}

void channel_acknowledge(struct ibv_cq *base, unsigned count)
{
    if (!base->channel || context_of(base->context)->disowned)
        return;
    struct channel *channel = channel_of(base->channel);

    SCOPED_LOCK(&channel->lock);
    base->comp_events_completed += count;
    pthread_cond_broadcast(&channel->acknowledged);
}

void channel_raise(struct cq *cq)
{
    struct channel *channel = channel_of(cq->base.channel);

    pthread_mutex_lock(&channel->lock);
    add_events(channel, cq, 1);
    leave(channel);
}

void channel_hang_up(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    channel->hung_up = true;
    leave(channel);
}

int channel_attach(struct cq *cq)
{
    struct channel *channel = channel_of(cq->base.channel);

    SCOPED_LOCK(&channel->lock);
    channel->base.refcnt++;
    cq->events.attached = true;
    /* Another thread may be between the daemon's destroy of this id and its own detach. */
    map_remove(&channel->cqs, cq->ring.id);
    return map_add(&channel->cqs, cq->ring.id, cq);
}

int channel_renumber(struct cq *cq, uint32_t id)
{
    if (!cq->events.attached) {
        cq->ring.id = id;
        return 0;
    }
    struct channel *channel = channel_of(cq->base.channel);

    SCOPED_LOCK(&channel->lock);
    if (map_get(&channel->cqs, cq->ring.id) == cq)
        map_remove(&channel->cqs, cq->ring.id);
    cq->ring.id = id;
    map_remove(&channel->cqs, id);
    return map_add(&channel->cqs, id, cq);
}

void channel_pause(struct cq *cq, bool paused)
{
    if (!cq->events.attached)
        return;
    struct channel *channel = channel_of(cq->base.channel);

    pthread_mutex_lock(&channel->lock);
    cq->events.paused = paused;
    if (cq->trailer)
        note_event(channel, cq);
    leave(channel);
}

void channel_detach(struct cq *cq)
{
    if (!cq->events.attached)
        return;
    struct channel *channel = channel_of(cq->base.channel);

    pthread_mutex_lock(&channel->lock);
    if (map_get(&channel->cqs, cq->ring.id) == cq)
        map_remove(&channel->cqs, cq->ring.id);
    list_remove(&cq->events.link);
    while ((int32_t)(cq->events.delivered - cq->base.comp_events_completed) > 0)
        pthread_cond_wait(&channel->acknowledged, &channel->lock);
    channel->base.refcnt--;
    /* Its interrupts go with it, and its EQEs before the id is used again. */
    collect(channel, readiness_clear(&channel->interrupt));
    leave(channel);
}

void channel_clear(struct channel *channel)
{
    held_close(&channel->interrupt);
    map_clear(&channel->cqs);
}

struct ibv_comp_channel *channel_create(struct ibv_context *base)
{
    struct context *context = context_of(base);
    struct ring_spec queue;
    SCOPED_REPLY(reply);
    struct channel *channel =
        context_create(context, sizeof(*channel), "channel.create", json_object(), &reply);

    if (!channel)
        return NULL;
    channel->handle = (uint32_t)field_number(reply.result, "channel");
    int error = context_find_queue(context, reply.result, "queue", 0, 0, &queue);

    if (error ||
        (error = held_adopt(&channel->interrupt, reply_take_descriptor(&reply, "interrupt")))) {
        context_destroy_handle(context, "channel", channel->handle);
        context_free(context, channel);
        return fail_with(error);
    }
    channel->base = (struct ibv_comp_channel){.context = base, .fd = channel->interrupt.number};
    pthread_mutex_init(&channel->lock, NULL);
    pthread_cond_init(&channel->acknowledged, NULL);
    list_init(&channel->pending);
    entry_ring_init(&channel->ring, queue.memory.base, queue.id, queue.size / EQE);
    hosted_eq_init(&channel->hosted, queue.memory.base, queue.size, &channel->interrupt);
    channel->doorbell =
        doorbell_of_eq(context, host_is_used(&context->host) ? &channel->hosted.ring.queue : NULL,
                       field_number(reply.result, "doorbell_offset"));
    /* An engine of ours writes the ring itself, and so needs the doorbell all the same. */
    channel->relayed = !host_is_used(&context->host) && field_number(reply.result, "relayed");
    SCOPED_LOCK(&context->lock);
    list_append(&context->channels, &channel->link);
    if (context->dead) /* since the call */
        channel_hang_up(channel);
    return &channel->base;
}

int channel_destroy(struct ibv_comp_channel *base)
{
    struct context *context = context_of(base->context);
    struct channel *channel = channel_of(base);

    pthread_mutex_lock(&channel->lock);
    int users = base->refcnt;

    pthread_mutex_unlock(&channel->lock);
    int error = users ? context_refuse(context, EBUSY, "channel %u is used by %d CQs",
                                       channel->handle, users)
                      : context_destroy_handle(context, "channel", channel->handle);

    if (error)
        return as_errno(error);
    pthread_mutex_lock(&context->lock);
    list_remove(&channel->link);
    pthread_mutex_unlock(&context->lock);
    hosted_eq_close(&channel->hosted);
    channel_clear(channel);
    context_free(context, channel);
    return 0;
}
