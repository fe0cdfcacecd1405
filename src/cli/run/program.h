/* Running a verbs program with the provider in front of the system's libibverbs. */
#pragma once

#include "run/keeper.h"

/* As environment_join_run(), and tells the run if the provider cannot get into this program. */
int program_set_environment(const char *program, const char *socket_path);

/* Runs the program to its end, passing signals on. */
struct program_ending program_run(char **words);

/* Returns the program's exit status, or dies of the signal that it died of. */
int program_mirror_status(int wait_status);
