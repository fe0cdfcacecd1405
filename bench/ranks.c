/*
 * An MPI job that prints its steps a second. A step is an all-to-all of 4 KiB and a reduction.
 *
 *   ranks SECONDS
 */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    RANKS_MAX = 64,
    BLOCK_BYTES = 4096
};

/* Returns whether every rank wants another. */
static int step(int wants_another)
{
    static char out[RANKS_MAX][BLOCK_BYTES], in[RANKS_MAX][BLOCK_BYTES];
    int all_do;

    MPI_Alltoall(out, BLOCK_BYTES, MPI_CHAR, in, BLOCK_BYTES, MPI_CHAR, MPI_COMM_WORLD);
    MPI_Allreduce(&wants_another, &all_do, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return all_do;
}

int main(int argc, char **argv)
{
    int rank, size, steps = 1;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size > RANKS_MAX)
        errx(2, "usage: ranks SECONDS, with at most %d ranks", RANKS_MAX);
    double seconds = strtod(argv[1], NULL);

    step(1); /* makes the connections */
    double start = MPI_Wtime();

    while (step(MPI_Wtime() - start < seconds))
        steps++;
    if (rank == 0)
        printf("%.2f\n", steps / (MPI_Wtime() - start));
    return MPI_Finalize();
}
