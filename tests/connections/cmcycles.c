/*
 * Usage: cmcycles ROUNDS AT_ONCE. In each round, opens that many connections to itself, sends a
 * message on each while all are open, and disconnects them. Prints what the process then holds.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <malloc.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define RESOLVE_MS 30000
#define MOST_AT_ONCE 10000

struct pair {
    struct rdma_cm_id *client, *server;
    uint64_t sent, received;
};

static struct rdma_event_channel *server_channel, *client_channel;
static struct sockaddr_in place = {.sin_family = AF_INET};
static struct ibv_comp_channel *completions;
static struct ibv_cq *cq;
static struct ibv_mr *region;
static struct pair pairs[MOST_AT_ONCE];

#define MUST(call)                                                                                 \
    do {                                                                                           \
        if (call)                                                                                  \
            err(1, "%s", #call);                                                                   \
    } while (0)

static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type wanted)
{
    enum rdma_cm_event_type type;
    struct rdma_cm_event *event;
    struct rdma_cm_id *id;

    do {
        MUST(rdma_get_cm_event(channel, &event));
        type = event->event;
        id = event->id;
        MUST(rdma_ack_cm_event(event));
    } while (type == RDMA_CM_EVENT_TIMEWAIT_EXIT);
    if (type != wanted)
        errx(1, "%s came in place of %s", rdma_event_str(type), rdma_event_str(wanted));
    return id;
}

static void add_qp(struct rdma_cm_id *id)
{
    if (!cq) {
        MUST(!(completions = ibv_create_comp_channel(id->verbs)));
        MUST(!(cq = ibv_create_cq(id->verbs, 4, NULL, completions, 0)));
        MUST(!(region = ibv_reg_mr(ibv_alloc_pd(id->verbs), pairs, sizeof(pairs),
                                   IBV_ACCESS_LOCAL_WRITE)));
    }
    struct ibv_qp_init_attr wanted = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};

    MUST(rdma_create_qp(id, region->pd, &wanted));
}

static void open_pair(struct pair *pair)
{
    MUST(rdma_create_id(client_channel, &pair->client, NULL, RDMA_PS_TCP));
    MUST(rdma_resolve_addr(pair->client, NULL, (struct sockaddr *)&place, RESOLVE_MS));
    expect(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    MUST(rdma_resolve_route(pair->client, RESOLVE_MS));
    expect(client_channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_qp(pair->client);
    MUST(rdma_connect(pair->client, NULL));
    pair->server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST);
    add_qp(pair->server);
    MUST(rdma_accept(pair->server, NULL));
    expect(client_channel, RDMA_CM_EVENT_ESTABLISHED);
    expect(server_channel, RDMA_CM_EVENT_ESTABLISHED);
}

static void take_completion(void)
{
    struct ibv_wc completion;
    struct ibv_cq *ready;
    void *context;

    while (ibv_poll_cq(cq, 1, &completion) != 1) {
        MUST(ibv_req_notify_cq(cq, 0));
        if (ibv_poll_cq(cq, 1, &completion) == 1)
            break;
        MUST(ibv_get_cq_event(completions, &ready, &context));
        ibv_ack_cq_events(cq, 1);
    }
    if (completion.status)
        errx(1, "a message failed: %s", ibv_wc_status_str(completion.status));
}

static void send_on(struct pair *pair)
{
    static uint64_t serial;

    pair->sent = ++serial;
    MUST(rdma_post_recv(pair->server, NULL, &pair->received, sizeof(serial), region));
    MUST(
        rdma_post_send(pair->client, NULL, &pair->sent, sizeof(serial), region, IBV_SEND_SIGNALED));
    take_completion();
    take_completion();
    if (pair->received != serial)
        errx(1, "a message went astray");
}

static void close_pair(struct pair *pair)
{
    MUST(rdma_disconnect(pair->client));
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
    MUST(rdma_disconnect(pair->server));
    expect(client_channel, RDMA_CM_EVENT_DISCONNECTED);
    rdma_destroy_qp(pair->client);
    rdma_destroy_qp(pair->server);
    MUST(rdma_destroy_id(pair->client));
    MUST(rdma_destroy_id(pair->server));
}

static void print_holdings(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int descriptors = 0;

    MUST(!folder);
    while (readdir(folder))
        descriptors++;
    closedir(folder);
    printf("{\"descriptors\": %d, \"heap\": %zu}\n", descriptors, mallinfo2().uordblks);
}

int main(int argc, char **argv)
{
    long rounds = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long at_once = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    struct rdma_cm_id *listener;

    if (rounds < 1 || at_once < 1 || at_once > MOST_AT_ONCE)
        errx(2, "usage: cmcycles ROUNDS AT_ONCE");
    MUST(!(server_channel = rdma_create_event_channel()));
    MUST(!(client_channel = rdma_create_event_channel()));
    MUST(rdma_create_id(server_channel, &listener, NULL, RDMA_PS_TCP));
    MUST(rdma_listen(listener, 1));
    place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    place.sin_port = rdma_get_src_port(listener);
    while (rounds--) {
        for (long i = 0; i < at_once; i++)
            open_pair(&pairs[i]);
        for (long i = 0; i < at_once; i++)
            send_on(&pairs[i]);
        for (long i = 0; i < at_once; i++)
            close_pair(&pairs[i]);
    }
    print_holdings();
    return 0;
}
