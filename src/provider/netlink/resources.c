/* Answers for `rdma resource`. */
#include <arpa/inet.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "netlink/query.h"

/* A member of a row of resource.list, as an attribute of that many bytes. */
struct member {
    const char *name;
    uint16_t type;
    uint8_t size;
};

/* Returns the place of the row's word in a list that ends with NULL, or else `absent`. */
static unsigned int place_of(const json_t *row, const char *name, const char *const *words,
                             unsigned int absent)
{
    for (unsigned int i = 0; words[i]; i++)
        if (!strcmp(words[i], field_text(row, name)))
            return i;
    return absent;
}

static void put_qp(struct netlink_output *out, const json_t *row)
{
    static const char *const types[] = {"", "", "RC",         "UC",       "UD",       "",
                                        "", "", "RAW_PACKET", "XRC_SEND", "XRC_RECV", NULL};
    static const char *const states[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR", NULL};

    message_put_number(out, RDMA_NLDEV_ATTR_PORT_INDEX, 4, 1);
    message_put_number(out, RDMA_NLDEV_ATTR_RES_TYPE, 1, place_of(row, "type", types, 0x7f));
    message_put_number(out, RDMA_NLDEV_ATTR_RES_STATE, 1, place_of(row, "state", states, 0));
    message_put_number(out, RDMA_NLDEV_ATTR_RES_SQ_PSN, 4, field_number(row, "sq_psn"));
}

static void put_srq(struct netlink_output *out, const json_t *row UNUSED)
{
    message_put_number(out, RDMA_NLDEV_ATTR_RES_TYPE, 1, 0); /* basic */
    message_close_nest(out, message_open_nest(out, RDMA_NLDEV_ATTR_RES_QP));
}

/* From "192.0.2.1:7471" or "[::1]:7471". */
static void put_address(struct netlink_output *out, uint16_t type, const char *text)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } address = {0};
    const char *colon = strrchr(text, ':');
    bool ipv6 = *text == '[';
    char host[INET6_ADDRSTRLEN];

    if (!colon)
        return;
    snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * ipv6, text + ipv6);
    address.any.ss_family = ipv6 ? AF_INET6 : AF_INET;
    address.ipv4.sin_port = htons(strtoul(colon + 1, NULL, 10));
    inet_pton(address.any.ss_family, host,
              ipv6 ? (void *)&address.ipv6.sin6_addr : &address.ipv4.sin_addr);
    message_put(out, type, &address, sizeof(address));
}

static void put_cm_id(struct netlink_output *out, const json_t *row)
{
    /* In the order of Linux's enum rdma_cm_state. The rest are a connection's. */
    static const char *const states[] = {
        "idle",  "resolving", "address_resolved", "",  "route_resolved", "", "",
        "bound", "listening", "device_removed",   NULL};
    const unsigned int connected = 5;

    message_put_number(out, RDMA_NLDEV_ATTR_PORT_INDEX, 4, 1);
    message_put_number(out, RDMA_NLDEV_ATTR_RES_STATE, 1,
                       place_of(row, "state", states, connected));
    message_put_number(out, RDMA_NLDEV_ATTR_RES_PS, 4,
                       strcmp(field_text(row, "port_space"), "udp") ? RDMA_PS_TCP : RDMA_PS_UDP);
    put_address(out, RDMA_NLDEV_ATTR_RES_SRC_ADDR, field_text(row, "source"));
    put_address(out, RDMA_NLDEV_ATTR_RES_DST_ADDR, field_text(row, "destination"));
}

#define KIND(name, KIND_)                                                                          \
    name, RDMA_NLDEV_CMD_RES_##KIND_##_GET, RDMA_NLDEV_ATTR_RES_##KIND_,                           \
        RDMA_NLDEV_ATTR_RES_##KIND_##_ENTRY
#define MEMBER(name, type, size)                                                                   \
    {                                                                                              \
        name, RDMA_NLDEV_ATTR_RES_##type, size                                                     \
    }

