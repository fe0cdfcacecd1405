/* Keeps freed objects of one size for reuse, so that the data path rarely calls malloc(). */
#pragma once

#include <stdlib.h>

enum {
    POOL_SPARES = 256,
};

/* All zeros is an empty pool. */
struct pool {
    unsigned count;
    void *spare[POOL_SPARES];
};

/* An object that is not initialised, or NULL. */
static inline void *pool_get(struct pool *pool, size_t size)
{
    return pool->count ? pool->spare[--pool->count] : malloc(size);
}

static inline void pool_put(struct pool *pool, void *object)
{
    if (pool->count < POOL_SPARES)
        pool->spare[pool->count++] = object;
    else
        free(object);
}

static inline void pool_clear(struct pool *pool)
{
    while (pool->count)
        free(pool->spare[--pool->count]);
}
