/* Decodes each command, which may point into the program, and calls the daemon's method for it. */
#include "cm/commands.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "control/fields.h"
#include "control/verb.h"

/* This command and its number are newer than the oldest supported headers. */
struct written_event {
    uint32_t id, reserved, event;
    int32_t status;
    uint64_t argument;
};

enum {
    COMMAND_WRITE_EVENT = 24
};

union command {
    struct written_event written;
    struct rdma_ucm_join_ip_mcast join;
    struct rdma_ucm_destroy_id leave;
    struct rdma_ucm_create_id create;
    struct rdma_ucm_bind_ip bind;
    struct rdma_ucm_resolve_ip resolve;
    struct rdma_ucm_listen listen;
    struct rdma_ucm_connect connect;
    struct rdma_ucm_accept accept;
    struct rdma_ucm_reject reject;
    struct rdma_ucm_init_qp_attr attributes;
    struct rdma_ucm_set_option option;
    struct rdma_ucm_notify notify;
    struct rdma_ucm_migrate_id migrate;
};

union response {
    struct rdma_ucm_create_id_resp created;
    uint32_t events_reported;
    struct rdma_ucm_query_route_resp route;
    struct ib_uverbs_qp_attr attributes;
    struct rdma_ucm_event_resp event;
};

struct cm_job {
    int fd;
    bool blocking; /* the descriptor, when a call for an event began */
    struct cm_channel *channel;
    struct cm_id *id;
    union command in;
    union response out;
    struct reply reply; /* to the job's call */
};

static int call(struct cm_job *job, const char *method, json_t *params)
{
    return cm_id_call(job->channel->session, job->id, method, params, &job->reply);
}

static int on_create(struct cm_job *job)
{
    const struct rdma_ucm_create_id *in = &job->in.create;
    struct connection *connection = &job->channel->session->connection;

    const char *space = in->ps == RDMA_PS_TCP   ? "tcp"
                        : in->ps == RDMA_PS_UDP ? "udp"
                        : in->ps == RDMA_PS_IB  ? "ib"
                                                : NULL;

    if (!space)
        return in->ps == RDMA_PS_IPOIB ? verb_refuse(-EOPNOTSUPP, "RDMA_PS_IPOIB needs InfiniBand")
                                       : -EINVAL;
    struct cm_id *id = malloc(sizeof(*id));
    int error = id ? connection_call(connection, "cm.create",
                                     json_pack("{si ss si}", "channel", job->channel->handle,
                                               "port_space", space, "qp_type", in->qp_type),
                                     &job->reply)
                   : -ENOMEM;

    if (error) {
        free(id);
        return connection->broken ? -ENODEV : error;
    }
    job->out.created.id = field_number(job->reply.result, "id");
    *id = (struct cm_id){.handle = job->out.created.id,
                         .uid = in->uid,
                         .datagram = in->ps == RDMA_PS_UDP ||
                                     (in->ps == RDMA_PS_IB && in->qp_type == IBV_QPT_UD)};
    return cm_id_add(job->channel, id);
}

static int on_destroy(struct cm_job *job)
{
    job->out.events_reported = job->id->events_reported;
    cm_id_destroy(job->channel->session, job->id);
    return 0;
}

static bool is_ip(const struct sockaddr_in6 *address)
{
    return address->sin6_family == AF_INET || address->sin6_family == AF_INET6;
}

static int refuse_family(const struct sockaddr_in6 *address)
{
    return verb_refuse(-EINVAL, "the address family is %u, and not AF_INET or AF_INET6",
                       address->sin6_family);
}

static json_t *address_json(const struct sockaddr_in6 *address)
{
    bool ipv6 = address->sin6_family == AF_INET6;
    const void *ipv4 = (const char *)address + offsetof(struct sockaddr_in, sin_addr);
    char text[INET6_ADDRSTRLEN];

    inet_ntop(address->sin6_family, ipv6 ? &address->sin6_addr : ipv4, text, sizeof(text));
    return json_pack("{ss si sI}", "address", text, "port", ntohs(address->sin6_port), "scope",
                     (json_int_t)(ipv6 ? address->sin6_scope_id : 0));
}

static int on_bind(struct cm_job *job)
{
    if (!is_ip(&job->in.bind.addr))
        return refuse_family(&job->in.bind.addr);
    return call(job, "cm.bind", json_pack("{so}", "source", address_json(&job->in.bind.addr)));
}

