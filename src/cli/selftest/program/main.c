/* rnic-selftest: tries a device through verbs for `rnicctl selftest`, a line of JSON a step. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "ethernet.h"

static const struct step {
    const char *name;
    bool (*run)(struct loop *loop);
} steps[] = {
    {"open", open_device},
    {"register", register_memory},
    {"create", create_queues},
    {"connect", connect_queue_pairs},
    {"send", try_send},
    {"write", try_write},
    {"read", try_read},
    {"immediate", try_immediate},
    {"rings", try_many},
    {"interrupt", try_interrupt},
    {"protection", try_wrong_key},
};

static bool take_step(struct loop *loop, const struct step *step)
{
    bool passed = step->run(loop);
    json_t *line = json_pack("{ss sb sb ss}", "step", step->name, "passed", passed, "skipped",
                             loop->skipped, "detail", loop->detail);

    json_dumpf(line, stdout, JSON_COMPACT);
    json_decref(line);
    putchar('\n');
    fflush(stdout);
    return passed;
}

int main(int argc, char **argv)
{
    static struct loop loop;
    bool passed = true;

    /* With no GID there is no RDMA to try. */
    if (argc != 2 && argc != 3) {
        fputs("rnic-selftest is part of 'rnicctl selftest'; run that\n", stderr);
        return 2;
    }
    loop.device = argv[1];
    loop.gid_index = argc == 3 ? (uint8_t)strtoul(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(steps) && passed; i++)
        passed = take_step(&loop, &steps[i]);
    if (loop.context)
        passed &= take_step(&loop, &(struct step){"release", release_all});
    if (argc == 2 || has_ethernet(&loop))
        passed &= take_step(&loop, &(struct step){"ethernet", try_ethernet});
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
