/* Answers for `rdma dev`, `rdma link` and `rdma statistic`. */
#include <infiniband/verbs.h>
#include <net/if.h>

#include "netlink/query.h"

enum {
    ONLY_PORT = 1,
    PHYSICAL_POLLING = 2,
    PHYSICAL_DISABLED = 3,
    PHYSICAL_LINK_UP = 5,
};

int answer_device(const struct query *query)
{
    uint64_t guid = field_number(query->device, "node_guid");
    struct netlink_output *out = query->out;
    SCOPED_REPLY(reply);
    int error = query_call(query, "dev.list", &reply);

    if (error)
        return error;
    query_begin(query);
    message_put_number(out, RDMA_NLDEV_ATTR_PORT_INDEX, 4, ONLY_PORT); /* how many */
    message_put_text(out, RDMA_NLDEV_ATTR_FW_VERSION,
                     field_text(json_array_get(reply.result, 0), "firmware"));
    message_put_number(out, RDMA_NLDEV_ATTR_NODE_GUID, 8, guid);
    message_put_number(out, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, 8, guid);
    message_put_number(out, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, 1, IBV_NODE_CA);
    message_put_text(out, RDMA_NLDEV_ATTR_DEV_PROTOCOL, "roce");
    return 0;
}

int answer_port(const struct query *query)
{
    struct netlink_output *out = query->out;
    SCOPED_REPLY(reply);
    int error = query_call(query, "link.list", &reply);

    if (error)
        return error;
    const json_t *link = json_array_get(reply.result, 0);
    const char *physical = field_text(link, "physical_state"), *netdev = field_text(link, "netdev");

    query_begin(query);
    message_put_number(out, RDMA_NLDEV_ATTR_PORT_INDEX, 4, ONLY_PORT);
    message_put_number(out, RDMA_NLDEV_ATTR_PORT_STATE, 1,
                       strcmp(field_text(link, "state"), "ACTIVE") ? IBV_PORT_DOWN
                                                                   : IBV_PORT_ACTIVE);
    message_put_number(out, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, 1,
                       !strcmp(physical, "LINK_UP")   ? PHYSICAL_LINK_UP
                       : !strcmp(physical, "POLLING") ? PHYSICAL_POLLING
                                                      : PHYSICAL_DISABLED);
    if (*netdev) {
        message_put_number(out, RDMA_NLDEV_ATTR_NDEV_INDEX, 4, if_nametoindex(netdev));
        message_put_text(out, RDMA_NLDEV_ATTR_NDEV_NAME, netdev);
    }
    return 0;
}

static void put_counters(struct netlink_output *out, json_t *counters)
{
    size_t table = message_open_nest(out, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
    const char *name;
    json_t *value;

    json_object_foreach (counters, name, value) {
        size_t entry = message_open_nest(out, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

        message_put_text(out, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name);
        message_put_number(out, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, 8,
                           json_integer_value(value));
        message_close_nest(out, entry);
    }
    message_close_nest(out, table);
}

int answer_counters(const struct query *query)
{
    SCOPED_REPLY(reply);
    uint32_t kind;

    /* No counter is ever bound to a queue pair or a region. */
    if (message_find(query->request, RDMA_NLDEV_ATTR_STAT_RES, &kind))
        return query->dumps ? 0 : -EOPNOTSUPP;
    int error = query_call(query, "stats.devices", &reply);

    if (error)
        return error;
    query_begin(query);
    message_put_number(query->out, RDMA_NLDEV_ATTR_PORT_INDEX, 4, ONLY_PORT);
    put_counters(query->out, json_object_get(json_array_get(reply.result, 0), "port"));
    return 0;
}
