/*
 * The regions that the fast path may read or write itself, to carry small payloads in WQEs and
 * CQEs. A region that is not here takes the ordinary route, so a miss costs only time.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdatomic.h>

#include "base/macros.h"

enum {
    KEY_CACHE_BITS = 12
};

/* Only regions whose keys name each byte by its own address. */
struct cached_key {
    _Atomic uint32_t key;    /* released after the rest is set */
    atomic_bool late_stores; /* a receive may be stored when it is polled */
    atomic_bool receives;    /* data for this region may be waiting in a CQE */
    _Atomic uint64_t start;
    _Atomic uint64_t length; /* 0: free */
};

struct key_cache {
    struct cached_key keys[1 << KEY_CACHE_BITS];
};

static inline struct cached_key *key_cache_place(struct key_cache *cache, uint32_t key)
{
    return &cache->keys[(key * 0x9e3779b1U) >> (32 - KEY_CACHE_BITS)];
}

/* The cached region that holds all of `sge`, or NULL. */
static inline struct cached_key *key_cache_find(struct key_cache *cache, const struct ibv_sge *sge)
{
    struct cached_key *cached = key_cache_place(cache, sge->lkey);

    if (atomic_load_explicit(&cached->key, memory_order_acquire) != sge->lkey)
        return NULL;
    uint64_t length = atomic_load_explicit(&cached->length, memory_order_relaxed);
    uint64_t offset = sge->addr - atomic_load_explicit(&cached->start, memory_order_relaxed);

    return offset < length && sge->length <= length - offset ? cached : NULL;
}

/* Writers take turns. Returns the region's place, or NULL if another has it. */
static inline struct cached_key *key_cache_add(struct key_cache *cache, const struct ibv_mr *mr,
                                               bool late_stores)
{
    struct cached_key *cached = key_cache_place(cache, mr->lkey);

    if (cached->length || !mr->length)
        return NULL;
    cached->late_stores = late_stores;
    cached->receives = false;
    cached->start = (uintptr_t)mr->addr;
    cached->length = mr->length;
    cached->key = mr->lkey;
    return cached;
}

static inline void key_cache_remove(struct cached_key *cached)
{
    cached->key = 0;
    cached->length = 0;
}
