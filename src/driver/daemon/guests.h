/*
 * A second socket for a private daemon of root's. A program that changes user can no longer enter
 * root's runtime folder, so it comes here, and is admitted by its run's key.
 */
#pragma once

/*
 * Opens it, in a new folder of /tmp, if the daemon's programs can change user at all. Returns the
 * socket's path, or NULL. `socket` is the daemon's own.
 */
const char *guests_open(const char *socket);

void guests_close(const char *socket);
