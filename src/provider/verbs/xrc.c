/* XRC domains, their SRQs, and handles of their receive queue pairs. */
#include <fcntl.h>

#include "verbs/verbs.h"

/* A post on it is refused through its queues' PD, so it has one that only leads to the context. */
struct target {
    struct qp qp;
    struct pd no_pd;
};

/* As context_call(), with the file that names the domain unless `fd` is -1. */
static int call_open(struct context *context, int fd, int flags, struct reply *reply)
{
    const struct descriptors file = {.fd = {fd}, .count = fd != -1};

    if (context->disowned || context->dead)
        return context->disowned ? -EPERM : -EIO;
    SCOPED_LOCK(&context->call_lock);
    context->connection.enclosed = &file;
    int error = connection_call(&context->connection, "xrcd.open",
                                json_pack("{s:b,s:b,s:b}", "file", fd != -1, "create",
                                          flags & O_CREAT, "exclusive", flags & O_EXCL),
                                reply);

    context->connection.enclosed = NULL;
    return error;
}

struct ibv_xrcd *xrcd_open(struct ibv_context *base, struct ibv_xrcd_init_attr *attr)
{
    struct context *context = context_of(base);
    SCOPED_REPLY(reply);

    if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
        return fail_with(context_refuse(context, EINVAL,
                                        "XRC domain comp_mask is %#x, but it takes fd and oflags",
                                        attr->comp_mask));
    if (attr->fd != -1 && fcntl(attr->fd, F_GETFD) < 0)
        return fail_with(context_refuse(context, EBADF, "fd is %d, which is not open", attr->fd));
    struct xrcd *xrcd = context_allocate(context, sizeof(*xrcd));
    int error = xrcd ? call_open(context, attr->fd, attr->oflags, &reply) : -ENOMEM;

    if (error) {
        context_free(context, xrcd);
        return fail_with(error);
    }
    *xrcd = (struct xrcd){{base}, (uint32_t)field_number(reply.result, "xrcd")};
    return &xrcd->base;
}

int xrcd_close(struct ibv_xrcd *base)
{
    struct context *context = context_of(base->context);

    if (context->disowned)
        return 0;
    int error = context_destroy_handle(context, "xrcd", xrcd_of(base)->handle);

    if (!error)
        context_free(context, xrcd_of(base));
    return as_errno(error);
}

static bool is_own_domain(const struct context *context, const struct ibv_xrcd *xrcd)
{
    return xrcd && xrcd->context == &context->verbs.context;
}

static int check_srq(struct context *context, const struct ibv_srq_init_attr_ex *init)
{
    const uint32_t needed = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                            IBV_SRQ_INIT_ATTR_CQ;
    const struct ibv_context *base = &context->verbs.context;

    if ((init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) && init->srq_type > IBV_SRQT_XRC)
        return context_refuse(context, EOPNOTSUPP, "srq_type is %d, which is not basic or XRC",
                              init->srq_type);
    if (init->comp_mask != needed || init->srq_type != IBV_SRQT_XRC || !init->pd || !init->cq ||
        init->pd->context != base || init->cq->context != base ||
        !is_own_domain(context, init->xrcd))
        return context_refuse(context, EINVAL,
                              "an XRC SRQ needs a pd, an xrcd and a cq of its context");
    return 0;
}

struct ibv_srq *xrc_create_srq(struct ibv_context *base, struct ibv_srq_init_attr_ex *init)
{
    struct ibv_srq_init_attr plain = {init->srq_context, init->attr};
    bool basic = (init->comp_mask & IBV_SRQ_INIT_ATTR_PD) && init->pd &&
                 (!(init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) || init->srq_type == IBV_SRQT_BASIC);
    int error = basic ? 0 : check_srq(context_of(base), init);
    struct ibv_srq *srq = error ? fail_with(error) : srq_create(init->pd, &plain);

