/* Keeps our handler in front of the program's, and calls that one as the kernel would have. */
#include "host/faults.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdatomic.h>

#include "base/guard.h"
#include "memory/watch.h"

/* The C library's own, in front of which neither we nor a sanitizer stand. */
int libc_sigaction(int signal, const struct sigaction *action,
                   struct sigaction *old) __asm__("__sigaction");

enum {
    ENTRIES = 8
};

static const int signals[] = {SIGSEGV, SIGBUS};

/*
 * What the program has asked for, behind each of our entry points. Where we were loaded late it can
 * see one, and pass its own faults on to it, so an entry point has to keep its meaning.
 */
static struct wishes {
    struct {
        sighandler_t handler;
        int flags;
    } behind[ENTRIES]; /* the first is always the default */
    atomic_uint written, latest;
} wishes[ARRAY_SIZE(signals)];

static atomic_bool claimed;

_Thread_local bool faults_allowed __attribute__((tls_model("initial-exec")));

static void read_wish(int signal, unsigned entry, struct sigaction *action)
{
    action->sa_handler = wishes[signal == SIGBUS].behind[entry].handler;
    action->sa_flags = wishes[signal == SIGBUS].behind[entry].flags;
}

static void handle(unsigned entry, int signal, siginfo_t *info, void *context)
{
    struct sigaction action, fatal = {.sa_handler = SIG_DFL};
    bool is_fault = info->si_code > 0; /* and not sent by a process */

    if (is_fault)
        guard_escape(context);
    read_wish(signal, entry, &action);
    if (action.sa_handler == SIG_IGN && !is_fault)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* The access is made again, and meets this. */
        libc_sigaction(signal, &fatal, NULL);
        if (!is_fault)
            raise(signal);
        return;
    }
    if (action.sa_flags & SA_RESETHAND) {
        faults_wrap(signal, &fatal);
        libc_sigaction(signal, &fatal, NULL);
    }
    faults_allowed = false; /* the handler may leave by a jump, with the signal blocked */
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

#define EACH_ENTRY(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_ENTRY(n)                                                                            \
    static void enter_##n(int signal, siginfo_t *info, void *context)                              \
    {                                                                                              \
        handle(n, signal, info, context);                                                          \
    }
#define NAME_ENTRY(n) enter_##n,

EACH_ENTRY(DEFINE_ENTRY)

static void (*const entries[ENTRIES])(int, siginfo_t *, void *) = {EACH_ENTRY(NAME_ENTRY)};

static unsigned entry_for(struct wishes *wish, const struct sigaction *action)
{
    unsigned entry;

    for (entry = 0; entry < ENTRIES; entry++) {
        if (wish->behind[entry].handler == action->sa_handler &&
            wish->behind[entry].flags == action->sa_flags)
            return entry;
    }
    while ((entry = 1 + wish->written++ % (ENTRIES - 1)) == wish->latest)
        continue;
    wish->behind[entry].handler = action->sa_handler;
    wish->behind[entry].flags = action->sa_flags;
    return entry;
}

bool faults_are_ours(int signal)
{
    return claimed && (signal == SIGSEGV || signal == SIGBUS);
}

bool faults_unwrap(int signal, struct sigaction *action)
{
    for (unsigned entry = 0; entry < ENTRIES; entry++) {
        if (action->sa_sigaction == entries[entry]) {
            read_wish(signal, entry, action);
            return true;
        }
    }
    return false;
}

/* With the program's mask and flags, so that its handler runs as it asked. */
void faults_wrap(int signal, struct sigaction *action)
{
    faults_unwrap(signal, action);
    unsigned entry = entry_for(&wishes[signal == SIGBUS], action);

    wishes[signal == SIGBUS].latest = entry;
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        action->sa_flags = SA_ONSTACK | SA_RESTART;
    action->sa_flags = (action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    action->sa_sigaction = entries[entry];
}

void faults_claim(void)
{
    claimed = true;
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        struct sigaction action;

        if (libc_sigaction(signals[i], NULL, &action) < 0 || faults_unwrap(signals[i], &action))
            continue;
        faults_wrap(signals[i], &action);
        libc_sigaction(signals[i], &action, NULL);
    }
}

void faults_prepare_thread(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaddset(&set, signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    memory_admit_thread(&faults_allowed);
    faults_allowed = true;
}

/* The C library's own, whether a sanitizer's runtime was loaded before us or after. */
__attribute__((constructor)) static void find_plain_memcpy(void)
{
    guard_memcpy = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "memcpy");
}
