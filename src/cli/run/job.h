/*
 * A job: a private daemon in a folder of its own, which RNIC_JOB names. A command that wants one
 * calls job_start(), program_set_environment() and program_run(), asks the daemon what it likes,
 * and then calls job_stop(), unless the program has left processes behind.
 */
#pragma once

#include <jansson.h>

/* Starts one with the devices of DEVICE_ARGUMENTS, and holds it. Returns an exit status. */
int job_start(const json_t *params);

/* Connects to the daemon of the job that the environment names. Returns an exit status. */
int job_connect(void);

/* Stops the connected job, and waits until nothing is left of it. Returns an exit status. */
int job_stop(void);

/* Takes a job that has ended out of our environment, where a shell will have kept it. */
void job_forget_if_ended(void);
