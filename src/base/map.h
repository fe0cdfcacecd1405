/* A hash table from 64-bit keys to pointers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    void *value; /* NULL: the slot is free */
};

/* All zeros is an empty map. */
struct map {
    struct map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
    /* Fibonacci hashing: the product's high bits depend on every bit of the key. */
    return (key * 0x9e3779b97f4a7c15ULL) >> (64 - __builtin_ctzll(map->capacity));
}

/* The value under `key`, or NULL. */
static inline void *map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t at = map_home(map, key);

    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return map->slots[at].value;
}

/* Adds a value, which is not NULL. Returns 0, -EEXIST or -ENOMEM. */
int map_add(struct map *map, uint64_t key, void *value);

/* Removes a key and returns its value, or NULL. Never allocates. */
void *map_remove(struct map *map, uint64_t key);

/*
 * Each value in turn, in no order, then NULL. `*cursor` starts at 0. The map must not change
 * during the walk.
 */
void *map_next(const struct map *map, size_t *cursor);

/* Frees the table but not the values, and leaves the map empty. */
void map_clear(struct map *map);
