/* Registered memory of the checker's own, in which data waits until its completion is polled. */
#pragma once

#include "library/model.h"

struct shadow {
    struct shadow *next;
    struct pd *pd;
    uint8_t *bytes;
    uint32_t lkey, order;
};

/* Returns NULL if the process has as much as it may. */
struct shadow *shadow_take(struct ibv_pd *handle, uint64_t length);

void shadow_drop(struct shadow *shadow);

/* Frees a PD's shadows, none of which is in use. A closed device has deregistered them itself. */
void shadows_clear(struct pd *pd, bool deregister);
