/* The commands that librdmacm writes to the kernel's rdma_cm device, and their responses. */
#pragma once

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include "cm/channel.h"

/* Carries out one command on the channel `fd`. Returns 0 or the kernel's errno, negative. */
int cm_command_run(int fd, const void *bytes, size_t length);

/*
 * Takes the next event, or waits for it if `blocking`. The caller holds the lock, which is let go
 * during a wait. A channel that has gone since the call began is empty for good. Returns 0 or a
 * negative errno.
 */
int cm_event_get(int fd, bool blocking, struct rdma_ucm_event_resp *event);

/* Each fills a zeroed structure from the daemon's result, as the kernel would, but for `uid`. */
void cm_read_route(const json_t *result, struct rdma_ucm_query_route_resp *route);
void cm_read_qp_attributes(const json_t *result, struct ib_uverbs_qp_attr *attributes);
void cm_read_event(const json_t *result, bool datagram, struct rdma_ucm_event_resp *event);
