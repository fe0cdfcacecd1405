/*
 * Turns a fault in an engine's copy into a failed request. We handle SIGSEGV and SIGBUS first, and
 * pass on every one that is not ours to whatever the program has asked for.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/macros.h"

/*
 * Whether this thread may copy: it is known not to block the two signals, since a blocked fault
 * kills the process, and an unmapping knows to wait for it.
 */
extern _Thread_local bool faults_allowed __attribute__((tls_model("initial-exec")));

void faults_prepare_thread(void);

static inline void faults_allow(void)
{
    if (unlikely(!faults_allowed))
        faults_prepare_thread();
}

/* Puts our handler in front of whichever are installed now. */
void faults_claim(void);

/* Whether we stand in front of this signal's handler. The next two are for such signals only. */
bool faults_are_ours(int signal);

/* Turns what the program asks for into what to install. */
void faults_wrap(int signal, struct sigaction *action);

/* Turns what is installed into what the program asked for. False if it was not ours. */
bool faults_unwrap(int signal, struct sigaction *action);
