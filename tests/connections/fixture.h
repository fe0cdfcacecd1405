/*
 * A listener and a client in one process, through the stock librdmacm. They use 127.0.0.1, or
 * RNIC_TEST_ADDRESS, with which the same tests run on a kernel's device.
 */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>

#include "support/test.h"

#define WAIT_MS 30000
#define REJECT_NO_LISTENER 8
#define REJECT_BY_PROGRAM 28

extern struct rdma_event_channel *server_channel, *client_channel;
extern struct rdma_cm_id *listener, *server, *client;

/* What is left of an event once it is acknowledged. */
struct event {
    struct rdma_cm_id *id, *listen_id;
    int status;
    struct rdma_conn_param conn;
    struct rdma_ud_param ud;
    uint8_t private_data[UINT8_MAX];
};

#define assert_ok(call) ck_assert_msg((call) == 0, "%s: %s", #call, strerror(errno))
#define assert_fails(call, error)                                                                  \
    do {                                                                                           \
        ck_assert_int_eq(call, -1);                                                                \
        ck_assert_str_eq(strerror(errno), strerror(error));                                        \
    } while (0)

void open_channels(void);

/* Destroys whichever of the three identifiers exist, and both channels. */
void close_channels(void);

/* Destroys it with its queue pair, and sets it to NULL. */
void destroy(struct rdma_cm_id **id);

/* Parses an IPv4 or IPv6 address. The result lasts for a few more calls. */
struct sockaddr *address(const char *text, uint16_t port);
struct sockaddr *test_address(uint16_t port);

uint16_t port_of(struct rdma_cm_id *id);

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);

bool has_event(struct rdma_event_channel *channel, int wait_ms);

/* Takes the next event, which has to be of this type. */
struct event expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type);

/* Makes `listener`, on a free port of the wildcard address. */
void start_listener(enum rdma_port_space space, int backlog);

/* Returns an identifier on the client's channel with a route to this port. */
struct rdma_cm_id *routed_id(enum rdma_port_space space, uint16_t port);

void add_qp(struct rdma_cm_id *id);

/* Has a new `client` connect to `listener`, and makes its request `server`. */
struct event request(struct rdma_conn_param *offer);

/* Accepts `server`'s request, and returns the client's event. */
struct event establish(struct rdma_conn_param *answer);

/* Makes all three identifiers, and connects two. */
void connect_pair(void);

/* Sends a few bytes, and checks that they arrive. */
void assert_carries(struct rdma_cm_id *from, struct rdma_cm_id *to);

struct ibv_qp_attr attributes_of(struct rdma_cm_id *id);
