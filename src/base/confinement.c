/* Compares and loosens hard limits, niceness and the idle scheduling policy. */
#include "base/confinement.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/macros.h"

#define IDLE_POLICY "scheduling policy SCHED_IDLE"

static const struct limit {
    int resource;
    const char *name;
    rlim_t enough;     /* a hard limit below this is a danger */
    rlim_t soft, hard; /* ordinary values */
} limits[] = {
    {RLIMIT_CPU, "limit on CPU time", RLIM_INFINITY, RLIM_INFINITY, RLIM_INFINITY},
    {RLIMIT_AS, "limit on address space", RLIM_INFINITY, RLIM_INFINITY, RLIM_INFINITY},
    {RLIMIT_DATA, "limit on data", RLIM_INFINITY, RLIM_INFINITY, RLIM_INFINITY},
    {RLIMIT_FSIZE, "limit on file size", RLIM_INFINITY, RLIM_INFINITY, RLIM_INFINITY},
    {RLIMIT_STACK, "limit on stack size", 1 << 20, 8 << 20, RLIM_INFINITY},
    {RLIMIT_NOFILE, "limit on open files", 1024, RLIM_INFINITY, 512 << 10},
    {RLIMIT_NPROC, "limit on processes", 1024, RLIM_INFINITY, RLIM_INFINITY},
};

static rlim_t hard_limit(pid_t pid, const struct limit *limit)
{
    struct rlimit value = {0};

    prlimit(pid, limit->resource, NULL, &value);
    return value.rlim_max;
}

static bool is_idle(int policy)
{
    return (policy & ~SCHED_RESET_ON_FORK) == SCHED_IDLE;
}

static bool is_idler_than(pid_t other)
{
    int theirs = sched_getscheduler(other);

    return is_idle(sched_getscheduler(0)) && theirs >= 0 && !is_idle(theirs);
}

static bool is_nicer_than(pid_t other)
{
    errno = 0;
    int theirs = getpriority(PRIO_PROCESS, other);

    return !errno && getpriority(PRIO_PROCESS, 0) > MAX(theirs, 0);
}

bool confinement_exceeds(pid_t other)
{
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (hard_limit(0, &limits[i]) < hard_limit(other, &limits[i]))
            return true;
    return is_nicer_than(other) || is_idler_than(other);
}

const char *confinement_danger_to(pid_t other)
{
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (hard_limit(0, &limits[i]) < MIN(hard_limit(other, &limits[i]), limits[i].enough))
            return limits[i].name;
    return is_idler_than(other) ? IDLE_POLICY : NULL;
}

bool confinement_is_dangerous(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (hard_limit(0, &limits[i]) < limits[i].enough)
            return true;
    return is_idle(sched_getscheduler(0));
}

/* Raising the hard limit takes privilege. */
static void loosen_limit(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit now;

    if (getrlimit(resource, &now))
        return;
    hard = MAX(hard, now.rlim_max);
    if (setrlimit(resource, &(struct rlimit){MIN(soft, hard), hard}))
        setrlimit(resource, &(struct rlimit){MIN(soft, now.rlim_max), now.rlim_max});
}

void confinement_loosen(void)
{
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
        loosen_limit(resource, resource == RLIMIT_CORE ? 0 : RLIM_INFINITY, 0);
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        loosen_limit(limits[i].resource, limits[i].soft, limits[i].hard);
    /* After RLIMIT_NICE, which may allow these. */
    setpriority(PRIO_PROCESS, 0, 0);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}
