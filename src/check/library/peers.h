/* What the two ends of a connection learn of each other from the board. Under the lock. */
#pragma once

#include "library/model.h"

/* Shows a queue pair that has reached RTR. */
void peers_publish(struct qp *qp, const union ibv_gid *gid);

void peers_withdraw(struct qp *qp);

/* Shows what changes after that: its count of receives, and its read resources. */
void peers_update(const struct qp *qp);

/* Holds a request that is being posted against what its peer has set up. */
void peers_check_send(struct qp *qp, const struct request *request);

void peers_note_write(uint32_t rkey, uint64_t address, uint64_t length);

/* False if no peer can have written to the buffer. */
bool peers_may_have_written(const struct buffer *buffer);
