/* What each byte of a region must hold before and after a transfer. A wrong byte exits. */
#ifndef BYTECHECK_CONTENTS_H
#define BYTECHECK_CONTENTS_H

#include "plan.h"

/* What every byte holds while no transfer uses it. */
#define BACKGROUND 0xa5

/* Puts the transfer's data in place, if this side is its source. */
void contents_prepare(const struct endpoint *endpoint, const struct transfer *transfer);

/* Checks this side's segments and the gaps around them, and restores the background. */
void contents_check(const struct endpoint *endpoint, const struct transfer *transfer);

/* The value in the responder's memory before an atomic operation. */
uint64_t contents_atomic_before(const struct transfer *transfer);

/* Returns the index of the first byte that differs, or `length`. */
size_t first_difference(const uint8_t *found, const uint8_t *expected, size_t length);

#endif
