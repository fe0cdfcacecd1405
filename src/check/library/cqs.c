/* Makes, resizes and destroys CQs, each with exactly the room that was asked for. */
#include "library/completions.h"
#include "library/events.h"
#include "library/findings.h"
#include "library/objects.h"
#include "library/sites.h"
#include "library/verbs.h"

static struct cq *add_cq(struct ibv_cq *verbs, uint32_t size)
{
    struct cq *cq =
        verbs ? object_add(OBJECT_CQ, sizeof(*cq), verbs->context, verbs, verbs->handle) : NULL;

    if (!cq)
        return NULL;
    cq->size = MAX(size, 1);
    verbs->cqe = (int)cq->size;
    cq->channel = record_of(verbs->channel);
    cq->shake = world.shakes;
    list_init(&cq->entries);
    list_init(&cq->doubt_link);
    return cq;
}

struct ibv_cq *checked_create_cq(struct ibv_context *context, int size, void *cq_context,
                                 struct ibv_comp_channel *channel, int vector)
{
    struct ibv_cq *verbs = real.create_cq(context, size, cq_context, channel, vector);

    LOCKED();
    add_cq(verbs, (uint32_t)size);
    return verbs;
}

struct ibv_cq_ex *checked_create_cq_ex(struct ibv_context *verbs, struct ibv_cq_init_attr_ex *attr)
{
    struct ibv_cq_ex *made = object_operations(verbs)->create_cq_ex(verbs, attr);

    LOCKED();
    struct cq *cq = add_cq(ibv_cq_ex_to_cq(made), attr->cqe);

    if (!cq)
        return made;
    cq->may_overrun = (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
                      (attr->flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);
    if (attr->wc_flags &
        (IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)) {
        completions_keep_time(cq);
        report_not_on_mana(cq->object.created, "completion timestamps");
    }
    return made;
}

int checked_resize_cq(struct ibv_cq *verbs, int size)
{
    struct cq *cq = object_find(verbs);

    if (cq) {
        LOCKED();
        /* The provider's rule, for the completions and sends that it does not know of. */
        if ((uint32_t)size < MAX(cq->count, MIN(cq->sends, cq->size)))
            return errno = EINVAL;
    }
    int error = real.resize_cq(verbs, size);

    LOCKED();
    if (cq && !error) {
        cq->size = (uint32_t)MAX(size, 1);
        verbs->cqe = (int)cq->size;
        report_not_on_mana(site_here(), "ibv_resize_cq");
    }
    return error;
}

int checked_destroy_cq(struct ibv_cq *verbs)
{
    events_before_destroy(verbs);
    struct object *object = object_take(verbs);

    return object_settle(object, real.destroy_cq(verbs));
}

void cq_clear(struct cq *cq)
{
    completions_purge(cq, NULL);
    list_remove(&cq->doubt_link);
    if (cq->channel)
        cq->channel->arms -= cq->arms;
    if (cq->srq)
        cq->srq->cq = NULL;
}
