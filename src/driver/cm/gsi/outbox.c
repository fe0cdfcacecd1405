/* Holds datagrams until their next hop is known and QP1 has room. */
#include "cm/gsi/outbox.h"

#include "net/resolve.h"

#include <netinet/ip.h>
#include <stdlib.h>
#include <string.h>

/* Enough for a disconnect of each connection that a large program leaves behind. */
#define WAITING_MAX 16384

struct letter {
    struct list link;
    struct outbox *outbox;
    struct net_resolution *resolution;
    struct path path;
    uint8_t mad[CM_MAD_SIZE];
};

void outbox_init(struct outbox *outbox, struct device *device, struct gsi *gsi)
{
    *outbox = (struct outbox){.gsi = gsi, .device = device};
    list_init(&outbox->resolving);
    list_init(&outbox->ready);
}

void outbox_flush(struct outbox *outbox)
{
    list_for_each_safe (letter, &outbox->ready, struct letter, link) {
        if (net_port_find_gid(outbox->device->port, &letter->path.source) < 0)
            outbox->dropped++;
        else if (!gsi_send(outbox->gsi, &letter->path, letter->mad))
            return;
        list_remove(&letter->link);
        outbox->ready_count--;
        free(letter);
    }
}

static void make_ready(struct letter *letter, const struct net_next_hop *hop)
{
    struct outbox *outbox = letter->outbox;

    letter->path.own = hop->own;
    letter->path.route.hop_limit = hop->hop_limit;
    memcpy(letter->path.next_hop, hop->own ? outbox->device->mac : hop->mac, NET_MAC_SIZE);
    list_append(&outbox->ready, &letter->link);
    outbox->ready_count++;
    outbox_flush(outbox);
}

static void on_resolved(void *owner, int error, const struct net_next_hop *hop)
{
    struct letter *letter = owner;

    list_remove(&letter->link);
    letter->outbox->resolving_count--;
    if (!error) {
        make_ready(letter, hop);
        return;
    }
    letter->outbox->dropped++;
    free(letter);
}

void outbox_add(struct outbox *outbox, const struct cm_path *path, const uint8_t *mad)
{
    struct net_port *port = outbox->device->port;
    int source = net_port_find_gid(port, &path->local);
    bool own = net_port_find_gid(port, &path->remote) >= 0;
    bool room = outbox->ready_count < WAITING_MAX && (own || outbox->resolving_count < WAITING_MAX);
    struct letter *letter = source >= 0 && room ? malloc(sizeof(*letter)) : NULL;

    if (!letter) {
        outbox->dropped++;
        return;
    }
    *letter = (struct letter){
        .outbox = outbox,
        .path.source = path->local,
        .path.destination = path->remote,
        .path.route.flow_label = path->flow_label,
        .path.route.traffic_class = path->traffic_class,
    };
    memcpy(letter->mad, mad, CM_MAD_SIZE);
    if (own) {
        make_ready(letter, &(struct net_next_hop){.own = true, .hop_limit = IPDEFTTL});
    } else if (net_resolve(port, source, &path->remote, NET_RESOLVE_TIMEOUT_MS, on_resolved, letter,
                           &letter->resolution) == 0) {
        list_append(&outbox->resolving, &letter->link);
        outbox->resolving_count++;
    } else {
        outbox->dropped++;
        free(letter);
    }
}

bool outbox_is_done(const struct outbox *outbox)
{
    return !outbox->resolving_count && !outbox->ready_count &&
           outbox->gsi->sends_done == outbox->gsi->sends_posted;
}

void outbox_clear(struct outbox *outbox)
{
    list_for_each (letter, &outbox->resolving, struct letter, link)
        net_resolve_cancel(letter->resolution);
    list_splice(&outbox->ready, &outbox->resolving);
    list_for_each_safe (letter, &outbox->ready, struct letter, link)
        free(letter);
    outbox_init(outbox, outbox->device, outbox->gsi);
}