    if (!srq)
        return NULL;
    init->attr = plain.attr;
    if (basic)
        return srq;
    srq_of(srq)->xrc =
        qp_build(context_of(base), &(struct ibv_qp_init_attr_ex){.send_cq = init->cq,
                                                                 .recv_cq = init->cq,
                                                                 .srq = srq,
                                                                 .qp_type = (int)QP_XRC_SRQ,
                                                                 .pd = init->pd,
                                                                 .xrcd = init->xrcd});
    if (srq_of(srq)->xrc)
        return srq;
    error = -errno;
    srq_destroy(srq);
    return fail_with(error);
}

int xrc_srq_number(struct ibv_srq *base, uint32_t *number)
{
    if (!srq_of(base)->xrc)
        return as_errno(
            context_refuse(context_of(base->context), EOPNOTSUPP, "only an XRC SRQ has a number"));
    *number = srq_of(base)->xrc->qp_num;
    return 0;
}

static struct ibv_qp *hold_target(struct context *context, const char *method, json_t *params,
                                  void *qp_context)
{
    SCOPED_REPLY(reply);
    struct target *target = context_create(context, sizeof(*target), method, params, &reply);

    if (!target)
        return NULL;
    struct qp *qp = &target->qp;

    target->no_pd.base.context = &context->verbs.context;
    qp->send.pd = qp->receive.pd = &target->no_pd;
    qp->base = (struct ibv_qp){
        .context = &context->verbs.context,
        .qp_context = qp_context,
        .handle = (uint32_t)field_number(reply.result, "qp"),
        .qp_num = (uint32_t)field_number(reply.result, "qp_num"),
        .state = (enum ibv_qp_state)field_number(reply.result, "qp_state"),
        .qp_type = IBV_QPT_XRC_RECV,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    qp->send.gate = qp->receive.gate = GATE_CLOSED;
    qp->send.qp = qp->receive.qp = qp;
    list_init(&qp->failed_link);
    int error = async_attach(context, &qp->source, SOURCE_QP, qp->base.handle, &qp->base);

    if (!error)
        return &qp->base;
    xrc_close_target(qp);
    return fail_with(error);
}

struct ibv_qp *xrc_create_target(struct context *context, struct ibv_qp_init_attr_ex *init)
{
    if (!(init->comp_mask & IBV_QP_INIT_ATTR_XRCD) || !is_own_domain(context, init->xrcd))
        return fail_with(context_refuse(context, context->extended ? EINVAL : EOPNOTSUPP,
                                        "an XRC receive queue pair needs an xrcd of its context"));
    struct ibv_qp *qp = hold_target(
        context, "xrcd.create_qp",
        json_pack("{s:I}", "xrcd", (json_int_t)xrcd_of(init->xrcd)->handle), init->qp_context);

    if (!qp)
        return NULL;
    qp->pd = init->comp_mask & IBV_QP_INIT_ATTR_PD ? init->pd : NULL; /* librdmacm reads it back */
    init->cap = (struct ibv_qp_cap){0};
    return qp;
}

struct ibv_qp *xrc_open_target(struct ibv_context *base, struct ibv_qp_open_attr *attr)
{
    const uint32_t needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
    struct context *context = context_of(base);

    if ((attr->comp_mask & ~(uint32_t)IBV_QP_OPEN_ATTR_CONTEXT) != needed ||
        attr->qp_type != IBV_QPT_XRC_RECV || !is_own_domain(context, attr->xrcd))
        return fail_with(context_refuse(
            context, EINVAL, "opening takes a number, an xrcd and the type IBV_QPT_XRC_RECV"));
    return hold_target(context, "xrcd.open_qp",
                       json_pack("{s:I,s:I}", "xrcd", (json_int_t)xrcd_of(attr->xrcd)->handle,
                                 "qp_num", (json_int_t)attr->qp_num),
                       attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
}

int xrc_close_target(struct qp *qp)
{
    struct context *context = context_of(qp->base.context);
    int error = context_destroy_handle(context, "qp", qp->base.handle);

    if (error)
        return error;
    async_detach(context, &qp->source);
    context_free(context, qp);
    return 0;
}
