/*
 * Turns a fault in an engine's copy into a failed request. We handle SIGSEGV and SIGBUS first, and
 * pass on every one that is not ours to whatever the program has asked for.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/macros.h"

/* Whether this thread is known not to block the two signals. A blocked fault kills the process. */
extern _Thread_local bool faults_allowed __attribute__((tls_model("initial-exec")));

void faults_unblock(void);

static inline void faults_allow(void)
{
    if (unlikely(!faults_allowed))
        faults_unblock();
}

/* Puts our handler in front of whichever are installed now. */
void faults_claim(void);

/*
 * Call it after the program has set or read a signal's action. It puts our handler in front again,
 * and changes `old`, which may be NULL, to what the program had asked for before.
 */
void faults_follow(int signal, struct sigaction *old);
