/* `rnicctl resource show`: who holds what. */
#include <string.h>

#include "commands/commands.h"
#include "counters/counters.h"
#include "invocation/rpc.h"

#define FIELD(title, name)                                                                         \
    {                                                                                              \
        title, .field = (name)                                                                     \
    }
#define DETAIL(title, name)                                                                        \
    {                                                                                              \
        title, .field = (name), .detail = true                                                     \
    }
#define OWNER                                                                                      \
    FIELD("DEVICE", "device"), FIELD("PID", "pid"), FIELD("COMMAND", "command"),                   \
        DETAIL("UID", "uid")

static const struct table summary = {
    "no program holds anything",
    {OWNER, FIELD("CTX", "ctx"), FIELD("PD", "pd"), FIELD("CQ", "cq"), FIELD("QP", "qp"),
     FIELD("MR", "mr"), FIELD("MW", "mw"), FIELD("SRQ", "srq"), FIELD("CM_ID", "cm_id")},
};

/* In the order of `resource_kinds`. */
static const struct table tables[] = {
    {"there is no queue pair",
     {OWNER,
      FIELD("QP", "qp"),
      FIELD("TYPE", "type"),
      {"STATE", .field = "state", FORMAT_STATE},
      FIELD("PEER", "peer"),
      FIELD("PEER_QP", "peer_qp"),
      FIELD("SQ_PSN", "sq_psn"),
      FIELD("RQ_PSN", "rq_psn"),
      FIELD("SQ_DEPTH", "send_depth"),
      FIELD("RQ_DEPTH", "recv_depth"),
      DETAIL("MTU", "path_mtu"),
      DETAIL("CTX", "ctx"),
      DETAIL("PD", "pd"),
      DETAIL("SEND_CQ", "send_cq"),
      DETAIL("RECV_CQ", "recv_cq"),
      DETAIL("SRQ", "srq"),
      DETAIL("XRC_DOMAIN", "xrc_domain"),
      DETAIL("GROUPS", "groups")}},
    {"there is no completion queue",
     {OWNER, DETAIL("CTX", "ctx"), FIELD("CQ", "cq"), FIELD("DEPTH", "depth"),
      FIELD("CHANNEL", "channel"), FIELD("USERS", "users"), DETAIL("MOD_COUNT", "moderation_count"),
      DETAIL("MOD_US", "moderation_us")}},
    {"there is no memory region",
     {OWNER,
      DETAIL("CTX", "ctx"),
      FIELD("MR", "mr"),
      FIELD("PD", "pd"),
      FIELD("ADDRESS", "address"),
      FIELD("LENGTH", "length"),
      {"PAGE_SIZE", .field = "page_size", FORMAT_BYTES},
      FIELD("RKEY", "rkey"),
      DETAIL("LKEY", "lkey"),
      DETAIL("IOVA", "iova"),
      DETAIL("PAGES", "pages"),
      FIELD("ACCESS", "access")}},
    {"there is no memory window",
     {OWNER, DETAIL("CTX", "ctx"), FIELD("MW", "mw"), FIELD("PD", "pd"),
      FIELD("TYPE", "window_type"), FIELD("RKEY", "rkey")}},
    {"there is no protection domain",
     {OWNER, DETAIL("CTX", "ctx"), FIELD("PD", "pd"), FIELD("USERS", "users")}},
    {"there is no shared receive queue",
     {OWNER, DETAIL("CTX", "ctx"), FIELD("SRQ", "srq"), FIELD("PD", "pd"), FIELD("DEPTH", "depth"),
      FIELD("LIMIT", "limit"), FIELD("USERS", "users")}},
    {"no program has a device open",
     {OWNER, FIELD("CTX", "ctx"), FIELD("DOORBELL_PAGE", "doorbell_page")}},
    {"there is no connection identifier",
     {OWNER, FIELD("ID", "id"), FIELD("STATE", "state"), FIELD("SPACE", "port_space"),
      FIELD("SOURCE", "source"), FIELD("DESTINATION", "destination"), FIELD("QP", "qp")}},
};

static int show_with_counters(json_t *params)
{
    json_t *pid = json_object_get(params, "pid"), *all, *row;
    int status = rpc_call("stats.qps", params, &all);
    size_t i;

    if (status)
        return status;
    json_t *rows = json_array();

    json_array_foreach (all, i, row)
        if (!pid || json_equal(pid, json_object_get(row, "pid")))
            json_array_append(rows, row);
    output_timestamp();
    (options.json ? output_json : counters_print_qps)(rows);
    json_decref(rows);
    json_decref(all);
    return EXIT_DONE;
}

static int show(struct invocation *invocation)
{
    const char *kind = argument_text(invocation, "kind");
    size_t index = 0;

    if (!kind)
        return show_rows("resource.summary", invocation->params, &summary);
    if (options.statistics && !strcmp(kind, "qp"))
        return show_with_counters(invocation->params);
    while (resource_kinds[index + 1] && strcmp(resource_kinds[index], kind) != 0)
        index++;
    return show_rows("resource.list", invocation->params, &tables[index]);
}

const struct command resource_show_command = {
    .name = "resource show",
    .summary = "Show who holds what",
    .arguments =
        (const struct argument[]){
            {NULL, "kind", VALUE_CHOICE, NULL,
             "list these objects, and not the count for each process", false, resource_kinds},
            {"dev", "device", VALUE_DEVICE, "DEV", .help = "only this device"},
            {"pid", "pid", VALUE_COUNT, "N", .help = "only this process"},
            {0},
        },
    .run = show,
    .description =
        "Keys, addresses and PSNs are shown only to their owner and to administrators. A queue "
        "pair's PSNs are those that it began with; -s shows the present ones, and its counters.",
    .example = "resource show qp",
};
