/* A connected queue pair on the wire: the engine's QP joined to the transport's. */
#pragma once

#include "wire/state.h"

struct wire_qp {
    struct roce_qp roce;
    struct wire *wire;
    struct qp *qp;
    struct peer *peer;
    struct loop_timer timer;
    uint64_t heard_at; /* 0 until the peer's first packet */
    struct list link;  /* among the closed */
};

extern const struct roce_operations connection_operations;

static inline struct wire_qp *connection_of(struct roce_qp *roce)
{
    return container_of(roce, struct wire_qp, roce);
}

/* Sets the calls of `carrier` that concern connected queue pairs. */
void connection_fill_carrier(struct carrier *carrier);

void connection_free_closed(struct wire *wire);