static int on_resolve(struct cm_job *job)
{
    const struct rdma_ucm_resolve_ip *in = &job->in.resolve;

    if (!is_ip(&in->dst_addr) || (in->src_addr.sin6_family && !is_ip(&in->src_addr)))
        return refuse_family(is_ip(&in->dst_addr) ? &in->src_addr : &in->dst_addr);
    json_t *params = json_pack("{so sI}", "destination", address_json(&in->dst_addr), "timeout_ms",
                               (json_int_t)in->timeout_ms);

    if (in->src_addr.sin6_family)
        params = field_add(params, "source", address_json(&in->src_addr));
    return call(job, "cm.resolve", params);
}

static int on_query(struct cm_job *job)
{
    int error = call(job, "cm.query", json_object());

    cm_read_route(job->reply.result, &job->out.route);
    return error;
}

static int on_listen(struct cm_job *job)
{
    return call(job, "cm.listen", json_pack("{sI}", "backlog", (json_int_t)job->in.listen.backlog));
}

static json_t *private_data_json(const uint8_t *bytes, uint8_t count)
{
    char digits[2 * UINT8_MAX];

    for (size_t i = 0; i < 2UL * count; i++)
        digits[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] % 16 : bytes[i / 2] / 16];
    return json_stringn_nocheck(digits, 2UL * count);
}

static json_t *offer_json(const struct rdma_ucm_conn_param *offer)
{
    return json_pack("{sI sI si si si si si si so}", "qp_num", (json_int_t)offer->qp_num, "qkey",
                     (json_int_t)offer->qkey, "responder_resources", offer->responder_resources,
                     "initiator_depth", offer->initiator_depth, "flow_control", offer->flow_control,
                     "retry_count", offer->retry_count, "rnr_retry_count", offer->rnr_retry_count,
                     "srq", offer->srq, "private_data",
                     private_data_json(offer->private_data, offer->private_data_len));
}

static int on_connect(struct cm_job *job)
{
    const struct rdma_ucm_conn_param *offer = &job->in.connect.conn_param;

    return offer->valid ? call(job, "cm.connect", offer_json(offer)) : -EINVAL;
}

/* Without an offer, the side that connected says that its queue pair is ready. */
static int on_accept(struct cm_job *job)
{
    const struct rdma_ucm_accept *in = &job->in.accept;
    int error =
        call(job, "cm.accept", in->conn_param.valid ? offer_json(&in->conn_param) : json_object());

    if (!error && in->conn_param.valid)
        job->id->uid = in->uid;
    return error;
}

static int on_reject(struct cm_job *job)
{
    const struct rdma_ucm_reject *in = &job->in.reject;

    return call(job, "cm.reject",
                json_pack("{si so}", "reason", in->reason, "private_data",
                          private_data_json(in->private_data, in->private_data_len)));
}

static int on_qp_attributes(struct cm_job *job)
{
    uint32_t state = job->in.attributes.qp_state;
    int error = call(job, "cm.qp_attributes", json_pack("{sI}", "qp_state", (json_int_t)state));

    cm_read_qp_attributes(job->reply.result, &job->out.attributes);
    job->out.attributes.qp_state = state;
    return error;
}

static int on_get_event(struct cm_job *job)
{
    return cm_event_get(job->fd, job->blocking, &job->out.event);
}

static int on_set_option(struct cm_job *job)
{
    static const struct {
        const char *name;
        uint32_t size;
    } options[] = {
        [RDMA_OPTION_ID_TOS] = {"tos", sizeof(uint8_t)},
        [RDMA_OPTION_ID_REUSEADDR] = {"reuseaddr", sizeof(int)},
        [RDMA_OPTION_ID_AFONLY] = {"afonly", sizeof(int)},
        [RDMA_OPTION_ID_ACK_TIMEOUT] = {"ack_timeout", sizeof(uint8_t)},
    };
    const struct rdma_ucm_set_option *in = &job->in.option;
    uint32_t value = 0;

    if (in->level != RDMA_OPTION_ID || in->optname >= ARRAY_SIZE(options))
        return verb_refuse(in->level == RDMA_OPTION_IB ? -EOPNOTSUPP : -ENOSYS,
                           "there is no option %u at level %u", in->optname, in->level);
    if (in->optlen != options[in->optname].size)
        return verb_refuse(-EINVAL, "optlen is %u, and %s has %u", in->optlen,
                           options[in->optname].name, options[in->optname].size);
    if (!in->optval)
        return -EFAULT;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's commands hold pointers so
    memcpy(&value, (const void *)(uintptr_t)in->optval, in->optlen);
    return call(job, "cm.set",
                json_pack("{ss si}", "option", options[in->optname].name, "value",
                          in->optlen == sizeof(int) ? value != 0 : value));
}

