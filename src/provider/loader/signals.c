/* Stands in front of the C library's calls that could take our fault handler away, or block it. */
#include <errno.h>

#include "host/faults.h"
#include "loader/next.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* Defines the C library's `name` under a name of ours, which its headers do not redeclare. */
#define DEFINE(type, name, parameters)                                                             \
    EXPORTED type signal_##name parameters __asm__(#name);                                         \
    type signal_##name parameters

#define SETS_HANDLER(name)                                                                         \
    DEFINE(sighandler_t, name, (int signal, sighandler_t handler))                                 \
    {                                                                                              \
        struct sigaction old = {.sa_handler = NEXT(signal_##name, #name, NULL)(signal, handler)};  \
                                                                                                   \
        if (old.sa_handler != SIG_ERR)                                                             \
            faults_follow(signal, &old);                                                           \
        return old.sa_handler;                                                                     \
    }

#define SETS_MASK(name)                                                                            \
    DEFINE(int, name, (int how, const sigset_t *set, sigset_t *old))                               \
    {                                                                                              \
        int result = NEXT(signal_##name, #name, NULL)(how, set, old);                              \
                                                                                                   \
        faults_allowed &= !set || how == SIG_UNBLOCK;                                              \
        return result;                                                                             \
    }

// NOLINTEND(bugprone-macro-parentheses)

DEFINE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
    int result = NEXT(signal_sigaction, "sigaction", NULL)(signal, action, old);

    if (result == 0)
        faults_follow(signal, old);
    return result;
}

SETS_HANDLER(signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_MASK(sigprocmask)
SETS_MASK(pthread_sigmask)

/* Programs make these calls from signal handlers, where looking a symbol up is not safe. */
__attribute__((constructor)) static void look_up_early(void)
{
    int saved = errno;

    signal_sigaction(0, NULL, NULL);
    signal_signal(0, SIG_DFL);
    signal_sysv_signal(0, SIG_DFL);
    signal___sysv_signal(0, SIG_DFL);
    signal_sigprocmask(SIG_BLOCK, NULL, NULL);
    signal_pthread_sigmask(SIG_BLOCK, NULL, NULL);
    errno = saved;
}
