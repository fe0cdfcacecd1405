/* PF commands for multicast groups, which are an extension. */
#include <errno.h>

#include "rdma/device.h"

PF_HANDLER(attach_group, struct rdma *rdma, ext_group_request, void *response UNUSED)
{
    struct rdma_qp *qp = device_find(rdma, OBJECT_QP, request->qp);

    if (!qp)
        return EXT_STATUS_NOT_FOUND;
    if (qp->port.type != QP_UD || !gid_is_group(request->gid))
        return command_refuse(EXT_STATUS_INVALID, "it takes a UD queue pair and a multicast GID");
    int error = fabric_attach_group(&qp->port, request->gid);

    if (!error)
        return MANA_STATUS_OK;
    return command_refuse(error == -EADDRINUSE ? EXT_STATUS_ADDRESS_IN_USE
                          : error == -ENODEV || error == -EINVAL || error == -EAFNOSUPPORT
                              ? EXT_STATUS_INVALID
                              : EXT_STATUS_EXHAUSTED,
                          "cannot join the group: %s", strerror(-error));
}

PF_HANDLER(detach_group, struct rdma *rdma, ext_group_request, void *response UNUSED)
{
    struct rdma_qp *qp = device_find(rdma, OBJECT_QP, request->qp);

    return qp && !fabric_detach_group(&qp->port, request->gid) ? MANA_STATUS_OK
                                                               : EXT_STATUS_NOT_FOUND;
}

const struct command group_commands[] = {
    PF_COMMAND(RDMA, EXT_ATTACH_GROUP, attach_group),
    PF_COMMAND(RDMA, EXT_DETACH_GROUP, detach_group),
    {0},
};
