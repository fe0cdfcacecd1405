/* What the transport asks of a queue pair: requests, memory, completions and room on its link. */
#pragma once

#include "engine/rdma/queue_pair.h"

extern const struct roce_operations transport_operations;

/* Sends a frame with no payload for a connected QP, if there is room now. */
void operations_signal(struct engine_qp *qp, enum frame_operation operation, uint32_t number);
