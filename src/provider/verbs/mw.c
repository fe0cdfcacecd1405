/* The daemon makes a window; a request on a send queue binds it. */
#include "verbs/verbs.h"

struct ibv_mw *mw_create(struct ibv_pd *pd, enum ibv_mw_type type)
{
    struct context *context = context_of(pd->context);
    struct ibv_mw *mw = context_allocate(context, sizeof(*mw));
    SCOPED_REPLY(reply);

    if (!mw)
        return fail_with(-ENOMEM);
    int error = context_call(
        context, "mw.create",
        json_pack("{s:I,s:I}", "pd", (json_int_t)pd->handle, "type", (json_int_t)type), &reply);

    if (error) {
        context_free(context, mw);
        return fail_with(error);
    }
    *mw = (struct ibv_mw){
        .context = pd->context,
        .pd = pd,
        .rkey = (uint32_t)field_number(reply.result, "rkey"),
        .handle = (uint32_t)field_number(reply.result, "mw"),
        .type = type,
    };
    pd_of(pd)->users++;
    enum mana_mr_kind kind = type == IBV_MW_TYPE_1 ? MANA_MR_WINDOW_1 : MANA_MR_WINDOW_2;

    with_engines (context) {
        host_join_lanes(host); /* a bind changes it, on whichever engine has the queue pair */
        error = engine_key_set(&host->shared, &(struct key_spec){mw->rkey, kind, .pd = pd->handle});
    }
    if (!error)
        return mw;
    mw_destroy(mw);
    return fail_with(error);
}

int mw_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    struct ibv_send_wr wr = {
        .wr_id = bind->wr_id,
        .opcode = IBV_WR_BIND_MW,
        .send_flags = bind->send_flags,
        .bind_mw = {.mw = mw, .rkey = ibv_inc_rkey(mw->rkey), .bind_info = bind->bind_info},
    };
    struct ibv_send_wr *bad;

    return as_errno(-ibv_post_send(qp, &wr, &bad));
}

int mw_destroy(struct ibv_mw *mw)
{
    struct context *context = context_of(mw->context);

    if (context->disowned)
        return 0;
    int error = context_destroy_handle(context, "mw", mw->handle);

    if (error)
        return as_errno(error);
    with_engines (context)
        if (host->running)
            engine_key_remove(&host->shared, mw->rkey);
    pd_of(mw->pd)->users--;
    context_free(context, mw);
    return 0;
}
