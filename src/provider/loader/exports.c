/* The libibverbs exports that the provider implements. */
#include "loader/front.h"
#include "verbs/verbs.h"

#define OF(object) (object)->context->device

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
      device, context_open(device))
FRONT(int, ibv_close_device, 1.1, (struct ibv_context *context), (context),
      context->device, context_close(context))

FRONT(int, ibv_query_device, 1.1, (struct ibv_context *context, struct ibv_device_attr *attr),
      (context, attr), context->device, query_device(context, attr))
FRONT(int, ibv_query_port, 1.1,
      (struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr),
      (context, port, attr), context->device, query_port_short(context, port, attr))
FRONT(int, ibv_query_gid, 1.1,
      (struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid),
      (context, port, index, gid), context->device, query_gid(context, port, index, gid))
FRONT(int, _ibv_query_gid_ex, 1.11,
      (struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
       uint32_t flags, size_t size),
      (context, port, index, entry, flags, size), context->device,
      query_gid_entry(context, port, index, entry, flags, size))
FRONT(ssize_t, _ibv_query_gid_table, 1.11,
      (struct ibv_context *context, struct ibv_gid_entry *entries, size_t room, uint32_t flags,
       size_t size),
      (context, entries, room, flags, size), context->device,
      query_gid_table(context, entries, room, flags, size))
FRONT(int, ibv_query_pkey, 1.1,
      (struct ibv_context *context, uint8_t port, int index, __be16 *pkey),
      (context, port, index, pkey), context->device, query_pkey(context, port, index, pkey))
FRONT(int, ibv_get_pkey_index, 1.5, (struct ibv_context *context, uint8_t port, __be16 pkey),
      (context, port, pkey), context->device, query_pkey_index(context, port, pkey))

FRONT(int, ibv_get_async_event, 1.1, (struct ibv_context *context, struct ibv_async_event *event),
      (context, event), context->device, async_get(context, event))
FRONT(void, ibv_ack_async_event, 1.1, (struct ibv_async_event *event), (event),
      async_device(event), async_acknowledge(event))

FRONT(struct ibv_pd *, ibv_alloc_pd, 1.1, (struct ibv_context *context), (context),
      context->device, pd_create(context))
DESTROY(ibv_dealloc_pd, 1.1, ibv_pd, pd_destroy)

FRONT(struct ibv_mr *, ibv_reg_mr, 1.1,
      (struct ibv_pd *pd, void *address, size_t length, int access),
      (pd, address, length, access), OF(pd),
      mr_create(pd, address, length, (uintptr_t)address, (unsigned)access))
FRONT(struct ibv_mr *, ibv_reg_mr_iova, 1.7,
      (struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access),
      (pd, address, length, iova, access), OF(pd),
      mr_create(pd, address, length, iova, (unsigned)access))
FRONT(struct ibv_mr *, ibv_reg_mr_iova2, 1.8,
      (struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access),
      (pd, address, length, iova, access), OF(pd), mr_create(pd, address, length, iova, access))
FRONT(int, ibv_rereg_mr, 1.1,
      (struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *address, size_t length, int access),
      (mr, flags, pd, address, length, access), OF(mr),
      mr_modify(mr, flags, pd, address, length, (unsigned)access))
DESTROY(ibv_dereg_mr, 1.1, ibv_mr, mr_destroy)

FRONT(struct ibv_comp_channel *, ibv_create_comp_channel, 1.0, (struct ibv_context *context),
      (context), context->device, channel_create(context))
FRONT(int, ibv_get_cq_event, 1.1,
      (struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context),
      (channel, cq, cq_context), OF(channel), channel_get_event(channel, cq, cq_context))
FRONT(void, ibv_ack_cq_events, 1.1, (struct ibv_cq *cq, unsigned count), (cq, count),
      OF(cq), channel_acknowledge(cq, count))
DESTROY(ibv_destroy_comp_channel, 1.0, ibv_comp_channel, channel_destroy)

FRONT(struct ibv_cq *, ibv_create_cq, 1.1,
      (struct ibv_context *context, int entries, void *cq_context,
       struct ibv_comp_channel *channel, int vector),
      (context, entries, cq_context, channel, vector), context->device,
      cq_create(context, entries, cq_context, channel, vector))
FRONT(int, ibv_resize_cq, 1.1, (struct ibv_cq *cq, int entries), (cq, entries),
      OF(cq), cq_resize(cq, entries))
DESTROY(ibv_destroy_cq, 1.1, ibv_cq, cq_destroy)

FRONT(struct ibv_srq *, ibv_create_srq, 1.1, (struct ibv_pd *pd, struct ibv_srq_init_attr *init),
      (pd, init), OF(pd), srq_create(pd, init))
FRONT(int, ibv_modify_srq, 1.1, (struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask),
      (srq, attr, mask), OF(srq), srq_modify(srq, attr, mask))
FRONT(int, ibv_query_srq, 1.1, (struct ibv_srq *srq, struct ibv_srq_attr *attr), (srq, attr),
      OF(srq), srq_query(srq, attr))
DESTROY(ibv_destroy_srq, 1.1, ibv_srq, srq_destroy)

FRONT(struct ibv_qp *, ibv_create_qp, 1.1, (struct ibv_pd *pd, struct ibv_qp_init_attr *init),
      (pd, init), OF(pd), qp_create(pd, init))
FRONT(struct ibv_qp_ex *, ibv_qp_to_qp_ex, 1.6, (struct ibv_qp *qp), (qp), OF(qp), qp_builders(qp))
FRONT(int, ibv_modify_qp, 1.1, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask),
      (qp, attr, mask), OF(qp), qp_modify(qp, attr, mask))
FRONT(int, ibv_query_qp, 1.1,
      (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init),
      (qp, attr, mask, init), OF(qp), qp_query(qp, attr, init))
/* 0 promises nothing. Only the last byte of a write is ordered, which this call cannot express. */
FRONT(int, ibv_query_qp_data_in_order, 1.14,
      (struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags), (qp, opcode, flags),
      OF(qp), 0)
DESTROY(ibv_destroy_qp, 1.1, ibv_qp, qp_destroy)

FRONT(struct ibv_ah *, ibv_create_ah, 1.1, (struct ibv_pd *pd, struct ibv_ah_attr *attr),
      (pd, attr), OF(pd), ah_create(pd, attr))
FRONT(int, ibv_init_ah_from_wc, 1.1,
      (struct ibv_context *context, uint8_t port, struct ibv_wc *wc, struct ibv_grh *grh,
       struct ibv_ah_attr *attr),
      (context, port, wc, grh, attr), context->device, ah_reply_path(context, port, wc, grh, attr))
FRONT(struct ibv_ah *, ibv_create_ah_from_wc, 1.1,
      (struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port),
      (pd, wc, grh, port), OF(pd), ah_create_reply(pd, wc, grh, port))
DESTROY(ibv_destroy_ah, 1.1, ibv_ah, ah_destroy)
// clang-format on

/*
 * The one private symbol that programs import. Its version node changes with each rdma-core, and a
 * definition with no version satisfies them all.
 */
EXPORTED int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
                                int *type);

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index, int *type)
{
    if (device_is_ours(context->device))
        return query_gid_type(context, port, index, type);
    return NEXT(ibv_query_gid_type, "ibv_query_gid_type", NULL)(context, port, index, type);
}
