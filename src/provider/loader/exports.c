/* The libibverbs exports that the provider implements. */
#include "loader/front.h"
#include "verbs/verbs.h"

/* A forked child's exit handlers must neither free its parent's objects nor wait for its locks. */
#define DESTROY(name, node, type, destroy)                                                         \
    FRONT(int, name, node, (struct type * object), (object), OF(object),                           \
          context_of(object->context)->disowned ? 0 : destroy(object))

// clang-format off
FRONT(const char *, ibv_get_device_name, 1.1, (struct ibv_device *device), (device),
      device, device->name)
FRONT(__be64, ibv_get_device_guid, 1.1, (struct ibv_device *device), (device),
      device, device_of(device)->guid)
FRONT(int, ibv_get_device_index, 1.9, (struct ibv_device *device), (device),
      device, device_of(device)->index)
FRONT(struct ibv_context *, ibv_open_device, 1.1, (struct ibv_device *device), (device),
      device, seam_wrap(context_open(device)))
PASS(int, ibv_close_device, 1.1, context_close, struct ibv_context *)

PASS(int, ibv_query_device, 1.1, query_device, struct ibv_context *, struct ibv_device_attr *)
PASS(int, ibv_query_port, 1.1, query_port_short, struct ibv_context *, uint8_t,
     struct _compat_ibv_port_attr *)
FRONT(int, ibv_query_gid, 1.1,
      (struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid),
      (context, port, index, gid), OF(context),
      seam_note_gid(context, index, query_gid(context, port, index, gid)))
FRONT(int, _ibv_query_gid_ex, 1.11,
      (struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
       uint32_t flags, size_t size), (context, port, index, entry, flags, size), OF(context),
      seam_note_gid(context, index, query_gid_entry(context, port, index, entry, flags, size)))
PASS(ssize_t, _ibv_query_gid_table, 1.11, query_gid_table, struct ibv_context *,
     struct ibv_gid_entry *, size_t, uint32_t, size_t)
PASS(int, ibv_query_pkey, 1.1, query_pkey, struct ibv_context *, uint8_t, int, __be16 *)
PASS(int, ibv_get_pkey_index, 1.5, query_pkey_index, struct ibv_context *, uint8_t, __be16)

PASS(int, ibv_get_async_event, 1.1, async_get, struct ibv_context *, struct ibv_async_event *)
FRONT(void, ibv_ack_async_event, 1.1, (struct ibv_async_event *event), (event),
      async_device(event), async_acknowledge(event))

PASS(struct ibv_pd *, ibv_alloc_pd, 1.1, pd_create, struct ibv_context *)
DESTROY(ibv_dealloc_pd, 1.1, ibv_pd, pd_destroy)

FRONT(struct ibv_mr *, ibv_reg_mr, 1.1,
      (struct ibv_pd *pd, void *address, size_t length, int access),
      (pd, address, length, access), OF(pd),
      mr_create(pd, address, length, (uintptr_t)address, (unsigned)access))
PASS(struct ibv_mr *, ibv_reg_mr_iova, 1.7, mr_create, struct ibv_pd *, void *, size_t, uint64_t,
     int)
PASS(struct ibv_mr *, ibv_reg_mr_iova2, 1.8, mr_create, struct ibv_pd *, void *, size_t, uint64_t,
     unsigned)
PASS(int, ibv_rereg_mr, 1.1, mr_modify, struct ibv_mr *, int, struct ibv_pd *, void *, size_t, int)
DESTROY(ibv_dereg_mr, 1.1, ibv_mr, mr_destroy)

PASS(struct ibv_comp_channel *, ibv_create_comp_channel, 1.0, channel_create, struct ibv_context *)
PASS(int, ibv_get_cq_event, 1.1, channel_get_event, struct ibv_comp_channel *, struct ibv_cq **,
     void **)
PASS(void, ibv_ack_cq_events, 1.1, channel_acknowledge, struct ibv_cq *, unsigned)
DESTROY(ibv_destroy_comp_channel, 1.0, ibv_comp_channel, channel_destroy)

PASS(struct ibv_cq *, ibv_create_cq, 1.1, cq_create, struct ibv_context *, int, void *,
     struct ibv_comp_channel *, int)
PASS(int, ibv_resize_cq, 1.1, cq_resize, struct ibv_cq *, int)
DESTROY(ibv_destroy_cq, 1.1, ibv_cq, cq_destroy)

