/* Judges arming a CQ and waiting on its channel, and raises the extra events that may come. */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "library/completions.h"
#include "library/dice.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/objects.h"
#include "library/sites.h"
#include "library/verbs.h"

enum {
    SLOW_ARMING_US = 500,
    UNARMED_PATIENCE_MS = 1000,
};

struct ibv_comp_channel *checked_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *verbs = real.create_comp_channel(context);

    LOCKED();
    struct channel *channel =
        verbs ? object_add(OBJECT_CHANNEL, sizeof(*channel), context, verbs, (uint32_t)verbs->fd)
              : NULL;

    if (channel) {
        channel->keeper = pthread_self();
        list_init(&channel->doubtful);
    }
    return verbs;
}

int checked_destroy_comp_channel(struct ibv_comp_channel *verbs)
{
    struct object *object = object_take(verbs);

    return object_settle(object, real.destroy_comp_channel(verbs));
}

/* Returns whether to be slow about it, so that a completion can come just before. */
static bool begin_arming(struct cq *cq, bool *awaits)
{
    LOCKED();
    cq->armed = site_here();
    cq->armed->uses++;
    held_release_all();
    *awaits = cq->due || cq->srq;
    return dice_say_late(&cq->object, site_is_fresh(cq->armed), STALE_ODDS);
}

/*
 * Returns true if it has raised the event itself. ibv_get_cq_event(3) allows that for a completion
 * that the program does not yet know of, which could as well have come just after the arming.
 */
static bool finish_arming(struct cq *cq, bool solicited_only, bool late)
{
    struct channel *channel = cq->channel;

    LOCKED();
    if (solicited_only)
        report_not_on_mana(cq->armed, "solicited events");
    if (!cq->arms && !solicited_only && (cq->count || cq->sends)) {
        cq->unpolled = true;
        cq->stale = cq->count;
        if (list_is_empty(&cq->doubt_link))
            list_append(&channel->doubtful, &cq->doubt_link);
    }
    bool raises = late && cq->count > cq->announced && !cq->arms && !solicited_only;

    cq->arms++;
    channel->arms++;
    channel->armed = cq->armed;
    channel->keeper = cq->armer = pthread_self();
    if (raises)
        world.services->raise_event(cq->object.handle);
    return raises;
}

int checked_req_notify_cq(struct ibv_cq *verbs, int solicited_only)
{
    struct cq *cq = object_find(verbs);
    bool awaits;

    if (cq && cq->channel) {
        bool late = begin_arming(cq, &awaits);

        if (late && awaits)
            usleep(SLOW_ARMING_US);
        completions_pull(cq);
        if (finish_arming(cq, solicited_only, late))
            return 0;
    }
    return object_operations(verbs->context)->context.ops.req_notify_cq(verbs, solicited_only);
}

static bool is_this_thread_s(const struct cq *cq)
{
    return pthread_equal(cq->armer, pthread_self()) &&
           (!cq->has_poller || pthread_equal(cq->poller, pthread_self()));
}

/* Another thread may poll or arm while this one waits, so only this thread's CQs are judged. */
static void check_doubtful(struct channel *channel)
{
    list_for_each_safe (cq, &channel->doubtful, struct cq, doubt_link) {
        if (cq->announced || !is_this_thread_s(cq))
            continue;
        if (cq->unpolled)
            report(RULE_MISSED_EVENT, cq->armed, site_here(),
                   "CQ %u was not polled between its arming and this wait, and a completion that "
                   "came before the arming raises no event",
                   cq->object.number);
        else if (cq->stale)
            report(RULE_MISSED_EVENT, cq->armed, site_here(),
                   "CQ %u still holds %u completions from before its arming, which raise no event",
                   cq->object.number, cq->stale);
        list_remove(&cq->doubt_link);
    }
}

static bool is_unarmed(const struct channel *channel)
{
    LOCKED();
    return !channel->arms && pthread_equal(channel->keeper, pthread_self());
}

/*
 * A program that sets O_NONBLOCK waits where we do not see it. Returns a finding that is wrong if
 * the wait ends after all, or NULL.
 */
static struct finding *before_waiting(struct channel *channel, int fd)
{
    {
        LOCKED();
        held_release_all();
        if (channel->arms && list_is_empty(&channel->doubtful))
            return NULL;
        if (fcntl(fd, F_GETFL) & O_NONBLOCK)
            return NULL;
        check_doubtful(channel);
    }
    if (is_unarmed(channel) && !poll(&(struct pollfd){fd, POLLIN, 0}, 1, UNARMED_PATIENCE_MS) &&
        is_unarmed(channel)) {
        LOCKED();
        return report(RULE_MISSED_EVENT, channel->armed, site_here(),
                      "no CQ of channel %d is armed, so no event can end this wait", fd);
    }
    return NULL;
}

int checked_get_cq_event(struct ibv_comp_channel *verbs, struct ibv_cq **found, void **cq_context)
{
    struct channel *channel = object_find(verbs);
    struct finding *endless = channel ? before_waiting(channel, verbs->fd) : NULL;
    int result = real.get_cq_event(verbs, found, cq_context);

    if (result)
        return result;
    LOCKED();
    struct cq *cq = record_of(*found);

    if (endless)
        endless->count--;
    if (cq && cq->channel) {
        cq->events++;
        cq->announced = true;
        cq->event_taken = site_here();
        cq->event_taker = pthread_self();
        cq->channel->arms -= cq->arms > 0;
        cq->arms -= cq->arms > 0;
        list_remove(&cq->doubt_link);
    }
    return 0;
}
