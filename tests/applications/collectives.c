/* An MPI job that checks every element of a few collectives and of a ring of large messages. */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* 256 KiB for each pair of ranks, which is past every library's eager limit. */
#define LARGE 65536

static int rank, ranks;
static int *out, *in;

static int element(int from, int to, int index)
{
    return (from * 31 + to) * 100003 + index;
}

static void fill(int *part, int count, int to)
{
    for (int i = 0; i < count; i++)
        part[i] = element(rank, to, i);
}

static void check(const char *what, const int *part, int count, int from, int to)
{
    for (int i = 0; i < count; i++)
        if (part[i] != element(from, to, i))
            errx(1, "rank %d: element %d of the %s from %d is wrong", rank, i, what, from);
}

static void broadcast(int count)
{
    fill(in, count, 0);
    MPI_Bcast(in, count, MPI_INT, ranks - 1, MPI_COMM_WORLD);
    check("broadcast", in, count, ranks - 1, 0);
}

static void reduce(int count)
{
    fill(out, count, 0);
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int from = 1; from < ranks; from++)
        for (int i = 0; i < count; i++)
            in[i] -= element(from, 0, i);
    check("sum", in, count, 0, 0);
}

static void exchange(int count)
{
    for (int to = 0; to < ranks; to++)
        fill(out + (size_t)to * count, count, to);
    MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
    for (int from = 0; from < ranks; from++)
        check("exchange", in + (size_t)from * count, count, from, rank);
}

static void pass_on(int count)
{
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

    fill(out, count, next);
    MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    check("message", in, count, previous, rank);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    out = calloc((size_t)ranks * LARGE, sizeof(*out));
    in = calloc((size_t)ranks * LARGE, sizeof(*in));
    if (!out || !in)
        err(1, "calloc");
    for (int count = 1; count <= LARGE; count *= 256) {
        broadcast(count);
        reduce(count);
        exchange(count);
        pass_on(count);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks agree\n", ranks);
    free(out);
    free(in);
    return MPI_Finalize();
}
