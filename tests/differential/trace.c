/* The random programs, and the files that hold what a device did with them. */
#include "trace.h"

#include <limits.h>
#include <stdlib.h>

struct program program_start(int index)
{
    const struct rng random = {test_seed() << 8 | index};
    const struct program programs[PROGRAMS] = {
        {"RC", IBV_QPT_RC, false, random},
        {"RC with an SRQ", IBV_QPT_RC, true, random},
        {"UC", IBV_QPT_UC, false, random},
        {"UD", IBV_QPT_UD, false, random},
    };

    return programs[index];
}

FILE *trace_open(const char *variable, int index, const char *mode)
{
    const char *prefix = getenv(variable);
    char name[PATH_MAX];

    ck_assert_msg(prefix, "%s is not set", variable);
    snprintf(name, sizeof(name), "%s.%d", prefix, index);

    FILE *file = fopen(name, mode);

    ck_assert_msg(file, "%s: %s", name, strerror(errno));
    return file;
}

long setting(const char *variable, long otherwise)
{
    const char *text = getenv(variable);

    return text ? strtol(text, NULL, 10) : otherwise;
}
