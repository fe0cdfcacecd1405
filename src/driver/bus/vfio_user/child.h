/* The rnic-adapter process behind a soft link: starting it, logging for it, and reaping it. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "base/lines.h"

/* All zeros is no process. */
struct child {
    pid_t pid; /* 0 once reaped */
    sd_event_source *exit_source, *log_source, *timer;
    struct line_reader log;
    char last_words[256];
    char fate[320]; /* such as "exited with status 1: ...", once `stopped` runs */
    bool stopping, killed;
    void (*stopped)(struct child *child);
};

/* Starts the adapter with these options. Returns our end of its socket, or a negative errno. */
int child_start(struct child *child, sd_event *loop, const char *const *options,
                void (*stopped)(struct child *));

/*
 * For a child whose socket has been closed: lets it end for `grace_us`, then kills it. `stopped`
 * runs once, from the loop, when it has been reaped or has outlasted the kill by a second.
 */
void child_stop(struct child *child, uint64_t grace_us);

/* Frees everything. A child that is still there is killed, and reaped whenever it ends. */
void child_clear(struct child *child);
