/* What the examples share: two RC queue pairs of one device, connected to each other. */
#pragma once

#include <infiniband/verbs.h>

struct loopback {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq; /* takes every completion of both queue pairs */
    struct ibv_qp *client, *server;
};

/* Exits with a message unless `ok`. */
void check(int ok, const char *what);

/* Opens the first device. `access` is what each queue pair lets the other do to its memory. */
struct loopback loopback_open(unsigned access);

/* Sleeps until the next completion, and exits if it is an error. */
struct ibv_wc loopback_wait(const struct loopback *loopback);

void loopback_close(const struct loopback *loopback);
