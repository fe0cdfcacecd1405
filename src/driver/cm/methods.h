/* The "cm." methods of the daemon's socket. */
#pragma once

/* Returns 0 or a negative errno. */
int cm_methods_add(void);
