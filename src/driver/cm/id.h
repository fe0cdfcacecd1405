/* An rdma_cm identifier: the socket-like end of a connection, a listener or a datagram service. */
#pragma once

#include "cm/device.h"
#include "cm/event_channel.h"
#include "cm/protocol/ip_header.h"

#define ID_DEFAULT_ACK_TIMEOUT 17 /* 0.54 s, as Linux has on RoCE */
#define ID_BACKLOG_MAX 1024

enum id_state {
    ID_IDLE,
    ID_BOUND,
    ID_RESOLVING,
    ID_ADDRESS_RESOLVED,
    ID_ROUTE_RESOLVED,
    ID_LISTENING,
    ID_CONNECTED, /* it has a connection, in any state */
    ID_DEVICE_REMOVED,
};

struct id {
    struct session *session;
    uint32_t handle;
    enum cm_port_space space;
    enum ibv_qp_type qp_type;
    enum id_state state;
    struct event_channel *channel;
    struct list on_channel;
    struct list events; /* unread */

    struct cm_address source, destination;
    struct port_users *port; /* the source port that it holds; NULL for an accepted request */
    struct list on_port;
    struct port_users *served_port; /* of an accepted request: its listener's */
    struct cm_device *cm_device;    /* NULL while bound to no device */
    struct list on_cm_device;
    struct cm_path path;
    struct net_resolution *resolution;
    struct cm_connection *connection;

    bool reuse_address, family_only;
    bool traffic_class_set, ack_timeout_set; /* in `path`, by the program */

    struct list backlog; /* a listener's unread requests */
    uint32_t backlog_count, backlog_limit;
    struct id *listener; /* of a request that is unread */
    struct list on_backlog;
    bool unanswered; /* a request not yet accepted: librdmacm can take no other event for it */
};

static inline bool id_is_datagram(const struct id *id)
{
    return id->qp_type == IBV_QPT_UD;
}

/* id.c */

/* Its queue pair's type is UD in the UDP space, and otherwise RC until it is set. */
int id_create(struct event_channel *channel, enum cm_port_space space, struct id **out,
              struct refusal *why);

/* Ends its connection, and a listener's unread requests. */
void id_destroy(struct id *id);

/* Binds it to a device, or with NULL to none. */
void id_attach(struct id *id, struct cm_device *cm_device);

/* Ends all that it does on a device that is stopping, and tells its program. */
void id_lose_device(struct id *id);

/* Returns its state's name, which for a connected one is its connection's. */
const char *id_state_name(const struct id *id);

/* Refuses `action`, such as "listen", because of the identifier's state. */
int id_refuse_state(const struct id *id, const char *action, struct refusal *why);

/* Keeps an explanation of an event that tells its program of a failure. */
void id_explain(const struct id *id, const char *event, const char *message);

/* addressing.c */

void addressing_open(struct net *net);

/* Port 0 takes a free one. A wildcard or loopback address binds to no device. */
int id_bind(struct id *id, const struct cm_address *address, struct refusal *why);

/* Chooses the device and finds the next hop. An event follows. `source` may be NULL. */
int id_resolve_address(struct id *id, const struct cm_address *source,
                       const struct cm_address *destination, uint32_t timeout_ms,
                       struct refusal *why);

int id_resolve_route(struct id *id, struct refusal *why);

/* An event follows, with the way to the group and the program's `membership` number. */
int id_join(struct id *id, const struct in6_addr *group, uint32_t membership, struct refusal *why);

/* Returns the port's path MTU as an enum ibv_mtu. */
uint8_t cm_device_mtu(const struct cm_device *cm_device);

/* listener.c */

int id_listen(struct id *id, uint32_t backlog, struct refusal *why);

/* The agent's `request`: makes an identifier for it on the listener's channel. */
int id_take_request(struct cm_connection *connection, const struct cm_message *message);

/* Frees its place in its listener's backlog, if it has one. */
void id_leave_backlog(struct id *id);

/* conversation.c */

/* Whether a REQ or a SIDR_REQ is for the listener's type of queue pair. */
bool id_suits_request(const struct id *listener, const struct cm_message *request);

/* What a program says when it connects, accepts or rejects. */
struct id_offer {
    struct cm_terms terms;
    uint16_t reason;
    size_t private_length;
    uint8_t private_data[UINT8_MAX];
};

int id_connect(struct id *id, const struct id_offer *offer, struct refusal *why);
int id_accept(struct id *id, const struct id_offer *offer, struct refusal *why);
int id_reject(struct id *id, const struct id_offer *offer, struct refusal *why);
int id_disconnect(struct id *id, struct refusal *why);
int id_establish(struct id *id, struct refusal *why);

/* The agent's `notify`: turns a notice into an event. */
void id_take_notice(struct cm_connection *connection, enum cm_notice notice,
                    const struct cm_message *message);
