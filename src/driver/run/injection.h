/* The faults that are injected into software adapters, and the runs that they end with. */
#pragma once

#include <jansson.h>

#include "device/device.h"
#include "explain/sentences.h"

/* Call it before the first device is added. */
void injection_start(void);

/* Forgets every fault. */
void injection_stop(void);

/*
 * Sends a device's adapter a fault request for the run with this id, or with 0 for none. Returns 0
 * and the adapter's reply, or a negative errno. Waits.
 */
int injection_send(const char *name, json_t *request, uint64_t run, json_t **reply,
                   struct refusal *why);

/* Ends the run's faults, and leaves those of others. Waits. */
void injection_withdraw(uint64_t run);

/* Has a task do that, if the run has any. */
void injection_withdraw_soon(uint64_t run);

/*
 * Adds to a sentence about a peer that does not answer what may have lost the packets: a fault that
 * is set, or else the network, if there is one on the way. `peer_gid` has 16 bytes.
 */
void injection_explain_silence(const struct device *device, const void *peer_gid,
                               struct sentence *sentence);
