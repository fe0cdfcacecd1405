/* Whether a preloaded library gets into a program. All of this is safe between fork and exec. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Looks for a program as execvp() does. Returns false if there is none that can be executed. */
bool reach_find(const char *program, char path[PATH_MAX]);

/* Returns why the dynamic loader will preload nothing into this file, or NULL. */
const char *reach_obstacle(const char *path);

/* Tells the daemon of the process's run that the program cannot see its devices. */
void reach_report(const char *path, const char *reason);
