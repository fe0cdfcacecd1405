/* The exports that the provider implements, and that an older system library lacks. */
#include "loader/front.h"
#include "verbs/buffer.h"
#include "verbs/verbs.h"

#define OF(object) (object)->context->device

// clang-format off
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
