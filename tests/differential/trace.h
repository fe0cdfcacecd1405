/* The random programs, and the files that hold what a device did with them. */
#ifndef TESTS_DIFFERENTIAL_TRACE_H
#define TESTS_DIFFERENTIAL_TRACE_H

#include <stdio.h>

#include "step.h"

#define PROGRAMS 4

/* Each kind of connection has one program for each seed. */
struct program {
    const char *name;
    enum ibv_qp_type type;
    bool shared_receives;
    struct rng random;
};

struct program program_start(int index);

/* Opens one program's observations, under the prefix in that environment variable. */
FILE *trace_open(const char *variable, int index, const char *mode);

/* A number from the environment. */
long setting(const char *variable, long otherwise);

#endif
