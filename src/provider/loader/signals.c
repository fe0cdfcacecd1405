/* Stands in front of the C library's calls that could take our fault handler away, or block it. */
#include <errno.h>

#include "host/faults.h"
#include "loader/next.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

#define SETS_HANDLER(name, flags)                                                                  \
    DEFINE(sighandler_t, name, (int signal, sighandler_t handler))                                 \
    {                                                                                              \
        struct sigaction action = {.sa_handler = handler, .sa_flags = (flags)};                    \
                                                                                                   \
        if (!faults_are_ours(signal) || handler == SIG_ERR)                                        \
            return NEXT(own_##name, #name, NULL)(signal, handler);                                 \
        return own_sigaction(signal, &action, &action) ? SIG_ERR : action.sa_handler;              \
    }

#define SETS_MASK(name)                                                                            \
    DEFINE(int, name, (int how, const sigset_t *set, sigset_t *old))                               \
    {                                                                                              \
        int result = NEXT(own_##name, #name, NULL)(how, set, old);                                 \
                                                                                                   \
        faults_allowed &= !set || how == SIG_UNBLOCK;                                              \
        return result;                                                                             \
    }

// NOLINTEND(bugprone-macro-parentheses)

DEFINE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
    bool ours = faults_are_ours(signal);
    struct sigaction wrapped;

    if (ours && action) {
        wrapped = *action;
        faults_wrap(signal, &wrapped);
        action = &wrapped;
    }
    int result = NEXT(own_sigaction, "sigaction", NULL)(signal, action, old);

    if (ours && old && result == 0)
        faults_unwrap(signal, old);
    return result;
}

SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_MASK(sigprocmask)
SETS_MASK(pthread_sigmask)

/* Programs make these calls from signal handlers, where looking a symbol up is not safe. */
__attribute__((constructor)) static void look_up_early(void)
{
    int saved = errno;

    own_sigaction(0, NULL, NULL);
    own_signal(0, SIG_DFL);
    own_sysv_signal(0, SIG_DFL);
    own___sysv_signal(0, SIG_DFL);
    own_sigprocmask(SIG_BLOCK, NULL, NULL);
    own_pthread_sigmask(SIG_BLOCK, NULL, NULL);
    errno = saved;
}
