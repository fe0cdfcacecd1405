/* What a user is told when a run or a job ends. */
#pragma once

#include "invocation/command.h"

// clang-format off
#define OUTCOME_ARGUMENTS                                                                          \
    {"--summary", "summary", VALUE_FLAG, .help = "at the end, say what went through each device"}, \
    {"--expect-traffic", "expect_traffic", VALUE_FLAG, .help = "fail if nothing did"}
// clang-format on

bool outcome_needs_traffic(const struct invocation *invocation);

/*
 * Ends the connection's run, and with it its faults. Says why it `failed`, which programs could not
 * be reached, and what the arguments ask of the traffic since `earlier`. Returns an exit status.
 */
int outcome_report(const struct invocation *invocation, const json_t *earlier, bool failed);
