/*
 * rnicctl's one connection to the daemon.
 *
 * Calls that return an exit status have printed the cause of any failure.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Connects, unless it has. The calls below do that themselves. Returns an exit status. */
int rpc_connect(void);

/* Uses this socket, which was connected to `path`, from now on. */
void rpc_adopt(int socket, const char *path);

void rpc_close(void);

/* Return the socket, or -1, and the path that it was connected to. */
int rpc_socket(void);
const char *rpc_path(void);

/* Calls a method. `params` stays the caller's; it and `result` may be NULL. Returns an exit status.
 */
int rpc_call(const char *method, json_t *params, json_t **result);

/* The same, and passes a descriptor. */
int rpc_call_with_fd(const char *method, json_t *params, int fd, json_t **result);

/* The same, and copies the result to standard output unparsed, which is faster for a long one. */
int rpc_call_and_print(const char *method, json_t *params);

/*
 * Calls a method and prints nothing. Returns 0 or a negative errno, -ECONNRESET if the daemon has
 * gone, which rpc_reason() words and rpc_report() prints.
 */
int rpc_try(const char *method, json_t *params, json_t **result);
int rpc_try_with_fd(const char *method, json_t *params, int fd, json_t **result);
const char *rpc_reason(void);
int rpc_report(int error);

/* Waits for the next notification's parameters until the deadline. Returns as rpc_try() does. */
int rpc_next_notification(json_t **params, uint64_t deadline_ns);

/* Returns whether an error from rpc_try() means that the daemon is stopping, or has just stopped.
 */
bool rpc_daemon_is_leaving(int error);
