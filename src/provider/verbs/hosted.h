/*
 * Gives a context's own engines the objects that the daemon has made. On hardware these only set up
 * doorbells. Those that can fail return 0 or a negative errno, and the rest are harmless for an
 * object that was never given.
 */
#pragma once

#include "verbs/channel.h"
#include "verbs/qp.h"
#include "verbs/srq.h"

/* `iova` is what its keys call its first byte. A region that has its key is replaced. */
int hosted_set_mr(const struct ibv_mr *mr, uint64_t iova, unsigned access);
int hosted_add_mw(const struct ibv_mw *mw);

/* After this no transfer uses the key. -EBUSY while a window is bound to it. */
int hosted_remove_key(struct context *context, uint32_t key);
bool hosted_key_is_busy(struct context *context, uint32_t key);

void hosted_add_channel(struct channel *channel);

/* `flags` are enum ext_cq_flag. */
int hosted_add_cq(struct cq *cq, uint32_t flags);
void hosted_remove_cq(struct cq *cq);

/*
 * The daemon frees a CQ's ring as it resizes it. So from here to hosted_resume_cq() every engine is
 * held, and the unpolled entries lie aside. -EINVAL if they are more than `entries`.
 */
int hosted_pause_cq(struct cq *cq, uint32_t entries, void **aside);

/* Puts them at the start of the CQ's ring, which is zeroed, and frees `aside`. */
void hosted_resume_cq(struct cq *cq, void *aside);

int hosted_add_srq(struct srq *srq);
void hosted_remove_srq(struct srq *srq);
void hosted_arm_srq(struct srq *srq, uint32_t limit);

int hosted_add_qp(struct qp *qp);
void hosted_remove_qp(struct qp *qp);

/* Follows the attributes that the queue pair now has. `mask` says which are new. */
void hosted_modify_qp(struct qp *qp, uint32_t mask);

/* Takes what has arrived for the queue pair, and forgets all that is posted. */
void hosted_reset_qp(struct qp *qp);

/* Frees what a closing context still has. Its engines have stopped. */
void hosted_clear(struct context *context);
