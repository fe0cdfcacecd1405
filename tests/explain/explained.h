/* Reads a failure's explanation back from the daemon. */
#pragma once

#include "fixture/expect.h"

/* Chooses what to expect. One device knows both ends, a wire carries NAKs, and MANA has codes. */
const char *by_mode(const char *recorded, const char *over_wire, const char *native);

/* The queue pair has exactly one explanation, with this status or "", which has this part. */
void expect_explained(struct ibv_qp *qp, const char *status, const char *part);

/* The same, by the number of one that may have been destroyed. */
void expect_explained_number(uint32_t qpn, const char *status, const char *part);

#define fail_with(request, status, part)                                                           \
    do {                                                                                           \
        perform(request, status);                                                                  \
        expect_explained(here.qp, #status, part);                                                  \
    } while (0)
