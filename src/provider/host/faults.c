/* Keeps our handler in front of the program's, and calls that one as the kernel would have. */
#include "host/faults.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "base/guard.h"

/* The C library's own, in front of which neither we nor a sanitizer stand. */
int libc_sigaction(int signal, const struct sigaction *action,
                   struct sigaction *old) __asm__("__sigaction");

static const int signals[] = {SIGSEGV, SIGBUS};

/* What the program has asked for. A change is written beside the last, since handlers take no lock.
 */
static struct wish {
    struct sigaction actions[4];
    atomic_uint written, current;
} wishes[ARRAY_SIZE(signals)];

static atomic_bool claimed;

_Thread_local bool faults_allowed __attribute__((tls_model("initial-exec")));

static struct sigaction wish_for(int signal)
{
    const struct wish *wish = &wishes[signal == SIGBUS];

    return wish->actions[wish->current];
}

static void set_wish(int signal, const struct sigaction *action)
{
    struct wish *wish = &wishes[signal == SIGBUS];
    unsigned place = ++wish->written % ARRAY_SIZE(wish->actions);

    wish->actions[place] = *action;
    wish->current = place;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    static const struct sigaction fatal = {.sa_handler = SIG_DFL};
    bool is_fault = info->si_code > 0; /* and not sent by a process */

    if (is_fault)
        guard_escape(context);
    struct sigaction action = wish_for(signal);

    if (action.sa_handler == SIG_IGN && !is_fault)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* The access is made again, and meets this. */
        libc_sigaction(signal, &fatal, NULL);
        if (!is_fault)
            raise(signal);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        set_wish(signal, &fatal);
    faults_allowed = false; /* the handler may leave by a jump, with the signal blocked */
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

/* With the program's mask and flags, so that its handler runs as it asked. */
static void stand_in_front(int signal)
{
    struct sigaction action;

    if (libc_sigaction(signal, NULL, &action) < 0 || action.sa_sigaction == handle)
        return;
    set_wish(signal, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        action.sa_flags = SA_ONSTACK | SA_RESTART;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    action.sa_sigaction = handle;
    libc_sigaction(signal, &action, NULL);
}

void faults_claim(void)
{
    claimed = true;
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        stand_in_front(signals[i]);
}

void faults_follow(int signal, struct sigaction *old)
{
    if (!claimed || (signal != SIGSEGV && signal != SIGBUS))
        return;
    if (old && old->sa_sigaction == handle)
        *old = wish_for(signal);
    stand_in_front(signal);
}

void faults_unblock(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaddset(&set, signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    faults_allowed = true;
}

/* A sanitizer's runtime is loaded before us, so the next copy is the C library's own. */
__attribute__((constructor)) static void find_plain_memcpy(void)
{
    void *next = dlsym(RTLD_NEXT, "memcpy");

    if (next)
        guard_memcpy = (__typeof__(guard_memcpy))next;
}
