/* Attaches datagram queue pairs to multicast groups. The adapter copies their datagrams. */
#include <arpa/inet.h>

#include "verbs/verbs.h"

static int call(struct ibv_qp *base, const char *method, const union ibv_gid *gid)
{
    struct context *context = context_of(base->context);
    char text[INET6_ADDRSTRLEN];
    SCOPED_REPLY(reply);

    if (context->disowned)
        return as_errno(-EPERM);
    inet_ntop(AF_INET6, gid->raw, text, sizeof(text));
    SCOPED_LOCK(&base->mutex);
    int error =
        context_call(context, method,
                     json_pack("{s:I,s:s}", "qp", (json_int_t)base->handle, "gid", text), &reply);

    if (!error)
        qp_of(base)->group_count = (uint32_t)field_number(reply.result, "groups");
    return as_errno(error);
}

int multicast_attach(struct ibv_qp *base, const union ibv_gid *gid, uint16_t lid UNUSED)
{
    return call(base, "qp.attach", gid);
}

int multicast_detach(struct ibv_qp *base, const union ibv_gid *gid, uint16_t lid UNUSED)
{
    return context_of(base->context)->dead ? 0 : call(base, "qp.detach", gid);
}
