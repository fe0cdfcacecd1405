/* The fixture's two ends as a well-behaved client, beside a child process that is not. */
#ifndef TESTS_CLIENTS_VICTIM_H
#define TESTS_CLIENTS_VICTIM_H

#include <sys/types.h>

#include "fixture/expect.h"

/* Runs `body` in a child with connected ends of its own. */
pid_t start_client(void (*body)(void));

/* Waits for the child, which must have succeeded. */
void finish_client(pid_t child);

/* Kills the child, and waits for it. */
void kill_client(pid_t child);

/* Called by a child: stops as under a debugger, which ends the parent's await_stop(). */
void stop_here(void);
void await_stop(pid_t child);

/* Our memory is untouched, our connection works, and a new one can be made. */
void assert_unharmed(void);

/* The pid in an environment variable that the bats file sets. */
pid_t pid_from(const char *variable);

#endif
