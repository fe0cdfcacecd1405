/* Where the daemons' sockets are, and which of them a program talks to. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum {
    RUNTIME_PROTOCOL = 1 /* of the socket's methods; raised when a side would misread the other */
};

/* Returns the system daemon's folder: RNIC_RUNTIME_DIR, else /run/rnic. */
const char *runtime_system_dir(void);

/* Writes the folder of this user's private daemons, which need not exist. */
void runtime_private_dir(char path[PATH_MAX]);

/* Writes the path of the system daemon's socket. */
void runtime_system_socket(char path[PATH_MAX]);

/*
 * Writes the path of a file of the private daemon for this user, network namespace and protocol
 * version. `extension` is "sock", "lock" or "log".
 */
void runtime_private_file(char path[PATH_MAX], const char *extension);

/* Returns the socket that RNIC_SOCKET names, or NULL. */
const char *runtime_chosen_socket(void);

/* Returns a non-blocking socket connected to `path`, or a negative errno. */
int runtime_connect_to(const char *path);

/*
 * The same for the private daemon, with -EPERM if another user is listening in its place. `path` is
 * left as the socket's own name, which the usual one may be a link to.
 */
int runtime_connect_private(char path[PATH_MAX]);

/* If `path` is a link to a file beside it, replaces it with that file's path and returns true. */
bool runtime_follow_link(char path[PATH_MAX]);

/*
 * Connects to RNIC_SOCKET if that is set, else to the private daemon if it runs, else to the system
 * daemon. `path` is left as the last one tried.
 */
int runtime_connect(char path[PATH_MAX]);

/* Returns whether an error from connecting means only that no daemon is there. */
bool runtime_is_absent(int error);

/* Returns a non-blocking socket listening at `path`, in place of a dead one, or a negative errno.
 */
int runtime_listen(const char *path, unsigned int mode);
