/* What every answer about a device begins with. */
#include "netlink/query.h"

#include "verbs/device.h"

void query_begin(const struct query *query)
{
    message_begin(query->out, query->request, query->request->nlmsg_type,
                  query->dumps ? NLM_F_MULTI : 0);
    message_put_number(query->out, RDMA_NLDEV_ATTR_DEV_INDEX, 4,
                       device_shown_index(field_number(query->device, "index")));
    message_put_text(query->out, RDMA_NLDEV_ATTR_DEV_NAME, query->name);
}

int query_call(const struct query *query, const char *method, struct reply *reply)
{
    return connection_call(query->connection, method, json_pack("{ss}", "device", query->name),
                           reply);
}
