/* Keeps the running daemon in line with its configuration file. */
#pragma once

#include <jansson.h>

#include "config/config.h"

struct config_source {
    const char *path;
    bool optional;      /* a missing file means the defaults */
    bool without_links; /* ignore the file's links */
    int log_level;      /* in place of the file's, unless negative */
};

/* Reads the source as config_load() does. */
struct config *config_read(const struct config_source *source, FILE *mistakes);

/*
 * Applies the first configuration, which it takes over, and calls `done` once every link has been
 * tried. A link that cannot start is logged and left among config_problems().
 */
int config_start(const struct config_source *source, struct config *config, struct net *net,
                 device_done_fn *done, void *arg);

/*
 * Reads the file again, and changes only the links whose settings differ or that are missing. A
 * mistake changes nothing, and if a changed link cannot start its old self is put back. `done` is
 * called once, perhaps before this returns.
 */
void config_reload(device_done_fn *done, void *arg);

/* Returns an array with a sentence for each configured link that could not start. */
json_t *config_problems(void);

/* Forgets the configuration. No task may be left. */
void config_stop(void);
