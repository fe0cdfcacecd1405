/* Judges each request for a receive queue, and passes it on. */
#include "library/posts.h"

#include "library/completions.h"
#include "library/findings.h"
#include "library/peers.h"
#include "library/requests.h"
#include "library/sites.h"

/* Returns what a device that granted only the sizes asked for would. */
static int refusal(const struct object *owner, const struct receives *receives,
                   const struct ibv_recv_wr *wr, const struct site *site)
{
    if ((uint32_t)wr->num_sge > MAX(receives->max_sge, 1)) {
        report(RULE_QUEUE_LIMIT, owner->created, site,
               OBJECT_FORMAT " refused a receive with %d segments, as it asked for %u",
               OBJECT_WORDS(owner), wr->num_sge, receives->max_sge);
        return EINVAL;
    }
    if (receives->count >= receives->depth && !receives->inexact) {
        report(RULE_QUEUE_LIMIT, owner->created, site,
               OBJECT_FORMAT " refused a receive, as it asked for room for %u", OBJECT_WORDS(owner),
               receives->depth);
        return ENOMEM;
    }
    return 0;
}

static int post_one(struct object *owner, struct receives *receives, const struct ibv_recv_wr *wr,
                    struct site *site)
{
    static uint64_t posted;
    const struct ibv_context_ops *real = &owner->context->real.context.ops;
    struct request *request =
        request_new(owner, receives->pd, REQUEST_RECEIVE, wr->sg_list, wr->num_sge);
    struct ibv_recv_wr copy = {RECEIVE_ID_MARK | ++posted, NULL, wr->sg_list, wr->num_sge}, *bad;
    struct ibv_sge shadow;

    site->uses++;
    request->name = "receive";
    request->wr_id = wr->wr_id;
    request->posted = site;
    request->sequence = copy.wr_id;
    if (request_divert(request, receives->pd, &shadow)) {
        copy.sg_list = &shadow;
        copy.num_sge = 1;
    }
    int error = owner->kind == OBJECT_QP ? real->post_recv(owner->handle, &copy, &bad)
                                         : real->post_srq_recv(owner->handle, &copy, &bad);

    if (error) {
        request_free(request);
        return error;
    }
    must_add(&world.receives, copy.wr_id, request);
    list_append(&receives->requests, &request->link);
    receives->count++;
    if (owner->kind == OBJECT_SRQ) {
        completions_expect(((struct srq *)owner)->cq, request);
        return 0;
    }
    struct qp *qp = (struct qp *)owner;

    completions_expect(qp->receive_cq, request);
    qp->receives_posted++;
    peers_update(qp);
    return 0;
}

static int post_chain(struct object *owner, struct receives *receives, struct ibv_recv_wr *wr,
                      struct ibv_recv_wr **bad)
{
    struct site *site = site_here();
    int error = 0;

    while (wr && !(error = refusal(owner, receives, wr, site)) &&
           !(error = post_one(owner, receives, wr, site)))
        wr = wr->next;
    if (error && bad)
        *bad = wr;
    return error;
}

int checked_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    LOCKED();
    struct qp *qp = record_of(verbs);

    if (qp && qp->receives_known)
        return post_chain(&qp->object, &qp->receives, wr, bad);
    const struct context *context = record_of(verbs->context);

    return context->real.context.ops.post_recv(verbs, wr, bad);
}

int checked_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    LOCKED();
    struct srq *srq = record_of(verbs);

    if (srq)
        return post_chain(&srq->object, &srq->receives, wr, bad);
    const struct context *context = record_of(verbs->context);

    return context->real.context.ops.post_srq_recv(verbs, wr, bad);
}
