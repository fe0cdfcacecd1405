/* The daemon's life: starting its parts, serving, and stopping them again. */
#pragma once

#include "config/apply.h"

struct daemon_options {
    bool is_job;     /* it is private, and has its runtime folder to itself */
    bool is_private; /* one user's, which ends when nobody needs it */
    struct config_source source;
};

/* Runs until a signal or idleness ends it, and takes over `config`. Returns 0 or -errno. */
int daemon_run(const struct daemon_options *options, struct config *config);
