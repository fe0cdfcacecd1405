/* The records of failed requests that the driver has not read yet. */
#pragma once

#include <stdbool.h>

#include "extension/commands.h"

enum {
    FAULT_LOG_RECORDS = 1024,
};

/* All zeros is an empty log. */
struct fault_log {
    uint32_t first, count;
    uint32_t lost;
    struct ext_fault records[FAULT_LOG_RECORDS];
};

/*
 * Returns true if the log was empty. A full log keeps what it has: the first fault is the cause,
 * and later ones are mostly its effects.
 */
static inline bool fault_log_add(struct fault_log *log, const struct ext_fault *fault)
{
    if (log->count == FAULT_LOG_RECORDS) {
        log->lost += log->lost < UINT32_MAX;
        return false;
    }
    log->records[(log->first + log->count) % FAULT_LOG_RECORDS] = *fault;
    return log->count++ == 0;
}

/* Moves the oldest records into a zeroed response. */
static inline void fault_log_read(struct fault_log *log, struct ext_faults_response *response)
{
    for (; log->count && response->count < EXT_READ_FAULTS_MAX; log->count--) {
        response->faults[response->count++] = log->records[log->first];
        log->first = (log->first + 1) % FAULT_LOG_RECORDS;
    }
    response->lost = log->lost;
    log->lost = 0;
}
