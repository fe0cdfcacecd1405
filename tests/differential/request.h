/* Turns a step into a work request and the receive that it needs. */
#ifndef TESTS_DIFFERENTIAL_REQUEST_H
#define TESTS_DIFFERENTIAL_REQUEST_H

#include "step.h"

/* The id of the request and of its receive. */
#define REQUEST_ID 1

/* The id and immediate of the empty send that follows each request, to show that it is over. */
#define MARKER 2

struct request {
    struct work work;
    struct work marker;
    struct ibv_sge list[64];
    struct ibv_mw *window;
};

/* Also makes the regions and the window that the step names, and posts the receives. */
void request_prepare(struct request *request, const struct step *step);

#endif
