/* Keeps sends from the device for a while, so that it reads their buffers late. Under the lock. */
#pragma once

#include "library/model.h"

/* Copies a request that the device is sure to take. Later ones on its queue pair must follow it. */
void held_add(struct qp *qp, struct request *request, const struct ibv_send_wr *wr);

void held_release(struct qp *qp);

void held_release_all(void);

/* The program has polled, which some have been waiting for. */
void held_note_poll(void);

/* For a forked child. */
void held_forget(void);
