/* Reads the parameters of each "cm." method, and answers it at once. */
#include "cm/methods.h"

#include "base/log.h"
#include "cm/describe.h"
#include "contract/version.h"
#include "service/call.h"
#include "service/json.h"
#include "service/method.h"
#include "service/params.h"

#include <errno.h>

#define QPN_MAX 0xffffff
#define RETRIES_MAX 7
#define ACK_TIMEOUT_MAX 31

/* What a program may post: newer headers' RDMA_CM_EVENT_USER and _INTERNAL. */
#define EVENT_USER 18
#define EVENT_INTERNAL 19

static void answer(struct call *call, int error, const struct refusal *why)
{
    if (!error) {
        call_done(call);
        return;
    }
    log_debug("%s: %s", call_method(call), why->text);
    call_fail(call, error, "%s", why->text);
}

/* These two come after the other parameters are read. They answer the call if they give NULL. */
static struct event_channel *find_channel(struct call *call)
{
    struct session *session = session_find(call_client(call));
    struct params params = call_params(call);
    uint32_t handle = param_u32(params, "channel");
    struct event_channel *channel = session ? map_get(&session->channels.objects, handle) : NULL;

    if (!channel)
        param_reject(params, "channel", "is %u, which this client does not have", handle);
    return call_refuse_bad_params(call) ? NULL : channel;
}

static struct id *find_id(struct call *call)
{
    struct session *session = session_find(call_client(call));
    struct params params = call_params(call);
    uint32_t handle = param_u32(params, "id");
    struct id *id = session ? map_get(&session->ids.objects, handle) : NULL;

    /* A request is not the client's until it has read the event. */
    if (!id || id->listener)
        param_reject(params, "id", "is %u, which this client does not have", handle);
    return call_refuse_bad_params(call) ? NULL : id;
}

static struct cm_address read_address(struct call *call, const char *name)
{
    struct params params = param_object(call_params(call), name);
    struct cm_address address = {
        .port = param_u16(params, "port"),
        .scope = param_u32_or(params, "scope", 0),
    };

    if (!net_address_parse(param_string(params, "address"), &address.ip))
        param_reject(params, "address", "is not an IPv4 or IPv6 address");
    return address;
}

static uint64_t optional(struct params params, const char *name, uint64_t max)
{
    return param_present(params, name) ? param_range(params, name, 0, max) : 0;
}

static uint8_t read_retries(struct params params, const char *name)
{
    uint8_t asked = optional(params, name, UINT8_MAX);

    return MIN(asked, RETRIES_MAX);
}

static void read_offer(struct params params, struct id_offer *offer)
{
    *offer = (struct id_offer){
        .terms.qpn = optional(params, "qp_num", UINT32_MAX) & QPN_MAX,
        .terms.qkey = optional(params, "qkey", UINT32_MAX),
        .terms.responder_resources = optional(params, "responder_resources", UINT8_MAX),
        .terms.initiator_depth = optional(params, "initiator_depth", UINT8_MAX),
        .terms.retry_count = read_retries(params, "retry_count"),
        .terms.rnr_retry_count = read_retries(params, "rnr_retry_count"),
        .terms.flow_control = optional(params, "flow_control", UINT8_MAX) != 0,
        .terms.srq = optional(params, "srq", UINT8_MAX) != 0,
        .reason = optional(params, "reason", UINT8_MAX),
    };
    if (param_present(params, "private_data"))
        offer->private_length = param_bytes_up_to(params, "private_data", offer->private_data,
                                                  sizeof(offer->private_data));
}

static void on_open(struct call *call)
{
    uint32_t version = param_u32(call_params(call), "version");
    struct refusal why = {"out of memory"};
    struct event_channel *channel;
    struct session *session;

    if (call_refuse_bad_params(call))
        return;
    int error = version == CONTRACT_VERSION
                    ? session_get(call_client(call), &session)
                    : refuse(&why, -EPROTONOSUPPORT, "the provider's version is %u and rnicd's %d",
                             version, CONTRACT_VERSION);

    if (!error)
        error = event_channel_open(session, &channel, &why);
    if (error)
        answer(call, error, &why);
    else
        call_reply_fds(call,
                       json_pack("{si s[s]}", "channel", channel->handle, "descriptors", "ready"),
                       &channel->client_fd, 1);
}

