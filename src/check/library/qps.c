/* Makes, moves and destroys queue pairs, each with exactly the room that was asked for. */
#include "library/completions.h"
#include "library/events.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/objects.h"
#include "library/peers.h"
#include "library/posts.h"
#include "library/sites.h"
#include "library/verbs.h"

/* An SRQ's receives count against a CQ only while they can complete nowhere else. */
static void attach_srq(struct srq *srq, struct cq *cq)
{
    if (!srq->attached && !cq->srq) {
        srq->cq = cq;
        cq->srq = srq;
    } else if (srq->cq && srq->cq != cq) {
        srq->cq->srq = NULL;
        srq->cq = NULL;
    }
    srq->attached = true;
}

/* `operations` is NULL unless the program asked for the ibv_wr_* calls. */
static void add_qp(struct ibv_qp *verbs, const struct ibv_qp_cap *asked, struct ibv_qp_cap *granted,
                   bool signals_all, const uint64_t *operations)
{
    LOCKED();
    struct qp *qp =
        verbs ? object_add(OBJECT_QP, sizeof(*qp), verbs->context, verbs, verbs->qp_num) : NULL;

    if (!qp)
        return;
    qp->verbs = verbs;
    qp->send_cq = record_of(verbs->send_cq);
    qp->receive_cq = record_of(verbs->recv_cq);
    qp->srq = record_of(verbs->srq);
    qp->signals_all = signals_all;
    list_init(&qp->receives.requests);
    list_init(&qp->sends);
    list_init(&qp->held);
    list_init(&qp->held_link);
    if (verbs->qp_type < IBV_QPT_RC || verbs->qp_type > IBV_QPT_UD || !qp->send_cq ||
        !qp->receive_cq) {
        world.writer_unknown = true;
        qp->cap = *granted;
        return;
    }
    qp->sends_known = !operations || batch_knows(*operations);
    qp->receives_known = !verbs->srq;
    if (qp->sends_known) {
        granted->max_send_wr = MIN(granted->max_send_wr, MAX(asked->max_send_wr, 1));
        granted->max_send_sge = MIN(granted->max_send_sge, MAX(asked->max_send_sge, 1));
        granted->max_inline_data = MIN(granted->max_inline_data, asked->max_inline_data);
    }
    granted->max_recv_wr = MIN(granted->max_recv_wr, MAX(asked->max_recv_wr, 1));
    granted->max_recv_sge = MIN(granted->max_recv_sge, MAX(asked->max_recv_sge, 1));
    qp->cap = *granted;
    qp->receives.pd = verbs->pd;
    qp->receives.depth = granted->max_recv_wr;
    qp->receives.max_sge = granted->max_recv_sge;
    if (qp->srq)
        attach_srq(qp->srq, qp->receive_cq);
    if (operations && qp->sends_known)
        batch_install(qp);
    if (verbs->qp_type != IBV_QPT_RC)
        report_not_on_mana(qp->object.created,
                           verbs->qp_type == IBV_QPT_UC ? "UC queue pairs" : "UD queue pairs");
}

struct ibv_qp *checked_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
    struct ibv_qp_cap asked = init->cap;
    struct ibv_qp *verbs = real.create_qp(pd, init);

    add_qp(verbs, &asked, &init->cap, init->sq_sig_all, NULL);
    return verbs;
}

struct ibv_qp *checked_create_qp_ex(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *init)
{
    struct ibv_qp_cap asked = init->cap;
    struct ibv_qp *made = object_operations(verbs)->create_qp_ex(verbs, init);

    add_qp(made, &asked, &init->cap, init->sq_sig_all,
           init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ? &init->send_ops_flags : NULL);
    return made;
}

/* The provider drops a queue pair's unpolled completions, and we would not know which receives. */
static void before_emptying(struct qp *qp)
{
    if (qp && qp->srq)
        completions_pull(qp->receive_cq);
}

static void empty(struct qp *qp)
{
    peers_withdraw(qp);
    completions_purge(qp->send_cq, qp);
    completions_purge(qp->receive_cq, qp);
    list_for_each_safe (request, &qp->sends, struct request, link)
        completions_retire(request);
    list_for_each_safe (request, &qp->receives.requests, struct request, link)
        completions_retire(request);
    if (qp->srq && qp->connected)
        qp->srq->receives.inexact = true;
    qp->connected = NULL;
    qp->receives_posted = qp->receives_needed = 0;
    qp->failed = qp->compared = qp->reads_compared = qp->rnr_reported = false;
}

static void keep_attributes(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask)
{
#define KEEP(flag, field) (kept->field = mask & (flag) ? attr->field : kept->field)
    KEEP(IBV_QP_AV, ah_attr);
    KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
    KEEP(IBV_QP_DEST_QPN, dest_qp_num);
    KEEP(IBV_QP_PATH_MTU, path_mtu);
    KEEP(IBV_QP_RQ_PSN, rq_psn);
    KEEP(IBV_QP_SQ_PSN, sq_psn);
    KEEP(IBV_QP_RNR_RETRY, rnr_retry);
    KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
    KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef KEEP
}

/* `gid` is the queue pair's own, if it has just been given a path. */
static void note_change(struct qp *qp, const struct ibv_qp_attr *attr, int mask,
                        const union ibv_gid *gid)
{
    enum ibv_qp_state state = mask & IBV_QP_STATE ? attr->qp_state : IBV_QPS_UNKNOWN;

    LOCKED();
    keep_attributes(&qp->attr, attr, mask);
    if (state == IBV_QPS_RESET) {
        empty(qp);
    } else if (state == IBV_QPS_ERR) {
        qp->failed = true;
        peers_withdraw(qp);
        world.shakes++;
    } else if (state == IBV_QPS_SQD) {
        report_not_on_mana(site_here(), "SQD state");
    } else if (state == IBV_QPS_RTR || (mask & IBV_QP_SQ_PSN)) {
        qp->connected = site_here();
    }
    if (gid && state == IBV_QPS_RTR)
        peers_publish(qp, gid);
    if (qp->connected && !qp->failed && qp->verbs->qp_type != IBV_QPT_UD)
        qp->writable |=
            (qp->attr.qp_access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
    peers_update(qp);
}

int checked_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
    struct qp *qp = object_find(verbs);
    union ibv_gid gid;

    if (!qp)
        return real.modify_qp(verbs, attr, mask);
    {
        LOCKED();
        held_release(qp);
    }
    if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
        before_emptying(qp);
    int error = real.modify_qp(verbs, attr, mask);

    if (error)
        return error;
    bool connects = (mask & IBV_QP_AV) && (mask & IBV_QP_DEST_QPN) &&
                    !world.services->query_gid(verbs->context, attr->ah_attr.port_num,
                                               attr->ah_attr.grh.sgid_index, &gid);

    note_change(qp, attr, mask, connects ? &gid : NULL);
    return 0;
}

int checked_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask,
                     struct ibv_qp_init_attr *init)
{
    struct qp *qp = object_find(verbs);

    if (qp) {
        LOCKED();
        held_release(qp);
    }
    int error = real.query_qp(verbs, attr, mask, init);

    if (qp && !error) {
        attr->cap = qp->cap;
        if (init)
            init->cap = qp->cap;
    }
    return error;
}

int checked_destroy_qp(struct ibv_qp *verbs)
{
    events_before_destroy(verbs);
    before_emptying(object_find(verbs));
    struct object *object = object_take(verbs);

    return object_settle(object, real.destroy_qp(verbs));
}

void qp_clear(struct qp *qp)
{
    empty(qp);
    batch_free(qp->batch);
}
