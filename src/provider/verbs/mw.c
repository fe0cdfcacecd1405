/* The daemon makes a window; a request on a send queue binds it. */
#include "verbs/verbs.h"

/* Gives the engines the window, unbound. */
static int host_window(const struct ibv_mw *mw)
{
    enum mana_mr_kind kind = mw->type == IBV_MW_TYPE_1 ? MANA_MR_WINDOW_1 : MANA_MR_WINDOW_2;
    int error = 0;

    with_engines (context_of(mw->context)) {
        host_join_lanes(host); /* a bind changes it, on whichever engine has the queue pair */
        error =
            engine_key_set(&host->shared, &(struct key_spec){mw->rkey, kind, .pd = mw->pd->handle});
    }
    return error;
}

struct ibv_mw *mw_create(struct ibv_pd *pd, enum ibv_mw_type type)
{
    json_t *params = json_pack("{s:I,s:I}", "pd", (json_int_t)pd->handle, "type", (json_int_t)type);
    SCOPED_REPLY(reply);
    struct ibv_mw *mw =
        context_create(context_of(pd->context), sizeof(*mw), "mw.create", params, &reply);

    if (!mw)
        return NULL;
    *mw = (struct ibv_mw){
        .context = pd->context,
        .pd = pd,
        .rkey = (uint32_t)field_number(reply.result, "rkey"),
        .handle = (uint32_t)field_number(reply.result, "mw"),
        .type = type,
    };
    pd_of(pd)->users++;
    int error = host_window(mw);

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
    /* First, as the firmware may give the key to another window or region at once. */
    with_engines (context)
        if (host->running)
            engine_key_remove(&host->shared, mw->rkey);
    int error = context_destroy_handle(context, "mw", mw->handle);

    if (error) {
        host_window(mw);
        return as_errno(error);
    }
    pd_of(mw->pd)->users--;
    context_free(context, mw);
    return 0;
}
