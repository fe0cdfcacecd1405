/*
 * Starts MPI, and so its hooks on memory, before the tests of tests/memory run in the same process.
 * Its messages have a new buffer each time, so a cache that missed an unmapping would fail them.
 */
#include <mpi.h>
#include <stdlib.h>

#include "fixture/expect.h"

#define BLOCK ((size_t)64 << 20) /* always a mapping of its own */
#define MESSAGE (1 << 20)

static void finish(void)
{
    MPI_Finalize();
}

static void exchange_fresh_buffers(void)
{
    int rank;

    MPI_Init(NULL, NULL);
    assert_done(atexit(finish));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 1; round <= 8; round++) {
        char *out = malloc(BLOCK), *in = malloc(BLOCK);

        memset(out, round, MESSAGE);
        MPI_Sendrecv(out, MESSAGE, MPI_BYTE, !rank, 0, in, MESSAGE, MPI_BYTE, !rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ck_assert(!memcmp(in, out, MESSAGE));
        free(out);
        free(in);
    }
}

TEST(mpi_hooks_first)
{
    exchange_fresh_buffers();
}

TEST(mpi_hooks_second)
{
    connect_rc();
    exchange_fresh_buffers();
    destroy_all();
}