static int on_notify(struct cm_job *job)
{
    if (job->in.notify.event != IBV_EVENT_COMM_EST)
        return verb_refuse(-EINVAL, "the event is %u, and not IBV_EVENT_COMM_EST",
                           job->in.notify.event);
    return call(job, "cm.establish", json_object());
}

static int on_migrate(struct cm_job *job)
{
    const struct cm_channel *from = cm_channel_find((int)job->in.migrate.fd);

    if (!from || from->session != job->channel->session)
        return -EINVAL;
    int error = call(job, "cm.migrate", json_pack("{si}", "channel", job->channel->handle));

    if (error)
        return error;
    list_remove(&job->id->on_channel);
    list_append(&job->channel->ids, &job->id->on_channel);
    job->out.events_reported = job->id->events_reported;
    return 0;
}

/* The daemon joins a group when a queue pair is attached, which a send-only member's is not. */
static int on_join(struct cm_job *job)
{
    const struct rdma_ucm_join_ip_mcast *in = &job->in.join;
    struct cm_session *session = job->channel->session;

    if (!is_ip(&in->addr))
        return -EINVAL;
    struct cm_membership *membership = cm_membership_add(session, job->id, in->uid);

    if (!membership)
        return -ENOMEM;
    int error = call(job, "cm.join",
                     json_pack("{so sI}", "group", address_json(&in->addr), "membership",
                               (json_int_t)membership->handle));

    job->out.created.id = membership->handle;
    if (error)
        cm_membership_free(session, membership);
    return error;
}

static int on_leave(struct cm_job *job)
{
    struct cm_session *session = job->channel->session;
    struct cm_membership *membership = map_get(&session->memberships, job->in.leave.id);

    if (!membership)
        return -ENOENT;
    job->id = membership->id;
    call(job, "cm.leave", json_pack("{sI}", "membership", (json_int_t)membership->handle));
    job->out.events_reported = membership->events_reported;
    cm_membership_free(session, membership);
    return 0;
}

static int on_write_event(struct cm_job *job)
{
    const struct written_event *in = &job->in.written;

    if (!job->id->uid)
        return -EINVAL;
    return call(job, "cm.post",
                json_pack("{sI sI so}", "event", (json_int_t)in->event, "status",
                          (json_int_t)(uint32_t)in->status, "arg", field_hex(in->argument)));
}

