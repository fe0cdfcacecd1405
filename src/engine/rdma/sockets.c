/* Passes segments between connected queue pairs and their engine's sockets. */
#include "engine/rdma/sockets.h"

#include "engine/rdma/queue_pair.h"

static void report_trouble(struct udp_sender *sender, const struct ext_fault *trouble)
{
    struct engine *engine = container_of(sender, struct engine_sockets, sender)->engine;

    engine->host->notify(engine->host,
                         &(struct notice){NOTICE_TROUBLE, engine->links.own, .fault = *trouble});
}

static void report_missteering(struct engine *engine, uint32_t qpn)
{
    engine->host->notify(engine->host,
                         &(struct notice){NOTICE_MISSTEERED, engine->links.own, .peer = qpn});
}

static void deliver(struct udp_reader *reader, const struct route *route,
                    struct roce_packet *segment)
{
    struct engine_sockets *sockets = container_of(reader, struct engine_sockets, reader);
    struct engine *engine = sockets->engine;
    struct engine_qp *qp = map_get(&engine->host->qps, segment->qpn);
    uint64_t *counters = engine->counters->extended;

    if (unlikely(!qp || qp->engine != engine || qp->type != QP_RC)) {
        /* The kernel steers a joined datagram by its first packet. Ours share a flow with this. */
        counters[EXT_PORT_UNDELIVERABLE]++;
        if (sockets->leading_qpn &&
            directory_find_qp(engine->host->directory, segment->qpn).engine != engine->links.own)
            report_missteering(engine, sockets->leading_qpn);
        sockets->leading_qpn = 0;
        return;
    }
    sockets->leading_qpn = qp->qpn;
    if (unlikely(!qp_receives(qp) || segment->service == ROCE_UD))
        counters[EXT_PORT_UNDELIVERABLE]++;
    else if (unlikely(!route_is_reverse(route, &qp->attributes.path)))
        counters[EXT_PORT_WRONG_SOURCE]++;
    else if (unlikely(!roce_icrc_fits_peer(&qp->icrc_peer, segment->identification)))
        counters[EXT_PORT_ICRC_ERRORS]++;
    else
        connection_take_packets(qp, segment);
}

/* NULL with no memory. Most of it is buffers, which take none until they are used. */
static struct engine_sockets *sockets_of(struct engine *engine)
{
    const struct directory *directory = engine->host->directory;
    struct engine_sockets *sockets = engine->sockets;

    if (sockets || !(sockets = calloc(1, sizeof(*sockets))))
        return sockets;
    sockets->engine = engine;
    sockets->sender.counters = sockets->reader.counters = engine->counters;
    sockets->sender.outlets = (struct outlets){sockets->outlets, ENGINE_OUTLETS,
                                               directory->interface, directory->network};
    sockets->sender.troubled = report_trouble;
    sockets->reader.deliver = deliver;
    return engine->sockets = sockets;
}

static struct route route_of(struct engine_qp *qp)
{
    struct route route = qp->attributes.path;

    route.ipv6 = !gid_is_ipv4(route.source_gid);
    route.source_port = qp->status->source_port;
    route.hop_limit = qp->status->hop_limit;
    route.traffic_class = qp->status->traffic_class | roce_path_ecn(&qp->roce);
    return route;
}

bool sockets_reach(struct engine_qp *qp)
{
    struct engine *engine = qp->engine;
    const struct directory *directory = engine->host->directory;
    const struct route route = route_of(qp);

    /* The adapter's own engine has the adapter's sockets at hand. */
    if (!directory->network || !engine_id_page(engine->links.own) ||
        directory_has_address(directory, route.destination_gid))
        return false;
    if (engine_has_flag(engine, DIRECTORY_INTERCEPTS)) {
        if (engine->sockets)
            outlets_close(&engine->sockets->sender.outlets, NULL); /* for the adapter to use */
        return false;
    }
    struct engine_sockets *sockets = sockets_of(engine);

    if (!sockets || !directory_has_address(directory, route.source_gid))
        return false;
    sockets->failed = !outlets_find(&sockets->sender.outlets, &route, engine_now(engine));
    return !sockets->failed;
}

