/* The operators' methods, as docs/socket.md lists them. */
#pragma once

#include <stdbool.h>

struct client;

/* Adds the methods. Returns 0 or a negative errno. */
int admin_start(void);

/* Notes a process that has begun to use a device, for the `rnicctl run` that it descends from. */
void admin_note_holder(struct client *client);

/* From now on no run can hold the daemon. One that tries waits for its successor. */
void admin_refuse_runs(void);

/* Also true once the daemon has given way to a run that can start a better one: it must stop. */
bool admin_refuses_runs(void);

/* Call it when every client has gone. */
void admin_stop(void);
