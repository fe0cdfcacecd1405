/* Where the daemons' sockets are, and which of them a program talks to. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum {
    RUNTIME_PROTOCOL = 1, /* of the socket's methods; raised when a side would misread the other */
    RUNTIME_KEY_DIGITS = 44, /* of a run's key, in hex */
};

/* The end of the name of a socket's sysfs view, and the start of the name of a job's folder. */
#define RUNTIME_SYSFS ".sysfs"
#define RUNTIME_JOB_PREFIX "job-"

/* The start of a device's name under /dev/infiniband, and that of one which is to have no node. */
#define RUNTIME_NODE_PREFIX "uverbs-rnic-"
#define RUNTIME_NO_NODE_PREFIX "no-node-"

/* For the library, as it loads: a program that later empties its environment stays in its run. */
void runtime_remember_run(void);

/* Returns the key of the run that this process is in, or NULL. */
const char *runtime_run_key(void);

/* Returns the system daemon's folder: RNIC_RUNTIME_DIR, else /run/rnic. */
const char *runtime_system_dir(void);

/* Writes the folder of this user's private daemons and jobs, which need not exist. */
void runtime_user_dir(char path[PATH_MAX]);

/* The same, or inside one of those jobs, the job's folder. */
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
 * daemon, and joins the run. `path` is left as the last one tried.
 */
int runtime_connect(char path[PATH_MAX]);

/* On a new connection, shows the daemon the key of the process's run, if it has one. */
void runtime_join(int socket);

/* Writes the path of the sysfs view of RNIC_SOCKET, or else of the system daemon. */
void runtime_sysfs(char path[PATH_MAX]);

/* Returns whether an error from connecting means only that no daemon is there. */
bool runtime_is_absent(int error);

/* Returns a non-blocking socket listening at `path`, in place of a dead one, or a negative errno.
 */
int runtime_listen(const char *path, unsigned int mode);
