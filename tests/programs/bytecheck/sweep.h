/* Moves every byte of the region, to show that each page of a large one is where it should be. */
#ifndef BYTECHECK_SWEEP_H
#define BYTECHECK_SWEEP_H

#include "endpoint.h"

/* The client writes its region to the server's, then reads new data back. A wrong byte exits. */
void sweep_run(struct endpoint *endpoint);

#endif
