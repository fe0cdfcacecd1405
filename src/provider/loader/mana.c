/* Stands in front of libmana's direct verbs, and of the one libibverbs call that takes a dma-buf.
 */
#include "loader/front.h"
#include "verbs/raw.h"

/* Whoever calls us has loaded libmana, but perhaps not for every library to see. */
static void *of_libmana(const char *name)
{
    void *library = dlopen("libmana.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *symbol = library ? dlsym(library, name) : NULL;

    if (library)
        dlclose(library);
    return symbol;
}

/* The allocators are not called: the daemon places every ring, and manadv_init_obj() says where. */
DEFINE(int, manadv_set_context_attr, (struct ibv_context * context, int type, void *value))
{
    if (device_is_ours(context->device))
        return type == MANA_DIRECT_ALLOCATORS ? 0 : EOPNOTSUPP;
    __typeof__(&own_manadv_set_context_attr) theirs = of_libmana("manadv_set_context_attr");

    return theirs ? theirs(context, type, value) : EOPNOTSUPP;
}

DEFINE(int, manadv_init_obj, (struct mana_direct_objects * objects, uint64_t mask))
{
    const struct ibv_context *context = mask & MANA_DIRECT_QP   ? objects->qp->context
                                        : mask & MANA_DIRECT_CQ ? objects->cq->context
                                        : mask & MANA_DIRECT_WQ ? objects->wq->context
                                                                : NULL;

    if (!context || device_is_ours(context->device))
        return raw_describe(objects, mask);
    mana_direct_describe_fn *theirs = of_libmana("manadv_init_obj");

    return theirs ? theirs(objects, mask) : EOPNOTSUPP;
}

// clang-format off
PASS(struct ibv_mr *, ibv_reg_dmabuf_mr, 1.12, mr_create_in_file, struct ibv_pd *, uint64_t, size_t,
     uint64_t, int, int)
// clang-format on
