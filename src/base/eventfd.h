/* Signals an eventfd that a client also holds, and so could use to block a writer. */
#pragma once

/* Call it once, in the process that will signal. Logs a warning if the kernel cannot help. */
void eventfd_signal_start(void);

/*
 * Adds 1. Once started it never blocks, even on a blocking eventfd whose counter is full; until
 * then it is a plain write. Returns 0, or a negative errno if `fd` takes no signal.
 */
int eventfd_signal(int fd);
