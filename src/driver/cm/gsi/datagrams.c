/* Posts QP1's sends and receives, and reads their completions. */
#include "cm/gsi/gsi.h"
#include "cm/protocol/message.h"
#include "mana/cqe.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

struct send_slot {
    struct mana_address_vector vector;
    uint8_t mad[CM_MAD_SIZE];
};

struct receive_slot {
    union {
        struct ip6_hdr ipv6;
        struct {
            uint8_t unused[MANA_UD_HEADER_SIZE - sizeof(struct iphdr)];
            struct iphdr ipv4;
        };
    };
    uint8_t mad[CM_MAD_SIZE];
};

struct send_wqe {
    struct mana_wqe_header header;
    struct mana_ud_send_oob oob;
    struct mana_sge vector, mad;
};
_Static_assert(sizeof(struct send_wqe) == GSI_WQE_SIZE, "send_wqe");

struct receive_wqe {
    struct mana_wqe_header header;
    struct mana_receive_oob oob;
    struct mana_sge slot, spill, unused;
};
_Static_assert(sizeof(struct receive_wqe) == GSI_WQE_SIZE, "receive_wqe");

static struct mana_sge sge_at(const struct gsi *gsi, uint64_t offset, uint32_t length)
{
    return (struct mana_sge){bus_mapping_address(gsi->buffers, offset), gsi->key, length};
}

bool gsi_send(struct gsi *gsi, const struct path *path, const uint8_t *mad)
{
    if (!gsi->running || gsi->sends_posted - gsi->sends_done == GSI_SEND_DEPTH)
        return false;
    uint64_t at =
        GSI_SEND_SLOTS_AT + (uint64_t)(gsi->sends_posted % GSI_SEND_DEPTH) * GSI_SLOT_SIZE;
    struct send_slot *slot = (void *)((uint8_t *)gsi->buffers->host + at);
    struct send_wqe wqe = {
        .header.flags = MANA_PUT(MANA_WQE_SGE_COUNT, 2) | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_24) |
                        MANA_WQE_OOB_IN_SGE |
                        MANA_PUT(MANA_WQE_DATA_UNIT, net_port_state(gsi->device->port)->path_mtu),
        .oob.control = MANA_PUT(MANA_SEND_TYPE, MANA_WQE_UD_SEND) | MANA_SEND_SIGNALED |
                       MANA_PUT(MANA_SEND_PSN, gsi->sends_posted),
        .oob.peer_qpn = MANA_GSI_QPN,
        .oob.qkey = MANA_GSI_QKEY,
        .vector = sge_at(gsi, at, sizeof(slot->vector)),
        .mad = sge_at(gsi, at + offsetof(struct send_slot, mad), CM_MAD_SIZE),
    };

    slot->vector = path_for_datagram(path);
    memcpy(slot->mad, mad, CM_MAD_SIZE);
    gsi->sends_posted++;
    gdma_queue_post(&gsi->sq, GDMA_SEND_QUEUE, &wqe, sizeof(wqe));
    return true;
}

/* A datagram longer than its receive would stop the queue pair, and anyone can send one. */
static void post_receive(struct gsi *gsi, uint32_t index)
{
    struct receive_wqe wqe = {
        .header.flags = MANA_PUT(MANA_WQE_SGE_COUNT, 2) | MANA_PUT(MANA_WQE_OOB_CODE, MANA_OOB_8),
        .slot = sge_at(gsi, (uint64_t)index * GSI_SLOT_SIZE, GSI_SLOT_SIZE),
        .spill = sge_at(gsi, GSI_SPILL_AT, GSI_SPILL_SIZE),
    };

    gdma_queue_post(&gsi->rq, GDMA_RECEIVE_QUEUE, &wqe, sizeof(wqe));
}

void gsi_post_receives(struct gsi *gsi)
{
    for (uint32_t index = 0; index < GSI_RECEIVE_DEPTH; index++)
        post_receive(gsi, index);
}

/*
 * No completion says which kind the header is, and the 20 bytes before an IPv4 one may be left from
 * an earlier datagram. So each slot's version is cleared after use.
 */
static void take_receive(struct gsi *gsi, uint32_t length)
{
    uint32_t index = gsi->receives_done++ % GSI_RECEIVE_DEPTH;
    uint8_t *shared = (uint8_t *)gsi->buffers->host + (size_t)index * GSI_SLOT_SIZE;
    struct receive_slot slot;

    memcpy(&slot, shared, sizeof(slot));
    shared[0] = 0;
    post_receive(gsi, index);

    struct in6_addr source = slot.ipv6.ip6_src, destination = slot.ipv6.ip6_dst;

    if (slot.ipv6.ip6_vfc >> 4 != 6) {
        source = net_address_from_bytes(AF_INET, &slot.ipv4.saddr);
        destination = net_address_from_bytes(AF_INET, &slot.ipv4.daddr);
    }
    gsi->events->received(gsi, &source, &destination, slot.mad,
                          length - MIN(length, MANA_UD_HEADER_SIZE));
}

void gsi_complete(void *owner, const void *entry)
{
    struct gsi *gsi = owner;
    const struct mana_cqe *cqe = entry;
    union mana_rdma_cqe view;

    if (!gsi->running)
        return;
    memcpy(&view, cqe->data, sizeof(view));
    uint32_t type = MANA_GET(MANA_CQE_TYPE, view.control);
    uint32_t code = MANA_GET(MANA_CQE_VENDOR_CODE, view.control);
    bool is_send = cqe->info & MANA_CQE_IS_SQ;

    if (type == MANA_CQE_ERROR || (is_send && code)) {
        gsi->running = false;
        gsi->events->failed(gsi, code);
    } else if (is_send && gsi->sends_done != gsi->sends_posted) {
        gsi->sends_done++;
        gsi->events->sent(gsi);
    } else if (!is_send && (type == MANA_CQE_UD_SEND || type == MANA_CQE_UD_SEND_IMMEDIATE)) {
        take_receive(gsi, view.ud_receive.length);
    } else {
        gsi->device->gdma.counters->impossible_entries++;
    }
}
