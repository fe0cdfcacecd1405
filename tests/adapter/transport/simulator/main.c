/* Runs a range of the simulator's schedules, and stops at the first that fails. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

static bool parse(const char *text, uint64_t *number)
{
    char *end;

    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
    uint64_t first, count, packets = 0;

    if (argc != 3 || !parse(argv[1], &first) || !parse(argv[2], &count)) {
        fprintf(stderr, "usage: %s FIRST_SEED COUNT\n", argv[0]);
        return 2;
    }
    for (uint64_t i = 0; i < count; i++)
        packets += schedule_run(first + i);
    printf("%" PRIu64 " schedules passed, with %" PRIu64 " packets\n", count, packets);
    return 0;
}
