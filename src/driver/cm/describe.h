/* Identifiers and messages as the JSON that docs/connections.md lays down. NULL means no memory. */
#pragma once

#include "cm/id.h"

/* What a connect request's event carries. */
json_t *describe_request(const struct id *listener, const struct cm_message *request);

/* What the event for a REP, a REJ or a SIDR_REP carries. */
json_t *describe_answer(const struct id *id, const struct cm_message *answer);

/* What the event for a multicast join carries. */
json_t *describe_group(const struct id *id, const struct cm_path *path, uint32_t membership);

/* Its addresses, device and path. */
json_t *describe_route(const struct id *id);

/* The attributes, with their mask, that take the identifier's queue pair to `state`. */
int describe_qp_attributes(const struct id *id, enum ibv_qp_state state, json_t **out,
                           struct refusal *why);

/* A row for operators. */
json_t *describe_id(const struct id *id);
