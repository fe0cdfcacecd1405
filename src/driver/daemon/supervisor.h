/* What the daemon says to systemd, when that is what started it. */
#pragma once

/* Sends the log to the journal, with fields, if standard error goes there anyway. */
void supervisor_use_journal(void);

/* Returns the listening socket that was passed at start, -ENOENT without one, or another -errno. */
int supervisor_socket(void);

/* Reports a state such as "READY=1", or none for "", with a line about the devices. */
void supervisor_notify(const char *state);
