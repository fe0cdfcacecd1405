/* The child signals itself before and after each call, and the parent steps it in between. */
#include "step_count.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KINDS_MAX = 16,
    BASELINE = KINDS_MAX,
    SAMPLES_MAX = 256,
};

static struct samples {
    long values[SAMPLES_MAX];
    size_t count;
} samples[KINDS_MAX + 1];

/* It is at the same address in both processes. */
static volatile long current_kind;

__attribute__((noinline)) int step_count(size_t kind, counted_call *call)
{
    counted_call *volatile opaque = call;

    current_kind = (long)kind;
    raise(SIGUSR1);
    int result = opaque();

    raise(SIGUSR2);
    return result;
}

static int resume(pid_t child, enum __ptrace_request how, long signal)
{
    int status;

    if (ptrace(how, child, NULL, signal) < 0 || waitpid(child, &status, 0) != child)
        err(1, "cannot trace the child");
    return status;
}

static void count_call(pid_t child)
{
    struct samples *kind = &samples[ptrace(PTRACE_PEEKDATA, child, &current_kind, NULL)];
    long steps = 0;
    int status;

    while (WIFSTOPPED(status = resume(child, PTRACE_SINGLESTEP, 0)) && WSTOPSIG(status) == SIGTRAP)
        steps++;
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGUSR2)
        errx(1, "a counted call did not return: status %#x", status);
    if (kind->count < SAMPLES_MAX)
        kind->values[kind->count++] = steps;
}

static int compare(const void *one, const void *other)
{
    return (int)(*(const long *)one - *(const long *)other);
}

static long median(struct samples *kind)
{
    qsort(kind->values, kind->count, sizeof(kind->values[0]), compare);
    return kind->values[kind->count / 2];
}

static int follow(pid_t child)
{
    int status;

    if (waitpid(child, &status, 0) != child)
        err(1, "waitpid");
    while (WIFSTOPPED(status)) {
        int signal = WSTOPSIG(status);

        if (signal == SIGUSR1)
            count_call(child);
        status = resume(child, PTRACE_CONT, signal == SIGUSR1 ? 0 : signal);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int only_return(void)
{
    return 0;
}

void step_count_start(const char *const *names, size_t kinds)
{
    pid_t child = kinds <= KINDS_MAX ? fork() : -1;

    if (child < 0 || (child == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0))
        err(1, "cannot start a traced child");
    if (child == 0) {
        /* The first calls bind raise(). */
        for (int i = 0; i < 5; i++)
            step_count(BASELINE, only_return);
        return;
    }
    int status = follow(child);

    for (size_t kind = 0; kind < kinds && status == 0; kind++)
        printf("%s %ld\n", names[kind], median(&samples[kind]) - median(&samples[BASELINE]));
    exit(status);
}
