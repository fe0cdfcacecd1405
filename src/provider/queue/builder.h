/* The ibv_wr_* calls, which build send requests straight into the ring. */
#pragma once

#include "queue/post.h"

/* From ibv_wr_start() to ibv_wr_complete(), under the send queue's lock. */
struct builder {
    const struct send_format *format;
    struct cursor cursor;
    struct ibv_send_wr wr; /* the request being built */
    bool wants_data;       /* `wr` is not written yet */
    bool wants_address;
    int error; /* the first, which drops the whole batch */
};

/* Sets the queue pair's function pointers. */
void builder_install(struct qp *qp, const struct send_format *format);
