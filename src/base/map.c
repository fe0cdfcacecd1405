/* The hash table: linear probing, at most half full, with no tombstones. */
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 16
};

/* The slot that holds `key`, or the free one where it would go. */
static size_t find(const struct map *map, uint64_t key)
{
    size_t at = map_home(map, key);

    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return at;
}

static int grow(struct map *map)
{
    struct map larger = {
        .capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY,
        .count = map->count,
    };

    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            larger.slots[find(&larger, map->slots[i].key)] = map->slots[i];
    }
    free(map->slots);
    *map = larger;
    return 0;
}

int map_add(struct map *map, uint64_t key, void *value)
{
    if (map_get(map, key))
        return -EEXIST;
    if (map->count >= map->capacity / 2 && grow(map) < 0)
        return -ENOMEM;
    map->slots[find(map, key)] = (struct map_slot){key, value};
    map->count++;
    return 0;
}

void *map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t mask = map->capacity - 1;
    size_t hole = find(map, key);
    void *value = map->slots[hole].value;

    if (!value)
        return NULL;
    /* Pull back each later entry whose probe sequence passes through the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - map_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;

        if (value)
            return value;
    }
    return NULL;
}

void map_clear(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
