/* Turns the daemon's results into the structures that the kernel would give librdmacm. */
#pragma once

#include <jansson.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <stdbool.h>

/* Each fills a structure that is all zeros. */

void cm_read_route(const json_t *result, struct rdma_ucm_query_route_resp *route);

void cm_read_qp_attributes(const json_t *result, struct ib_uverbs_qp_attr *attributes);

/* Everything but `uid`. */
void cm_read_event(const json_t *result, bool datagram, struct rdma_ucm_event_resp *event);
