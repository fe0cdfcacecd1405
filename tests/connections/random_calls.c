/* Seeded calls in any order, most of them wrong, after which a connection still works. */
#include <fcntl.h>

#include "fixture.h"

#define SLOTS 8
#define CALLS 3000
#define FIRST_PORT 7400

static struct rdma_cm_id *ids[SLOTS];
static struct rng rng;
static unsigned requests;

TEST_FIXTURE(open_channels, close_channels);

static struct rdma_event_channel *any_channel(void)
{
    return rng_chance(&rng, 50) ? server_channel : client_channel;
}

static struct sockaddr *any_address(void)
{
    static const char *const choices[] = {"127.0.0.1", "0.0.0.0", "::", "::1", "127.0.0.9"};

    return address(choices[rng_size(&rng, 4)], FIRST_PORT + rng_below(&rng, 2));
}

static void take_events(struct rdma_event_channel *channel)
{
    struct rdma_cm_event *event;

    while (rdma_get_cm_event(channel, &event) == 0) {
        struct rdma_cm_id *request = event->listen_id ? event->id : NULL;

        assert_ok(rdma_ack_cm_event(event));
        if (request) {
            struct rdma_cm_id **slot = &ids[rng_below(&rng, SLOTS)];

            requests++;
            destroy(slot);
            *slot = request;
        }
    }
    ck_assert_int_eq(errno, EAGAIN);
}

/* librdmacm itself crashes on these without a device. */
static void call_with_device(struct rdma_cm_id *id)
{
    struct rdma_conn_param offer = {.qp_num = 2 + rng_below(&rng, 20)};
    struct ibv_qp_attr attributes = {.qp_state = rng_below(&rng, 5)};
    int mask;

    if (rng_chance(&rng, 80) && rdma_resolve_route(id, WAIT_MS) != 0 &&
        rdma_connect(id, &offer) != 0)
        rdma_accept(id, &offer);
    else
        rdma_init_qp_attr(id, &attributes, &mask);
}

static void call(struct rdma_cm_id **slot)
{
    struct rdma_cm_id *id = *slot;
    uint64_t choice = rng_below(&rng, 24);

    if (!id)
        *slot = new_id(any_channel(), rng_chance(&rng, 75) ? RDMA_PS_TCP : RDMA_PS_UDP);
    else if (choice == 0)
        destroy(slot);
    else if (choice == 1 && rdma_bind_addr(id, any_address()) == 0)
        rdma_listen(id, (int)rng_below(&rng, 3));
    else if (choice == 2)
        assert_ok(rdma_migrate_id(id, any_channel()));
    else if (choice == 3)
        rdma_reject(id, NULL, 0);
    else if (choice == 4)
        rdma_disconnect(id);
    else if (choice == 5)
        rdma_notify(id, IBV_EVENT_COMM_EST);
    else if (choice == 6)
        rdma_establish(id);
    else if (choice < 14)
        take_events(any_channel());
    else if (id->verbs)
        call_with_device(id);
    else if (choice < 18)
        rdma_resolve_addr(id, NULL, any_address(), WAIT_MS);
}

TEST(random_calls_break_nothing)
{
    rng.state = test_seed();
    assert_ok(fcntl(server_channel->fd, F_SETFL, O_NONBLOCK));
    assert_ok(fcntl(client_channel->fd, F_SETFL, O_NONBLOCK));
    for (unsigned made = 0; made < CALLS || !requests; made++)
        call(&ids[rng_below(&rng, SLOTS)]);
    for (int i = 0; i < SLOTS; i++)
        destroy(&ids[i]);
    connect_pair();
    assert_carries(client, server);
}