static const struct kind {
    const char *name;
    uint16_t command, table, entry;
    void (*put_rest)(struct netlink_output *out, const json_t *row);
    struct member members[7];
} kinds[] = {
    {KIND("pd", PD),
     NULL,
     {MEMBER("pd", PDN, 4), MEMBER("users", USECNT, 8), MEMBER("ctx", CTXN, 4)}},
    {KIND("cq", CQ),
     NULL,
     {MEMBER("cq", CQN, 4), MEMBER("depth", CQE, 4), MEMBER("users", USECNT, 8),
      MEMBER("ctx", CTXN, 4)}},
    {KIND("qp", QP),
     put_qp,
     {MEMBER("qp", LQPN, 4), MEMBER("peer_qp", RQPN, 4), MEMBER("rq_psn", RQ_PSN, 4),
      MEMBER("pd", PDN, 4)}},
    {KIND("cm_id", CM_ID), put_cm_id, {MEMBER("id", CM_IDN, 4), MEMBER("qp", LQPN, 4)}},
    {KIND("mr", MR),
     NULL,
     {MEMBER("mr", MRN, 4), MEMBER("length", MRLEN, 8), MEMBER("iova", IOVA, 8),
      MEMBER("lkey", LKEY, 4), MEMBER("rkey", RKEY, 4), MEMBER("pd", PDN, 4)}},
    {KIND("ctx", CTX), NULL, {MEMBER("ctx", CTXN, 4)}},
    {KIND("srq", SRQ), put_srq, {MEMBER("srq", SRQN, 4), MEMBER("pd", PDN, 4)}},
};

/* As in Linux, an identifier that is bound to no device shows on each. */
static bool is_on_device(const struct query *query, const json_t *row)
{
    return !*field_text(row, "device") || !strcmp(field_text(row, "device"), query->name);
}

int answer_summary(const struct query *query)
{
    struct netlink_output *out = query->out;
    SCOPED_REPLY(reply);
    int error = connection_call(query->connection, "resource.summary", json_object(), &reply);

    if (error)
        return error;
    query_begin(query);
    size_t table = message_open_nest(out, RDMA_NLDEV_ATTR_RES_SUMMARY);

    for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
        size_t entry = message_open_nest(out, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY), i;
        uint64_t count = 0;
        const json_t *row;

        json_array_foreach (reply.result, i, row)
            count += is_on_device(query, row) ? field_number(row, kind->name) : 0;
        message_put_text(out, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kind->name);
        message_put_number(out, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, 8, count);
        message_close_nest(out, entry);
    }
    message_close_nest(out, table);
    return 0;
}

static void put_row(const struct query *query, const struct kind *kind, const json_t *row)
{
    struct netlink_output *out = query->out;

    query_begin(query);
    size_t table = message_open_nest(out, kind->table), entry = message_open_nest(out, kind->entry);

    for (const struct member *member = kind->members; member->name; member++) {
        const json_t *value = json_object_get(row, member->name);

        if (value && !json_is_null(value))
            message_put_number(out, member->type, member->size, field_number(row, member->name));
    }
    message_put_number(out, RDMA_NLDEV_ATTR_RES_PID, 4, field_number(row, "pid"));
    if (kind->put_rest)
        kind->put_rest(out, row);
    message_close_nest(out, entry);
    message_close_nest(out, table);
}

int answer_resources(const struct query *query)
{
    const struct kind *kind = kinds;
    SCOPED_REPLY(reply);
    const json_t *row;
    size_t i;

    while (kind < kinds + ARRAY_SIZE(kinds) &&
           kind->command != RDMA_NL_GET_OP(query->request->nlmsg_type))
        kind++;
    /* `rdma` meets a refusal to look one object up by asking for them all. */
    if (kind == kinds + ARRAY_SIZE(kinds) || !query->dumps)
        return -EOPNOTSUPP;
    int error = connection_call(query->connection, "resource.list",
                                json_pack("{ss}", "kind", kind->name), &reply);

    json_array_foreach (reply.result, i, row)
        if (is_on_device(query, row))
            put_row(query, kind, row);
    return error;
}
