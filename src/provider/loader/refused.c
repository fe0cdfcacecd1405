/*
 * The libibverbs exports that the provider lacks. The system's would follow private pointers in our
 * objects. Exports that take only objects we never make (such as counters) need no front.
 */
#include <sys/socket.h>
#include <sys/stat.h>

#include "loader/front.h"

/* Our contexts have a socket for cmd_fd, and the kernel's a device. */
EXPORT(struct ibv_context *, ibv_import_device, 1.10, (int cmd_fd))
{
    if (isfdtype(cmd_fd, S_IFSOCK) != 1)
        return SYSTEM(ibv_import_device, 1.10)(cmd_fd);
    errno = EOPNOTSUPP;
    return NULL;
}

// clang-format off
REFUSED(int, ibv_resolve_eth_l2_from_gid, 1.1, -EOPNOTSUPP, struct ibv_context *,
        struct ibv_ah_attr *, uint8_t *, uint16_t *)
REFUSED(int, ibv_query_ece, 1.10, EOPNOTSUPP, struct ibv_qp *, struct ibv_ece *)
REFUSED(int, ibv_set_ece, 1.10, EOPNOTSUPP, struct ibv_qp *, struct ibv_ece *)
REFUSED(struct ibv_pd *, ibv_import_pd, 1.10, NULL, struct ibv_context *, uint32_t)
REFUSED(void, ibv_unimport_pd, 1.10, 0, struct ibv_pd *)
REFUSED(struct ibv_mr *, ibv_import_mr, 1.10, NULL, struct ibv_pd *, uint32_t)
REFUSED(void, ibv_unimport_mr, 1.10, 0, struct ibv_mr *)
REFUSED(struct ibv_dm *, ibv_import_dm, 1.13, NULL, struct ibv_context *, uint32_t)

/* These are newer than the oldest supported headers, so their structures are left unnamed. */
REFUSED(void *, ibv_alloc_dmah, 1.15, NULL, struct ibv_context *, void *)
REFUSED(int, ibv_query_port_speed, 1.16, EOPNOTSUPP, struct ibv_context *, uint32_t, uint64_t *)
REFUSED(int, _ibv_query_comp_cntr_caps, 1.18, EOPNOTSUPP, struct ibv_context *, void *, size_t)
REFUSED(void *, ibv_create_comp_cntr, 1.18, NULL, struct ibv_context *, void *)
REFUSED(int, ibv_qp_attach_comp_cntr, 1.18, EOPNOTSUPP, struct ibv_qp *, void *, void *)
// clang-format on
