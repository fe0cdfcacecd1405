/* One netlink request about one of our devices, and the functions that answer each kind. */
#pragma once

#include <rdma/rdma_netlink.h>

#include "control/connection.h"
#include "control/fields.h"
#include "netlink/message.h"

struct query {
    const struct nlmsghdr *request;
    bool dumps;
    struct connection *connection;
    const json_t *device; /* its row of context.devices */
    const char *name;
    struct netlink_output *out;
};

/* query.c: starts a message of the answer, with the device's index and name. */
void query_begin(const struct query *query);

/* query.c: calls a method with the device as its parameter. */
int query_call(const struct query *query, const char *method, struct reply *reply);

/* Each of the rest returns 0 or a negative errno. */

/* devices.c */
int answer_device(const struct query *query);
int answer_port(const struct query *query);
int answer_counters(const struct query *query);

/* resources.c */
int answer_summary(const struct query *query);
int answer_resources(const struct query *query);
