/* The operators' methods, as docs/socket.md lists them. */
#pragma once

struct client;

/* Adds the methods. Returns 0 or a negative errno. */
int admin_start(void);

/* Notes a process that has begun to use a device, for the `rnicctl run` that it descends from. */
void admin_note_holder(struct client *client);

/* Call it when every client has gone. */
void admin_stop(void);
