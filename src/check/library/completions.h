/* Stands between a CQ and the program's polls. */
#pragma once

#include "library/model.h"

/* The device knows a receive by an id of ours, since the program's need not differ. */
#define RECEIVE_ID_MARK 0xc4ec000000000000ULL
#define RECEIVE_ID_MASK 0xffff000000000000ULL

int checked_poll_cq(struct ibv_cq *verbs, int room, struct ibv_wc *wc);

/* Takes all that the device has completed. `cq` may be NULL. Not under the lock. */
void completions_pull(struct cq *cq);

/* The rest are under the lock. */

/* Counts a request whose completion the CQ will get, and reports if that may be one too many. */
void completions_expect(struct cq *cq, const struct request *request);

/* Takes a request out of its queue's counts, and frees it. */
void completions_retire(struct request *request);

/* Drops a queue pair's completions, or with NULL all. `cq` may be NULL. */
void completions_purge(struct cq *cq, const struct qp *qp);

/* Has the CQ's timestamps be those of the completions as the program gets them. */
void completions_keep_time(struct cq *cq);
