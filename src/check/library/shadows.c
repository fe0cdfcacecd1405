/* Cuts shadows, in sizes that are powers of two, from slabs that stay until their PD goes. */
#include "library/shadows.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LEAST_SHADOW = 64,
    LEAST_SLAB = 128 << 10,
    BUDGET = 64 << 20,
};

struct slab {
    struct slab *next;
    struct ibv_mr *mr;
    uint8_t *bytes;
    size_t size;
    struct shadow shadows[];
};

static size_t spent;

static void add_slab(struct pd *pd, uint32_t order)
{
    size_t size = MAX((size_t)1 << order, LEAST_SLAB), count = size >> order;
    int cancel;

    if (spent + size > BUDGET)
        return;
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel); /* a post is no cancellation point */
    struct ibv_mr *mr = world.services->register_memory(pd->object.handle, bytes, size);

    pthread_setcancelstate(cancel, NULL);
    if (!mr) {
        munmap(bytes, size);
        return;
    }
    struct slab *slab = must_allocate(sizeof(*slab) + count * sizeof(struct shadow));

    *slab = (struct slab){pd->slabs, mr, bytes, size};
    pd->slabs = slab;
    spent += size;
    for (size_t i = 0; i < count; i++) {
        slab->shadows[i] =
            (struct shadow){pd->spare[order], pd, bytes + (i << order), mr->lkey, order};
        pd->spare[order] = &slab->shadows[i];
    }
}

struct shadow *shadow_take(struct ibv_pd *handle, uint64_t length)
{
    struct pd *pd = record_of(handle);

    if (!pd || length > BUDGET)
        return NULL;
    uint32_t order = (uint32_t)__builtin_ctzll(round_up_to_power_of_two(MAX(length, LEAST_SHADOW)));

    if (!pd->spare[order])
        add_slab(pd, order);
    struct shadow *shadow = pd->spare[order];

    if (shadow) {
        pd->spare[order] = shadow->next;
        pd->shadows_used++;
    }
    return shadow;
}

void shadow_drop(struct shadow *shadow)
{
    shadow->next = shadow->pd->spare[shadow->order];
    shadow->pd->spare[shadow->order] = shadow;
    shadow->pd->shadows_used--;
}

void shadows_clear(struct pd *pd, bool deregister)
{
    for (struct slab *slab; (slab = pd->slabs); free(slab)) {
        pd->slabs = slab->next;
        if (deregister)
            world.services->deregister_memory(slab->mr);
        munmap(slab->bytes, slab->size);
        spent -= slab->size;
    }
    memset(pd->spare, 0, sizeof(pd->spare));
}
