/* Reaching this user's private daemon, and starting it when there is none. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Makes the runtime folder, or checks it. Returns an exit status. */
int private_prepare_folder(void);

/* Takes the lock under which private daemons are started and set up. Returns an exit status. */
int private_lock(int *lock);

/*
 * Under that lock, connects and makes the first call. A daemon that is leaving is waited for and
 * replaced, and so is one that refuses a `may_replace` in `params`. Returns an exit status.
 */
int private_call(const char *method, json_t *params, json_t **result, bool for_job);

/* Returns whether the runtime folder is one that the user chose, or that only they can write. */
bool private_folder_is_safe(const char *path);
