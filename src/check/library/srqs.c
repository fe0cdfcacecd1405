/* Makes and destroys shared receive queues, each with exactly the room that was asked for. */
#include "library/completions.h"
#include "library/events.h"
#include "library/findings.h"
#include "library/objects.h"
#include "library/verbs.h"

static void add_srq(struct ibv_srq *verbs, const struct ibv_srq_attr *asked,
                    struct ibv_srq_attr *granted)
{
    LOCKED();
    struct srq *srq =
        verbs ? object_add(OBJECT_SRQ, sizeof(*srq), verbs->context, verbs, verbs->handle) : NULL;

    if (!srq)
        return;
    list_init(&srq->receives.requests);
    srq->receives.pd = verbs->pd;
    granted->max_wr = srq->receives.depth = MAX(asked->max_wr, 1);
    granted->max_sge = srq->receives.max_sge = MAX(asked->max_sge, 1);
    report_not_on_mana(srq->object.created, "shared receive queues");
}

struct ibv_srq *checked_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
    struct ibv_srq_attr asked = init->attr;
    struct ibv_srq *verbs = real.create_srq(pd, init);

    add_srq(verbs, &asked, &init->attr);
    return verbs;
}

struct ibv_srq *checked_create_srq_ex(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *init)
{
    struct ibv_srq_attr asked = init->attr;
    struct ibv_srq *made = object_operations(verbs)->create_srq_ex(verbs, init);

    if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) || init->srq_type == IBV_SRQT_BASIC)
        add_srq(made, &asked, &init->attr);
    return made;
}

int checked_modify_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr, int mask)
{
    uint32_t asked = attr->max_wr;
    int error = real.modify_srq(verbs, attr, mask);

    LOCKED();
    struct srq *srq = record_of(verbs);

    if (srq && !error && (mask & IBV_SRQ_MAX_WR))
        attr->max_wr = srq->receives.depth = asked;
    return error;
}

int checked_query_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr)
{
    int error = real.query_srq(verbs, attr);

    LOCKED();
    const struct srq *srq = record_of(verbs);

    if (srq && !error) {
        attr->max_wr = srq->receives.depth;
        attr->max_sge = srq->receives.max_sge;
    }
    return error;
}

int checked_destroy_srq(struct ibv_srq *verbs)
{
    events_before_destroy(verbs);
    struct object *object = object_take(verbs);

    return object_settle(object, real.destroy_srq(verbs));
}

void srq_clear(struct srq *srq)
{
    list_for_each_safe (request, &srq->receives.requests, struct request, link)
        completions_retire(request);
    if (srq->cq)
        srq->cq->srq = NULL;
}
