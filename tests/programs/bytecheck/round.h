/* Runs one round of random transfers in both directions. */
#ifndef BYTECHECK_ROUND_H
#define BYTECHECK_ROUND_H

#include "endpoint.h"

/* Exits on a wrong byte, and on a completion that is wrong, missing or out of order. */
void round_run(struct endpoint *endpoint, uint64_t number);

#endif
