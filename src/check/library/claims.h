/* Knows which requests' buffers overlap, so that the device's own writes are blamed on nobody. */
#pragma once

#include "library/model.h"

/* Adds a buffer. `inbound` says that the device will write it. */
struct claim *claim_take(const void *bytes, size_t length, bool inbound);

void claim_drop(struct claim *claim);

/* How many inbound buffers have overlapped this one, or one that does, counting itself. */
uint64_t claim_writers(const struct claim *claim);

/* Whether no other buffer has. */
bool claim_is_alone(const struct claim *claim);

/* These count the inbound buffers that have had a shadow. */
void claim_divert(struct claim *claim);
uint64_t claim_diverted(const struct claim *claim);

/* False if no buffer lies in the range. */
bool claims_touch(const void *bytes, size_t length);

/* For a forked child. */
void claims_forget(void);