#define ON_ID(type) .has_id = true, .id_at = offsetof(struct rdma_ucm_##type, id)
#define RESPONDS(type, member)                                                                     \
    .response_at = offsetof(struct rdma_ucm_##type, response),                                     \
    .response_size = sizeof(((union response *)0)->member)

/*
 * Linux has no GET_OPTION either, and RoCE no services to resolve. The rest are these again with
 * room for AF_IB, and librdmacm sends them only once it has bound such an address.
 */
static const struct kind {
    const char *verb;
    int (*run)(struct cm_job *job);
    const char *method; /* instead, where there is nothing to send or receive */
    bool has_id;
    uint16_t id_at;
    uint16_t response_at, response_size;
} kinds[] = {
    [RDMA_USER_CM_CMD_CREATE_ID] = {"rdma_create_id", on_create, RESPONDS(create_id, created)},
    [RDMA_USER_CM_CMD_DESTROY_ID] = {"rdma_destroy_id", on_destroy, ON_ID(destroy_id),
                                     RESPONDS(destroy_id, events_reported)},
    [RDMA_USER_CM_CMD_BIND_IP] = {"rdma_bind_addr", on_bind, ON_ID(bind_ip)},
    [RDMA_USER_CM_CMD_RESOLVE_IP] = {"rdma_resolve_addr", on_resolve, ON_ID(resolve_ip)},
    [RDMA_USER_CM_CMD_RESOLVE_ROUTE] = {"rdma_resolve_route", .method = "cm.route",
                                        ON_ID(resolve_route)},
    [RDMA_USER_CM_CMD_QUERY_ROUTE] = {"rdma_query_route", on_query, ON_ID(query),
                                      RESPONDS(query, route)},
    [RDMA_USER_CM_CMD_CONNECT] = {"rdma_connect", on_connect, ON_ID(connect)},
    [RDMA_USER_CM_CMD_LISTEN] = {"rdma_listen", on_listen, ON_ID(listen)},
    [RDMA_USER_CM_CMD_ACCEPT] = {"rdma_accept", on_accept, ON_ID(accept)},
    [RDMA_USER_CM_CMD_REJECT] = {"rdma_reject", on_reject, ON_ID(reject)},
    [RDMA_USER_CM_CMD_DISCONNECT] = {"rdma_disconnect", .method = "cm.disconnect",
                                     ON_ID(disconnect)},
    [RDMA_USER_CM_CMD_INIT_QP_ATTR] = {"rdma_init_qp_attr", on_qp_attributes, ON_ID(init_qp_attr),
                                       RESPONDS(init_qp_attr, attributes)},
    [RDMA_USER_CM_CMD_GET_EVENT] = {"rdma_get_cm_event", on_get_event, RESPONDS(get_event, event)},
    [RDMA_USER_CM_CMD_SET_OPTION] = {"rdma_set_option", on_set_option, ON_ID(set_option)},
    [RDMA_USER_CM_CMD_NOTIFY] = {"rdma_notify", on_notify, ON_ID(notify)},
    [RDMA_USER_CM_CMD_MIGRATE_ID] = {"rdma_migrate_id", on_migrate, ON_ID(migrate_id),
                                     RESPONDS(migrate_id, events_reported)},
    [RDMA_USER_CM_CMD_JOIN_IP_MCAST] = {"rdma_join_multicast", on_join, ON_ID(join_ip_mcast),
                                        RESPONDS(join_ip_mcast, created)},
    [RDMA_USER_CM_CMD_LEAVE_MCAST] = {"rdma_leave_multicast", on_leave,
                                      RESPONDS(destroy_id, events_reported)},
    [COMMAND_WRITE_EVENT] = {"rdma_write_cm_event", on_write_event, .has_id = true},
};

/* Any pointer in a command comes before its identifier, or is where the response goes. */
static size_t least_size(const struct kind *kind)
{
    return MAX(kind->has_id ? kind->id_at + sizeof(uint32_t) : 0,
               kind->response_size ? kind->response_at + sizeof(uint64_t) : 0);
}

static int run_command(const struct kind *kind, struct cm_job *job)
{
    uint32_t handle;

    job->channel = cm_channel_find(job->fd);
    if (!job->channel)
        return kind->run == on_get_event ? on_get_event(job) : -EBADF;
    memcpy(&handle, (const char *)&job->in + kind->id_at, sizeof(handle));
    job->id = map_get(&job->channel->session->ids, handle);
    if (kind->has_id && !job->id)
        return -ENOENT;
    return kind->run ? kind->run(job) : call(job, kind->method, json_object());
}

/* Ends the verb, on the channel's connection if there is one. The lock is held. */
static void leave_verb(int fd, int error)
{
    current_verb.error = error;
    const struct cm_channel *channel = verb_needs_record() ? cm_channel_find(fd) : NULL;

    if (channel && !channel->session->connection.broken)
        verb_record(&channel->session->connection, NULL);
    current_verb.name = NULL;
}

static int refuse_command(int fd, uint32_t command)
{
    /* librdmacm tries to bind an AF_IB address whenever it starts. */
    if (command == RDMA_USER_CM_CMD_BIND)
        return -EOPNOTSUPP;
    verb_begin("a call of librdmacm");
    cm_lock();
    leave_verb(fd, verb_refuse(-EOPNOTSUPP, "rdma_cm's command %u is %s", command,
                               command < COMMAND_WRITE_EVENT
                                   ? "for InfiniBand's own addresses and services"
                                   : "newer than this library"));
    cm_unlock();
    return -EOPNOTSUPP;
}

int cm_command_run(int fd, const void *bytes, size_t length)
{
    struct rdma_ucm_cmd_hdr header;
    struct cm_job job;
    void *response;

    if (length < sizeof(header))
        return -EINVAL;
    memcpy(&header, bytes, sizeof(header));
    if (header.in > length - sizeof(header))
        return -EINVAL;
    if (header.cmd >= ARRAY_SIZE(kinds) || !least_size(&kinds[header.cmd]))
        return refuse_command(fd, header.cmd);
    const struct kind *kind = &kinds[header.cmd];

    if (header.in < least_size(kind))
        return -EINVAL;
    /* Releases of librdmacm differ in the fields that end a command or a response. */
    memset(&job, 0, sizeof(job));
    memcpy(&job.in, (const char *)bytes + sizeof(header), MIN(header.in, sizeof(job.in)));
    memcpy(&response, (const char *)&job.in + kind->response_at, sizeof(response));
    if (kind->response_size && (!response || !header.out))
        return response ? -ENOSPC : -EFAULT;
    job.fd = fd;
    job.blocking = kind->run == on_get_event && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    verb_begin(kind->verb);
    cm_lock();
    int error = run_command(kind, &job);

    leave_verb(fd, error);
    reply_clear(&job.reply);
    cm_unlock();
    if (!error && kind->response_size)
        memcpy(response, &job.out, MIN(header.out, kind->response_size));
    return error;
}