PASS(struct ibv_srq *, ibv_create_srq, 1.1, srq_create, struct ibv_pd *, struct ibv_srq_init_attr *)
PASS(int, ibv_modify_srq, 1.1, srq_modify, struct ibv_srq *, struct ibv_srq_attr *, int)
PASS(int, ibv_query_srq, 1.1, srq_query, struct ibv_srq *, struct ibv_srq_attr *)
DESTROY(ibv_destroy_srq, 1.1, ibv_srq, srq_destroy)

PASS(struct ibv_qp *, ibv_create_qp, 1.1, qp_create, struct ibv_pd *, struct ibv_qp_init_attr *)
PASS(struct ibv_qp_ex *, ibv_qp_to_qp_ex, 1.6, qp_builders, struct ibv_qp *)
PASS(int, ibv_modify_qp, 1.1, qp_modify, struct ibv_qp *, struct ibv_qp_attr *, int)
FRONT(int, ibv_query_qp, 1.1,
      (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init),
      (qp, attr, mask, init), OF(qp), qp_query(qp, attr, init))
/* 0 promises nothing. Only the last byte of a write is ordered, which this call cannot express. */
FRONT(int, ibv_query_qp_data_in_order, 1.14,
      (struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags), (qp, opcode, flags),
      OF(qp), 0)
PASS(int, ibv_attach_mcast, 1.1, multicast_attach, struct ibv_qp *, const union ibv_gid *, uint16_t)
PASS(int, ibv_detach_mcast, 1.1, multicast_detach, struct ibv_qp *, const union ibv_gid *, uint16_t)
DESTROY(ibv_destroy_qp, 1.1, ibv_qp, qp_destroy)

PASS(struct ibv_ah *, ibv_create_ah, 1.1, ah_create, struct ibv_pd *, struct ibv_ah_attr *)
PASS(int, ibv_init_ah_from_wc, 1.1, ah_reply_path, struct ibv_context *, uint8_t, struct ibv_wc *,
     struct ibv_grh *, struct ibv_ah_attr *)
PASS(struct ibv_ah *, ibv_create_ah_from_wc, 1.1, ah_create_reply, struct ibv_pd *, struct ibv_wc *,
     struct ibv_grh *, uint8_t)
DESTROY(ibv_destroy_ah, 1.1, ibv_ah, ah_destroy)

NEWER(struct ibv_mr *, ibv_reg_mr_ex, 1.15, (struct ibv_pd *pd, struct region_attributes *attr),
      (pd, attr), OF(pd), buffer_register(pd, attr), NULL)
NEWER(void *, ibv_alloc_buf, 1.17, (struct ibv_pd *pd, size_t size, struct buffer **buffer),
      (pd, size, buffer), OF(pd), buffer_create(pd, size, buffer), NULL)
NEWER(void, ibv_free_buf, 1.17, (struct buffer *buffer), (buffer), buffer_device(buffer),
      buffer_destroy(buffer), 0)
NEWER(struct ibv_mr *, ibv_reg_buf_mr, 1.17,
      (struct ibv_pd *pd, struct buffer *buffer, void *address, size_t length, int access),
      (pd, buffer, address, length, access), OF(pd),
      buffer_register(pd, &(struct region_attributes){length, access,
                      REGION_ADDRESS | REGION_BUFFER, .address = address, .buffer = buffer}), NULL)
NEWER(int, ibv_export_buf_dmabuf_fd, 1.18, (struct buffer *buffer), (buffer),
      buffer_device(buffer), as_minus_one(-ENODATA), -1)
// clang-format on

/*
 * The one private symbol that programs import. Its version node changes with each rdma-core, and a
 * definition with no version satisfies them all.
 */
DEFINE(int, ibv_query_gid_type,
       (struct ibv_context * context, uint8_t port, unsigned index, int *type))
{
    struct ibv_gid_entry entry;

    if (!device_is_ours(context->device))
        return SYSTEM_AS(own_ibv_query_gid_type, "ibv_query_gid_type", NULL)(context, port, index,
                                                                             type);
    int error = query_gid_entry(context, port, index, &entry, 0, sizeof(entry));

    if (error && error != ENODATA)
        return -1;
    *type = !error; /* its own numbers: 1 is RoCE v2, and 0 an unused index */
    return 0;
}