static void on_close(struct call *call)
{
    struct event_channel *channel = find_channel(call);

    if (!channel)
        return;
    event_channel_close(channel);
    call_done(call);
}

static void on_event(struct call *call)
{
    bool polling = param_flag(call_params(call), "polling");
    struct event_channel *channel = find_channel(call);

    if (!channel)
        return;
    json_t *event = event_take(channel, polling);

    call_reply(call, event ? event : json_object());
}

static void on_create(struct call *call)
{
    static const char *const names[] = {"tcp", "udp", "ib", NULL};
    static const enum cm_port_space spaces[] = {CM_SPACE_TCP, CM_SPACE_UDP, CM_SPACE_IB};
    struct params params = call_params(call);
    enum cm_port_space space = spaces[param_choice(params, "port_space", names)];
    uint32_t type = space == CM_SPACE_IB ? param_u32(params, "qp_type") : 0;

    if (space == CM_SPACE_IB && (type < IBV_QPT_RC || type > IBV_QPT_UD) &&
        type != IBV_QPT_XRC_SEND && type != IBV_QPT_XRC_RECV)
        param_reject(params, "qp_type", "is %u, which is not RC, UC, UD or XRC", type);
    struct event_channel *channel = find_channel(call);
    struct refusal why;
    struct id *id;

    if (!channel)
        return;
    int error = id_create(channel, space, &id, &why);

    if (!error && type)
        id->qp_type = type;
    if (error)
        answer(call, error, &why);
    else
        call_reply(call, json_pack("{si}", "id", id->handle));
}

static void on_destroy(struct call *call)
{
    struct id *id = find_id(call);

    if (!id)
        return;
    id_destroy(id);
    call_done(call);
}

static void on_migrate(struct call *call)
{
    struct id *id = find_id(call);
    struct event_channel *channel = id ? find_channel(call) : NULL;

    if (!channel)
        return;
    events_migrate(id, channel);
    list_for_each (request, &id->backlog, struct id, on_backlog)
        events_migrate(request, channel);
    call_done(call);
}

static void on_set(struct call *call)
{
    static const char *const names[] = {"tos", "reuseaddr", "afonly", "ack_timeout", NULL};
    struct params params = call_params(call);
    unsigned option = param_choice(params, "option", names);
    uint8_t value = param_range(params, "value", 0,
                                option == RDMA_OPTION_ID_ACK_TIMEOUT ? ACK_TIMEOUT_MAX : UINT8_MAX);
    struct id *id = find_id(call);
    struct refusal why;
    int error = 0;

    if (!id)
        return;
    if (option == RDMA_OPTION_ID_TOS) {
        id->path.traffic_class = value;
        id->traffic_class_set = true;
    } else if (option == RDMA_OPTION_ID_ACK_TIMEOUT) {
        id->path.ack_timeout = value;
        id->ack_timeout_set = true;
    } else if (option == RDMA_OPTION_ID_REUSEADDR &&
               (id->state == ID_IDLE || (value && id->state != ID_LISTENING))) {
        id->reuse_address = value;
    } else if (option == RDMA_OPTION_ID_AFONLY && (id->state == ID_IDLE || id->state == ID_BOUND)) {
        id->family_only = value;
    } else {
        error = id_refuse_state(id, "set this option", &why);
    }
    answer(call, error, &why);
}

static void on_bind(struct call *call)
{
    struct cm_address address = read_address(call, "source");
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(call, id_bind(id, &address, &why), &why);
}

static void on_resolve(struct call *call)
{
    struct params params = call_params(call);
    bool has_source = param_present(params, "source");
    struct cm_address source = has_source ? read_address(call, "source") : (struct cm_address){0};
    struct cm_address destination = read_address(call, "destination");
    uint32_t timeout_ms = param_u32_or(params, "timeout_ms", 0);
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(call,
               id_resolve_address(id, has_source ? &source : NULL, &destination, timeout_ms, &why),
               &why);
}

