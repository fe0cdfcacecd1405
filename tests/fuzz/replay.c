/* Runs a fuzz target without libFuzzer: on the inputs kept for it, and on seeded changes to them.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/input.h"
#include "support/test.h"

enum {
    INPUT_MAX = 65536,
    RANDOM_INPUT_MAX = 1024,
    CHANGED_INPUTS = 200,
    CHANGES_MAX = 8,
};

static uint8_t buffer[INPUT_MAX];

static size_t read_input(const char *path)
{
    FILE *file = fopen(path, "re");

    ck_assert_msg(file, "cannot read %s", path);
    size_t size = fread(buffer, 1, sizeof(buffer), file);

    fclose(file);
    return size;
}

/* In memory of its exact size, so that ASan sees a read past the end. */
static void run(size_t size)
{
    uint8_t *exact = malloc(size ? size : 1);

    ck_assert_ptr_nonnull(exact);
    memcpy(exact, buffer, size);
    ck_assert_int_le(LLVMFuzzerTestOneInput(exact, size), 0);
    free(exact);
}

/* Each kept input as it is; then, by turns, a kept one with bytes changed and a random one. */
TEST(kept_changed_and_random_inputs_do_no_harm)
{
    struct rng rng = {test_seed()};
    glob_t kept = {0};

    glob(FUZZ_INPUTS "/*", 0, NULL, &kept);
    for (size_t i = 0; i < kept.gl_pathc; i++)
        run(read_input(kept.gl_pathv[i]));
    for (int i = 0; i < CHANGED_INPUTS; i++) {
        size_t size = rng_size(&rng, RANDOM_INPUT_MAX);

        rng_fill(&rng, buffer, size);
        if (kept.gl_pathc && i % 2)
            size = read_input(kept.gl_pathv[rng_below(&rng, kept.gl_pathc)]);
        for (uint64_t left = rng_between(&rng, 1, CHANGES_MAX); size && left; left--)
            buffer[rng_below(&rng, size)] = (uint8_t)rng_size(&rng, UINT8_MAX);
        run(size);
    }
    globfree(&kept);
}
