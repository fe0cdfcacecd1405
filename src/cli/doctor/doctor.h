/* The doctor's checks, each of which adds its findings to an array. */
#pragma once

#include <jansson.h>

#include "base/macros.h"

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* stops only some uses */
    VERDICT_PROBLEM,
};

/* Adds a finding, with no cure as yet. */
void doctor_note(json_t *findings, const char *check, enum verdict verdict, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Gives the latest finding its cure. */
void doctor_prescribe(json_t *findings, const char *format, ...) PRINTF_LIKE(2, 3);

/* host.c: what any first run needs. */
void doctor_check_host(json_t *findings);

/* network.c: the loopback interface, and RoCE's port. `links` is link.list's result, or NULL. */
void doctor_check_network(json_t *findings, const json_t *links);

/* hardware.c: what each MANA function needs. */
void doctor_check_hardware(json_t *findings);
