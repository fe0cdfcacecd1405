/*
 * A run: the processes of one `rnicctl run`, or of a job. They know each other by a key, which they
 * find in their environment and show on each connection.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/map.h"
#include "base/runtime.h"

struct run {
    uint64_t id; /* public, and unlike those of the other daemons that share the journal */
    char key[RUNTIME_KEY_DIGITS + 1];
    unsigned int references, depth;
    struct run *outer; /* the run that it was started in, or NULL */
    struct map inner;  /* the ids of those that were started in it, at any depth */
    bool used;         /* one of its processes has opened a device */
    bool shared;       /* a process of no such run has had one open meanwhile */
    json_t *unreached; /* program -> why the library cannot be loaded into it */
};

/* Returns a run with one reference, or NULL. `outer` may be NULL. */
struct run *run_new(struct run *outer);

struct run *run_ref(struct run *run);

/* With the last reference its key stops working, and its faults end. */
void run_unref(struct run *run);

/* Each returns NULL if there is no such run. */
struct run *run_find(uint64_t id);
struct run *run_find_key(const char *key);

/* Returns whether the run with this id is `run`, or was started in it. */
bool run_includes(const struct run *run, uint64_t id);

/* Notes that a process of the run with this id, or with 0 of none, has begun to use a device. */
void runs_note_user(uint64_t id);

/* Notes, in the run and those around it, a program that cannot see the devices. */
void run_note_unreached(struct run *run, const char *program, const char *reason);
