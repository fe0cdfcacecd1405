/* Keeps the runs, by id and by key. */
#include "run/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "run/injection.h"
#include "service/json.h"

enum {
    ID_DIGITS = 12, /* a key starts with its run's id */
    DEPTH_MAX = 16,
    INNER_MAX = 16384,
    UNREACHED_MAX = 8,
};

static struct map runs;

struct run *run_new(struct run *outer)
{
    struct run *run = calloc(1, sizeof(*run));
    uint64_t random[3];

    if (!run || getrandom(random, sizeof(random), 0) != sizeof(random) ||
        map_add(&runs, run->id = random[0] >> (64 - 4 * ID_DIGITS) | 1, run)) {
        free(run);
        return NULL;
    }
    snprintf(run->key, sizeof(run->key), "%0*" PRIx64 "%016" PRIx64 "%016" PRIx64, ID_DIGITS,
             run->id, random[1], random[2]);
    run->references = 1;
    if (outer) {
        run->outer = run_ref(outer->depth < DEPTH_MAX ? outer : outer->outer);
        run->depth = run->outer->depth + 1;
    }
    for (outer = run->outer; outer; outer = outer->outer)
        if (outer->inner.count < INNER_MAX)
            map_add(&outer->inner, run->id, outer);
    return run;
}

struct run *run_ref(struct run *run)
{
    run->references++;
    return run;
}

void run_unref(struct run *run)
{
    while (run && --run->references == 0) {
        struct run *outer = run->outer;

        injection_withdraw_soon(run->id);
        map_remove(&runs, run->id);
        map_clear(&run->inner);
        json_decref(run->unreached);
        free(run);
        run = outer;
    }
    if (!runs.count)
        map_clear(&runs);
}

struct run *run_find(uint64_t id)
{
    return map_get(&runs, id);
}

struct run *run_find_key(const char *key)
{
    char id[ID_DIGITS + 1];
    int difference = 0;

    if (strlen(key) != RUNTIME_KEY_DIGITS)
        return NULL;
    snprintf(id, sizeof(id), "%.*s", ID_DIGITS, key);
    struct run *run = run_find(strtoull(id, NULL, 16));

    /* In a time that does not tell how much of it was right. */
    for (size_t i = 0; run && i < RUNTIME_KEY_DIGITS; i++)
        difference |= key[i] ^ run->key[i];
    return difference ? NULL : run;
}

bool run_includes(const struct run *run, uint64_t id)
{
    return id == run->id || map_get(&run->inner, id);
}

void runs_note_user(uint64_t id)
{
    struct run *run;

    for (size_t cursor = 0; (run = map_next(&runs, &cursor));)
        *(run_includes(run, id) ? &run->used : &run->shared) = true;
}

void run_note_unreached(struct run *run, const char *program, const char *reason)
{
    json_t *name = json_text(program);

    for (; run && name; run = run->outer) {
        if (!run->unreached)
            run->unreached = json_object();
        /* The program that mattered is more often among the last. */
        json_object_del(run->unreached, json_string_value(name));
        if (json_object_size(run->unreached) == UNREACHED_MAX)
            json_object_del(run->unreached, json_object_iter_key(json_object_iter(run->unreached)));
        json_object_set_new(run->unreached, json_string_value(name), json_text(reason));
    }
    json_decref(name);
}
