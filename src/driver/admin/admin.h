/* The operators' methods, as docs/socket.md lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct client;

/* Adds the methods. Returns 0 or a negative errno. */
int admin_start(void);

/* Notes a process that has begun to use a device, for the runs that it is in or beside. */
void admin_note_holder(struct client *client);

/* From now on no run can hold the daemon. One that tries waits for its successor. */
void admin_refuse_runs(void);

/* Also true once a client has asked the daemon to stop, or can start a better one. */
bool admin_refuses_runs(void);

/* Returns how long a private daemon stays when nothing holds it. */
uint32_t admin_idle_seconds(void);

/* Call it when every client has gone. */
void admin_stop(void);
