/*
 * The libibverbs exports that the provider lacks. The system's would follow private pointers in our
 * objects. Exports that take only objects we never make (device memory, counters) need no front.
 */
#include <sys/socket.h>
#include <sys/stat.h>

#include "loader/front.h"

#define OF(object) (object)->context->device

/* Our contexts have a socket for cmd_fd, and the kernel's a device. */
EXPORT(struct ibv_context *, ibv_import_device, 1.10, (int cmd_fd))
{
    if (isfdtype(cmd_fd, S_IFSOCK) != 1)
        return SYSTEM(ibv_import_device, 1.10)(cmd_fd);
    errno = EOPNOTSUPP;
    return NULL;
}

// clang-format off
REFUSED(int, ibv_attach_mcast, 1.1, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
        (qp, gid, lid), OF(qp), EOPNOTSUPP)
REFUSED(int, ibv_detach_mcast, 1.1, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
        (qp, gid, lid), OF(qp), EOPNOTSUPP)
REFUSED(int, ibv_resolve_eth_l2_from_gid, 1.1,
        (struct ibv_context *context, struct ibv_ah_attr *attr, uint8_t *mac, uint16_t *vlan),
        (context, attr, mac, vlan), context->device, -EOPNOTSUPP)
REFUSED(int, ibv_query_ece, 1.10, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece),
        OF(qp), EOPNOTSUPP)
REFUSED(int, ibv_set_ece, 1.10, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece),
        OF(qp), EOPNOTSUPP)
REFUSED(struct ibv_pd *, ibv_import_pd, 1.10, (struct ibv_context *context, uint32_t handle),
        (context, handle), context->device, NULL)
REFUSED(void, ibv_unimport_pd, 1.10, (struct ibv_pd *pd), (pd), OF(pd), 0)
REFUSED(struct ibv_mr *, ibv_import_mr, 1.10, (struct ibv_pd *pd, uint32_t handle), (pd, handle),
        OF(pd), NULL)
REFUSED(void, ibv_unimport_mr, 1.10, (struct ibv_mr *mr), (mr), OF(mr), 0)
REFUSED(struct ibv_mr *, ibv_reg_dmabuf_mr, 1.12,
        (struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access),
        (pd, offset, length, iova, fd, access), OF(pd), NULL)
REFUSED(struct ibv_dm *, ibv_import_dm, 1.13, (struct ibv_context *context, uint32_t handle),
        (context, handle), context->device, NULL)

/* These are newer than the oldest supported headers, so their structures are left unnamed. */
REFUSED(void *, ibv_alloc_dmah, 1.15, (struct ibv_context *context, void *attr), (context, attr),
        context->device, NULL)
REFUSED(int, ibv_query_port_speed, 1.16,
        (struct ibv_context *context, uint32_t port, uint64_t *speed), (context, port, speed),
        context->device, EOPNOTSUPP)
REFUSED(int, _ibv_query_comp_cntr_caps, 1.18,
        (struct ibv_context *context, void *caps, size_t size), (context, caps, size),
        context->device, EOPNOTSUPP)
REFUSED(void *, ibv_create_comp_cntr, 1.18, (struct ibv_context *context, void *attr),
        (context, attr), context->device, NULL)
REFUSED(int, ibv_qp_attach_comp_cntr, 1.18, (struct ibv_qp *qp, void *counter, void *attr),
        (qp, counter, attr), OF(qp), EOPNOTSUPP)
// clang-format on
