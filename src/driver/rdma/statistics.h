/* What the adapter knows of queue pairs, for operators. */
#pragma once

#include "device/device.h"

#include <jansson.h>

/*
 * Sets `*out` to [{"qp": NUMBER, "pid", "command", "state", "sq_psn", "rq_psn", "counters": {NAME:
 * COUNT...}}...] for the queue pair `number`, or for all of them with 0. -ENOENT without such a
 * one, -EOPNOTSUPP if the adapter counts only for the port. Waits.
 */
int qp_statistics(struct device *device, uint32_t number, json_t **out, struct refusal *why);
