/* Makes the PF misbehave on request, so that drivers can be tested against that. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct firmware;

/* What to do with one request. */
struct reply_plan {
    uint32_t status; /* not 0: the command is not run, and this is the answer */
    unsigned copies; /* of the response */
    uint64_t delay_ns;
    bool truncate; /* to less than a header */
    bool mislabel; /* with a slot that the request did not have */
};

/* All zeros is no fault. */
struct reply_faults {
    struct reply_plan plan;
    uint32_t code;      /* 0: any command */
    uint32_t after;     /* matching requests still to serve properly first */
    uint32_t remaining; /* and then, those to upset */
    bool vanished;      /* BAR0 reads all ones and nothing is answered, until a function reset */
};

/* Counts a request, and says how to answer it. */
struct reply_plan reply_faults_plan(struct reply_faults *faults, uint32_t code);

/*
 * Serves the control request "fault-pf", as docs/adapter.md describes. Returns the result, or
 * {"error": {"errno": N, "message": "..."}}. NULL means no memory.
 */
json_t *firmware_control(struct firmware *firmware, json_t *request);
