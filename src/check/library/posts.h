/* The checker's side of the calls that post requests. */
#pragma once

#include "library/model.h"

int checked_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int checked_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int checked_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* Posts a chain, or none of it if the sizes that were granted refuse a part. Not under the lock. */
int sends_post_whole(struct qp *qp, struct ibv_send_wr *wr);

/* Judges bytes that are being copied for an inline send. Under the lock. */
void sends_take_inline(const void *bytes, size_t length, struct qp *qp, uint64_t wr_id);

/* Whether the ibv_wr_* calls for these operations can be followed. */
bool batch_knows(uint64_t send_ops_flags);

/* Has a queue pair's ibv_wr_* calls gather a chain for sends_post_whole(). */
void batch_install(struct qp *qp);

void batch_free(struct batch *batch);
