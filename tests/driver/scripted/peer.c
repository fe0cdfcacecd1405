/* Calls the provider's methods over a socket, turning the daemon's loop while it waits. */
#include "scripted/daemon.h"

#include "contract/event.h"
#include "contract/version.h"
#include "service/service.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void peer_connect(struct peer *peer)
{
    int ends[2];

    require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends));
    require(!service_add_connection(ends[0]));
    *peer = (struct peer){.socket = ends[1], .events = -1};
}

void peer_disconnect(struct peer *peer)
{
    close(peer->socket);
    if (peer->events >= 0)
        close(peer->events);
    descriptors_close(&peer->fds);
    json_decref(peer->result);
}

void peer_send(struct peer *peer, const char *method, const char *format, ...)
{
    char params[2048], line[sizeof(params) + 128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(params, sizeof(params), format, arguments);
    va_end(arguments);
    snprintf(line, sizeof(line), "{'jsonrpc':'2.0','id':1,'method':'%s','params':{%s}}\n", method,
             params);
    for (char *quote = line; (quote = strchr(quote, '\''));)
        *quote = '"';
    send(peer->socket, line, strlen(line), MSG_NOSIGNAL);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

/* Calls are made one at a time, so a read holds one answer, whole. */
int64_t peer_receive(struct peer *peer)
{
    char line[8192];

    descriptors_close(&peer->fds);
    json_decref(peer->result);
    peer->result = NULL;
    run_until(is_readable(peer->socket));
    ssize_t length = descriptors_receive(peer->socket, line, sizeof(line), &peer->fds);

    if (length <= 0)
        return -ECONNRESET;
    json_t *answer = json_loadb(line, (size_t)length, 0, NULL);
    const char *message = "";
    int error = EBADMSG;

    require(answer);
    peer->result = json_incref(json_object_get(answer, "result"));
    json_unpack(answer, "{s{ss s?{si}}}", "error", "message", &message, "data", "errno", &error);
    snprintf(daemon_refusal, sizeof(daemon_refusal), "%s", message);
    json_decref(answer);
    return peer->result ? json_integer_value(json_object_iter_value(json_object_iter(peer->result)))
                        : -error;
}

int peer_open(struct peer *peer)
{
    peer_connect(peer);
    int error =
        (int)peer_call(peer, "context.open", "'version':%d,'device':'rnic0'", CONTRACT_VERSION);

    if (!error)
        peer->events = descriptors_take(&peer->fds, 1);
    return error;
}

int peer_next_event(const struct peer *peer, int64_t *element)
{
    struct contract_event event = {0};

    run_until(is_readable(peer->events));
    ssize_t length = recv(peer->events, &event, sizeof(event), 0);

    if (element)
        *element = event.element;
    return length > 0 ? (int)event.type : -1;
}

int64_t peer_create_cq(struct peer *peer)
{
    return peer_call(peer, "cq.create", "'cqe':16,'bytes':4096");
}

int64_t peer_create_qp(struct peer *peer, int64_t pd, int64_t cq)
{
    return peer_call(peer, "qp.create",
                     "'pd':%" PRId64 ",'qp_type':2,'send_cq':%" PRId64 ",'recv_cq':%" PRId64
                     ",'max_send_wr':8,'max_recv_wr':8,'max_send_sge':1,'max_recv_sge':1,"
                     "'max_inline_data':0,'send_bytes':4096,'recv_bytes':8192,'read_bytes':4096",
                     pd, cq, cq);
}

int64_t peer_modify_qp(struct peer *peer, int64_t qp, enum ibv_qp_state to, const char *changes)
{
    static const int masks[IBV_QPS_ERR + 1] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC,
    };
    json_t *params = json_pack(
        "{sI si si si si si si si si si si si si si si si s{si si si ss si si si si}}", "qp",
        (json_int_t)qp, "mask", IBV_QP_STATE | masks[to], "qp_state", to, "pkey_index", 0,
        "port_num", 1, "qp_access_flags", 6, "path_mtu", IBV_MTU_1024, "dest_qp_num", 0x1234,
        "rq_psn", 0x111, "sq_psn", 0x222, "max_dest_rd_atomic", 2, "max_rd_atomic", 3,
        "min_rnr_timer", 12, "timeout", 14, "retry_cnt", 6, "rnr_retry", 5, "ah_attr", "is_global",
        1, "port_num", 1, "sl", 0, "dgid", "::ffff:127.0.0.1", "sgid_index", 0, "flow_label", 0,
        "hop_limit", 9, "traffic_class", 0x60);
    json_t *changed = json_loads(changes, 0, NULL);

    require(!json_object_update_recursive(params, changed));
    char *text = json_dumps(params, JSON_COMPACT | JSON_EMBED);

    peer_send(peer, "qp.modify", "%s", text);
    free(text);
    json_decref(changed);
    json_decref(params);
    return peer_receive(peer);
}

static unsigned int failures;

/* A handle that could not be made becomes one that names nothing. */
static int64_t noted(int64_t outcome)
{
    failures += outcome < 0;
    return MAX(outcome, 0);
}

/* Its 600 pages take two messages. */
static int64_t register_memory(struct peer *peer, const char *method, int64_t pd, int64_t mr)
{
    const char *range = "'address':'0x10000','length':'0x258000','iova':'0x10000'";
    char mapping[32] = "";

    if (script.client_maps)
        snprintf(mapping, sizeof(mapping), ",'mapping':%" PRId64,
                 noted(peer_call(peer, "mapping.create", "%s,'writable':true", range)));
    return noted(peer_call(peer, method, "'pd':%" PRId64 ",'mr':%" PRId64 ",%s,'access':7%s", pd,
                           mr, range, mapping));
}

static void destroy(struct peer *peer, const char *kind, int64_t handle)
{
    char method[32];

    snprintf(method, sizeof(method), "%s.destroy", kind);
    noted(peer_call(peer, method, "'%s':%" PRId64, kind, handle));
}

static void use_extensions(struct peer *peer, int64_t pd, int64_t mr, int64_t cq)
{
    int64_t mw = noted(peer_call(peer, "mw.create", "'pd':%" PRId64 ",'type':2", pd));
    int64_t srq =
        noted(peer_call(peer, "srq.create",
                        "'pd':%" PRId64 ",'max_wr':8,'max_sge':1,'bytes':4096,'stride':32", pd));

    register_memory(peer, "mr.modify", pd, mr);
    noted(peer_call(peer, "cq.resize", "'cq':%" PRId64 ",'cqe':100,'bytes':8192", cq));
    noted(peer_call(peer, "srq.modify", "'srq':%" PRId64 ",'srq_limit':2", srq));
    destroy(peer, "srq", srq);
    destroy(peer, "mw", mw);
}

unsigned int peer_use_everything(struct peer *peer)
{
    failures = 0;
    noted(peer_call(peer, "context.port", "'port':1"));
    int64_t pd = noted(peer_call(peer, "pd.create", " "));
    int64_t mr = register_memory(peer, "mr.create", pd, 0);
    int64_t channel = noted(peer_call(peer, "channel.create", " "));
    int64_t cq =
        noted(peer_call(peer, "cq.create", "'cqe':16,'bytes':4096,'channel':%" PRId64, channel));
    int64_t qp = noted(peer_create_qp(peer, pd, cq));

    for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
        noted(peer_modify_qp(peer, qp, state, "{}"));
    if (script.extended)
        use_extensions(peer, pd, mr, cq);
    destroy(peer, "qp", qp);
    destroy(peer, "cq", cq);
    destroy(peer, "channel", channel);
    destroy(peer, "mr", mr);
    destroy(peer, "pd", pd);
    return failures;
}
