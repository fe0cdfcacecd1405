/* Puts what passes through fork() and exec() back to Linux's defaults, as far as that is allowed.
 */
#include "run/inheritance.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/confinement.h"
#include "base/macros.h"

enum {
    TIMER_SLACK_NS = 50000,
    IOPRIO_OF_PROCESS = 1,
    IOPRIO_BY_NICENESS = 0,
    CPUS_MAX = 8192,
};

static void reset_signals(void)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void reset_scheduling(void)
{
    cpu_set_t all[CPUS_MAX / CPU_SETSIZE];

    memset(all, 0xff, sizeof(all)); /* the kernel keeps those of our cpuset */
    sched_setaffinity(0, sizeof(all), all);
    syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO_BY_NICENESS);
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS, 0, 0, 0);
}

static void reset_memory(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (score >= 0) {
        UNUSED ssize_t written = write(score, "0", 1);

        close(score);
    }
    syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);
    prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
    personality(PER_LINUX);
}

/* The daemon may need the first to load at all. Only an instrumented build reads the others. */
static bool is_kept(const char *variable)
{
    static const char *const kept[] = {"LD_LIBRARY_PATH=*", "[ALT]SAN_OPTIONS=*",
                                       "UBSAN_OPTIONS=*"};

    for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
        if (!fnmatch(kept[i], variable, 0))
            return true;
    return false;
}

static void reset_environment(void)
{
    char **end = environ;

    for (char **variable = environ; *variable; variable++)
        if (is_kept(*variable))
            *end++ = *variable;
    *end = NULL;
}

void inheritance_drop(void)
{
    setpgid(0, 0);
    umask(022);
    reset_signals();
    confinement_loosen(); /* before the timer slack, which a real-time policy holds at 0 */
    reset_scheduling();
    reset_memory();
    reset_environment();
}
