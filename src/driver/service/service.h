/* The JSON-RPC service on the daemon's socket, run by the default sd-event loop. */
#pragma once

#include <stdbool.h>

/* Returns whether this daemon serves one user, whose programs trust each other. */
bool service_is_private(void);

/* Returns the folder that holds the socket, and files that outlive the daemon. */
const char *service_runtime_dir(void);
