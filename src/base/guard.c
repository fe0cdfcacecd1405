/* Keeps, for each thread, where a fault inside a guarded access is to return to. */
#include "base/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A signal handler reads it, so finding it must not allocate. */
static _Thread_local sigjmp_buf *volatile escape __attribute__((tls_model("initial-exec")));

void *(*guard_memcpy)(void *to, const void *from, size_t length) = memcpy;

bool guard_call(void (*access)(void *argument), void *argument)
{
    sigjmp_buf here;

    /* Saving the signal mask would take a system call. The handler has it for nothing. */
    if (sigsetjmp(here, 0))
        return false;
    escape = &here;
    access(argument);
    escape = NULL;
    return true;
}

void guard_escape(void *context)
{
    sigjmp_buf *target = escape;

    if (!target)
        return;
    escape = NULL;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL, _NSIG / 8);
#ifdef __x86_64__
    /* A handler starts with the default rounding and traps, which only its return would undo. */
    fpregset_t saved = ((ucontext_t *)context)->uc_mcontext.fpregs;

    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(saved->mxcsr), "m"(saved->cwd));
#endif
    siglongjmp(*target, 1);
}
