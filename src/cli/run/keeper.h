/*
 * The process between a run and its program. Orphans fall to it, so it knows when the last of the
 * program's descendants has gone, and until then it holds the daemon in the run's place.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* From the run, over a socket of packets. The socket's end kills the program. */
struct keeper_signal {
    int number;
    pid_t sender;
};

/* To the run, when the program has ended. */
struct program_ending {
    int wait_status;
    bool left_processes; /* and so the keeper stays */
};

/* From now on, a run whose program is ended by a SIGTERM or SIGKILL to the run leaves nothing
 * behind. */
void keeper_end_all_together(void);

/* Starts the program with the signal mask `mask`. SIGCHLD must be blocked. */
_Noreturn void keeper_run(char **words, const sigset_t *mask, int run);
