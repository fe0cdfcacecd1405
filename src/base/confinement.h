/* What a process passes on to its children, and cannot undo without privilege. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A setting of `other` that cannot be read counts as no difference. */

/* Returns whether one of the caller's hard limits, or its priority, is lower than the other's. */
bool confinement_exceeds(pid_t other);

/* Names such a setting that could end or starve an adapter, or returns NULL. */
const char *confinement_danger_to(pid_t other);

/* Returns whether there can be a process to which the caller's confinement is a danger. */
bool confinement_is_dangerous(void);

/* Gives the caller ordinary limits and priority, as far as it may have them. */
void confinement_loosen(void);
