/* Runs rnic-selftest, which tries the device through verbs. */
#pragma once

#include "selftest/report.h"

/* Adds its steps to the report, and a failed one if it does not run to its end. */
void run_verbs_program(struct report *report, const char *gid_index);
