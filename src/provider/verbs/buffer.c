/* Any memory can be registered, so a buffer is whole pages of the heap. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/verbs.h"

/* No buffer of the system library can start with this address. */
static const char mark;

struct buffer {
    const char *mark;
    struct ibv_device *device;
    const struct ibv_pd *pd;
    void *memory;
    size_t size;
};

struct ibv_device *buffer_device(const struct buffer *buffer)
{
    return buffer->mark == &mark ? buffer->device : NULL;
}

void *buffer_create(struct ibv_pd *pd, size_t size, struct buffer **buffer)
{
    struct buffer *made = malloc(sizeof(*made));
    void *memory;

    if (!made || posix_memalign(&memory, (size_t)getpagesize(), size) != 0) {
        free(made);
        return fail_with(-ENOMEM);
    }
    *made = (struct buffer){&mark, pd->context->device, pd, memory, size};
    *buffer = made;
    return memory;
}

void buffer_destroy(struct buffer *buffer)
{
    free(buffer->memory);
    free(buffer);
}

static bool holds(const struct buffer *buffer, const struct ibv_pd *pd, const void *address,
                  size_t length)
{
    return buffer && buffer_device(buffer) && buffer->pd == pd &&
           range_contains((uintptr_t)buffer->memory, buffer->size, (uintptr_t)address, length);
}

struct ibv_mr *buffer_register(struct ibv_pd *pd, const struct region_attributes *attr)
{
    const uint64_t known = REGION_IOVA | REGION_ADDRESS | REGION_BUFFER;
    struct context *context = context_of(pd->context);

    if (attr->comp_mask & ~known)
        return fail_with(context_refuse(context, EOPNOTSUPP,
                                        "MR comp_mask is %#" PRIx64 ", but the limit is %#" PRIx64,
                                        attr->comp_mask, known));
    if (!(attr->comp_mask & REGION_ADDRESS))
        return fail_with(context_refuse(context, EINVAL, "a region needs an address"));
    if ((attr->comp_mask & REGION_BUFFER) && !holds(attr->buffer, pd, attr->address, attr->length))
        return fail_with(context_refuse(context, EINVAL,
                                        "the %zu bytes at %p are not in a buffer of this pd",
                                        attr->length, attr->address));
    return mr_create(pd, attr->address, attr->length,
                     attr->comp_mask & REGION_IOVA ? attr->iova : (uintptr_t)attr->address,
                     (unsigned)attr->access);
}
