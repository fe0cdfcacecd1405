/* Running a verbs program with the provider in front of the system's libibverbs. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Looks for a program as execvp() does, and writes its real path. */
bool program_find(const char *program, char found[PATH_MAX]);

/* Sets the variables that load the provider and name the daemon. Returns an exit status. */
int program_set_environment(const char *program, const char *socket_path);

/* Runs the program to its end, passing signals on. Returns its wait status. */
int program_run(char **words);

/* Returns the program's exit status, or dies of the signal that it died of. */
int program_mirror_status(int wait_status);