static void on_listen(struct call *call)
{
    uint32_t backlog = param_u32_or(call_params(call), "backlog", 0);
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(call, id_listen(id, backlog, &why), &why);
}

static void on_join(struct call *call)
{
    struct cm_address group = read_address(call, "group");
    uint32_t membership = param_range(call_params(call), "membership", 1, UINT32_MAX);
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(call, id_join(id, &group.ip, membership, &why), &why);
}

static void on_leave(struct call *call)
{
    uint32_t membership = param_range(call_params(call), "membership", 1, UINT32_MAX);
    struct id *id = find_id(call);

    if (!id)
        return;
    events_discard_join(id, membership);
    call_done(call);
}

static void on_post(struct call *call)
{
    struct params params = call_params(call);
    enum rdma_cm_event_type type = param_range(params, "event", EVENT_USER, EVENT_INTERNAL);
    int status = (int)param_u32(params, "status");
    uint64_t argument = param_u64(params, "arg");
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(
            call,
            event_post_asked(id, type, status, json_pack("{so}", "arg", json_hex(argument)), &why),
            &why);
}

static void on_query(struct call *call)
{
    struct id *id = find_id(call);

    if (id)
        call_reply(call, describe_route(id));
}

static void on_qp_attributes(struct call *call)
{
    enum ibv_qp_state state = param_u8(call_params(call), "qp_state");
    struct id *id = find_id(call);
    struct refusal why;
    json_t *attributes;

    if (!id)
        return;
    int error = describe_qp_attributes(id, state, &attributes, &why);

    if (error)
        answer(call, error, &why);
    else
        call_reply(call, attributes);
}

static void act(struct call *call, int (*action)(struct id *, struct refusal *))
{
    struct id *id = find_id(call);
    struct refusal why;

    if (id)
        answer(call, action(id, &why), &why);
}

static void act_on_offer(struct call *call,
                         int (*action)(struct id *, const struct id_offer *, struct refusal *))
{
    struct id_offer offer;
    struct refusal why;

    read_offer(call_params(call), &offer);
    struct id *id = find_id(call);

    if (id)
        answer(call, action(id, &offer, &why), &why);
}

#define HANDLER(name, how, action)                                                                 \
    static void name(struct call *call)                                                            \
    {                                                                                              \
        how(call, action);                                                                         \
    }

HANDLER(on_route, act, id_resolve_route)
HANDLER(on_connect, act_on_offer, id_connect)
HANDLER(on_accept, act_on_offer, id_accept)
HANDLER(on_reject, act_on_offer, id_reject)
HANDLER(on_establish, act, id_establish)
HANDLER(on_disconnect, act, id_disconnect)

int cm_methods_add(void)
{
    static const struct method methods[] = {
        {"cm.open", METHOD_ANYONE, on_open},
        {"cm.close", METHOD_ANYONE, on_close},
        {"cm.event", METHOD_ANYONE, on_event},
        {"cm.create", METHOD_ANYONE, on_create},
        {"cm.destroy", METHOD_ANYONE, on_destroy},
        {"cm.migrate", METHOD_ANYONE, on_migrate},
        {"cm.set", METHOD_ANYONE, on_set},
        {"cm.bind", METHOD_ANYONE, on_bind},
        {"cm.resolve", METHOD_ANYONE, on_resolve},
        {"cm.route", METHOD_ANYONE, on_route},
        {"cm.listen", METHOD_ANYONE, on_listen},
        {"cm.join", METHOD_ANYONE, on_join},
        {"cm.leave", METHOD_ANYONE, on_leave},
        {"cm.post", METHOD_ANYONE, on_post},
        {"cm.query", METHOD_ANYONE, on_query},
        {"cm.qp_attributes", METHOD_ANYONE, on_qp_attributes},
        {"cm.connect", METHOD_ANYONE, on_connect},
        {"cm.accept", METHOD_ANYONE, on_accept},
        {"cm.reject", METHOD_ANYONE, on_reject},
        {"cm.establish", METHOD_ANYONE, on_establish},
        {"cm.disconnect", METHOD_ANYONE, on_disconnect},
    };

    return methods_add(methods, ARRAY_SIZE(methods));
}
