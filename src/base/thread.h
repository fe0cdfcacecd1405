/* Starts a thread of ours inside someone else's program. */
#pragma once

#include <link.h>
#include <pthread.h>
#include <signal.h>

#include "base/macros.h"

enum {
    THREAD_STACK_BYTES = 256 << 10
};

/* The C library takes the program's thread-local variables out of each stack. */
static inline int thread_add_locals(struct dl_phdr_info *object, size_t size UNUSED, void *bytes)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)bytes += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    }
    return 0;
}

/* It blocks every signal, as those are for the program's own threads. Returns 0 or -errno. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument)
{
    size_t stack_bytes = THREAD_STACK_BYTES;
    pthread_attr_t attributes;
    sigset_t all, previous;

    dl_iterate_phdr(thread_add_locals, &stack_bytes);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, &attributes, run, argument);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (!error)
        pthread_setname_np(*thread, name);
    return -error;
}