void sockets_flush(struct engine_sockets *sockets)
{
    struct outgoing *packets = sockets->burst.packets, first = packets[0];

    /* Only a datagram's last packet may be shorter. Our reader takes it first all the same. */
    if (sockets->joins_ack && sockets->burst.count == 2 &&
        roce_is_answer_and_ack(packets[1].bytes, first.bytes)) {
        packets[0] = packets[1];
        packets[1] = first;
    }
    if (sockets->burst.count)
        sockets->failed = !udp_send(&sockets->sender, &sockets->route, sockets->burst.packets,
                                    sockets->burst.count, engine_now(sockets->engine));
    sockets->joins_ack &= !sockets->burst.count;
    sockets->burst.count = 0;
}

void sockets_reserve(struct engine_qp *qp, struct roce_packet *segment)
{
    struct engine_sockets *sockets = qp->engine->sockets;

    if (sockets->sending_qpn != qp->qpn || !burst_has_room(&sockets->burst, segment))
        sockets_flush(sockets);
    if (unlikely(sockets->failed))
        connection_reroute(qp);
    segment->payload = sockets->payload;
}

void sockets_send(struct engine_qp *qp, const struct roce_packet *segment)
{
    struct engine_sockets *sockets = qp->engine->sockets;

    if (!sockets->burst.count) {
        sockets->sending_qpn = qp->qpn;
        sockets->route = route_of(qp);
    }
    burst_add(&sockets->burst, *segment);
}

/* The program has closed it. */
static void lose_inlets(struct engine_sockets *sockets)
{
    for (; sockets->inlet_count; sockets->inlet_count--)
        held_close(&sockets->inlets[sockets->inlet_count - 1].socket);
    report_missteering(sockets->engine, 0);
}

bool sockets_poll(struct engine_sockets *sockets)
{
    const struct link *uplink = map_get(&sockets->engine->links.by_peer, ENGINE_UPLINK);

    unsigned datagrams = 0;

    /* What the adapter has taken from an inlet came first. */
    if (uplink && uplink->ring.mapping && ring_has_input(&uplink->ring))
        return false;
    for (unsigned i = 0; i < sockets->inlet_count; i++) {
        int fd = held_fd(&sockets->inlets[i].socket);

        if (likely(fd >= 0))
            datagrams += udp_read(&sockets->reader, fd, sockets->inlets[i].gid);
        else
            lose_inlets(sockets);
    }
    return datagrams;
}

void sockets_close(struct engine_sockets *sockets)
{
    if (!sockets)
        return;
    outlets_close(&sockets->sender.outlets, NULL);
    for (; sockets->inlet_count; sockets->inlet_count--)
        held_close(&sockets->inlets[sockets->inlet_count - 1].socket);
}

void sockets_add_inlet(struct engine *engine, const uint8_t gid[16], int fd)
{
    struct engine_sockets *sockets = sockets_of(engine);
    struct inlet *inlet = sockets ? sockets->inlets : NULL;

    /* An address that has come back has a new one. */
    while (inlet && inlet < sockets->inlets + sockets->inlet_count &&
           memcmp(inlet->gid, gid, sizeof(inlet->gid)) != 0)
        inlet++;
    bool has_room = inlet && inlet < sockets->inlets + ENGINE_INLETS;
    struct held socket;

    if (held_adopt(&socket, fd) < 0) {
        report_missteering(engine, 0);
    } else if (!has_room) {
        held_close(&socket);
        report_missteering(engine, 0);
    } else {
        held_close(&inlet->socket);
        *inlet = (struct inlet){.socket = socket};
        memcpy(inlet->gid, gid, sizeof(inlet->gid));
        sockets->inlet_count = MAX(sockets->inlet_count, (unsigned)(inlet - sockets->inlets) + 1);
        engine->links.unsettled = true;
    }
}
