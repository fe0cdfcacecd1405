/* Sends and delivers datagrams. Nothing that a sender does can fail the receiving queue pair. */
#include "rdma/datagram.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "mana/rdma_commands.h"
#include "rdma/carrier.h"
#include "rdma/device.h"
#include "rdma/mode.h"
#include "rdma/requester.h"
#include "rdma/responder.h"

enum {
    DATAGRAMS_A_TURN = 64,
    HEADERS_AFTER_IP = 8 + 12 + 8 + 4, /* UDP, BTH, DETH and the ICRC */
};

#define QKEY_OF_SENDER (1U << 31)

/* The first 40 bytes of a receive: the IPv6 header, or the IPv4 header at their end. */
union network_header {
    struct ip6_hdr ipv6;
    struct {
        uint8_t unused[20];
        struct iphdr ipv4;
    };
    uint16_t words[MANA_UD_HEADER_SIZE / 2];
};

static void build_header(union network_header *header, const struct datagram *datagram)
{
    const struct path *path = &datagram->path;
    uint16_t size = HEADERS_AFTER_IP + (datagram->has_immediate ? sizeof(uint32_t) : 0) +
                    align_up(datagram->length, 4);
    uint32_t sum = 0;

    memset(header, 0, sizeof(*header));
    if (path->ipv6) {
        header->ipv6.ip6_flow =
            htonl(6U << 28 | (uint32_t)path->traffic_class << 20 | (path->flow_label & 0xfffff));
        header->ipv6.ip6_plen = htons(size);
        header->ipv6.ip6_nxt = IPPROTO_UDP;
        header->ipv6.ip6_hlim = path->hop_limit;
        memcpy(&header->ipv6.ip6_src, path->source_gid, sizeof(path->source_gid));
        memcpy(&header->ipv6.ip6_dst, path->destination_gid, sizeof(path->destination_gid));
        return;
    }
    header->ipv4 = (struct iphdr){
        .version = IPVERSION,
        .ihl = sizeof(header->ipv4) / 4,
        .tos = path->traffic_class,
        .tot_len = htons(size + sizeof(header->ipv4)),
        .frag_off = htons(IP_DF),
        .ttl = path->hop_limit,
        .protocol = IPPROTO_UDP,
    };
    memcpy(&header->ipv4.saddr, path->source_gid + 12, sizeof(header->ipv4.saddr));
    memcpy(&header->ipv4.daddr, path->destination_gid + 12, sizeof(header->ipv4.daddr));
    for (size_t i = 0; i < ARRAY_SIZE(header->words); i++)
        sum += header->words[i];
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    header->ipv4.check = (uint16_t)~sum;
}

static void place(struct qp *qp, const struct datagram *datagram)
{
    const struct message message = {
        .operation = OPERATION_SEND,
        .has_immediate = datagram->has_immediate,
        .solicited = datagram->solicited,
        .immediate = datagram->immediate,
        .psn = datagram->psn,
    };
    union network_header header;
    const struct iovec pieces[] = {{&header, sizeof(header)},
                                   {(void *)datagram->payload, datagram->length}};

    build_header(&header, datagram);
    enum verdict verdict = responder_copy(qp, &message, 0, pieces, ARRAY_SIZE(pieces), true);

    if (verdict == VERDICT_ACCEPTED) {
        qp_count_message(qp, false, OPERATION_SEND, datagram->length);
        responder_end_receive(
            qp, 0, &(struct arrival){&message, sizeof(header) + datagram->length, datagram});
    } else if (verdict != VERDICT_NOT_READY) {
        /* One that is too long is dropped, and the receive waits for the next. */
        qp->refusal_fails_receive = verdict != VERDICT_INVALID;
        qp->refusal.peer_qpn = datagram->source_qpn;
        memcpy(qp->refusal.peer_gid, datagram->path.source_gid, sizeof(qp->refusal.peer_gid));
        responder_fail(qp);
    }
}

void datagram_deliver(struct rdma *rdma, const struct datagram *datagram)
{
    struct qp *qp = rdma_find_qp(rdma, datagram->destination_qpn);

    if (!qp || qp_is_connected_type(qp) || !qp_receives(qp))
        rdma->counters.extended[EXT_PORT_UNDELIVERABLE]++;
    else if (datagram->qkey != (qp->type == QP_GSI ? MANA_GSI_QKEY : qp->attributes.qkey))
        rdma->counters.extended[EXT_PORT_QKEY_VIOLATIONS]++;
    else
        place(qp, datagram);
}

/* The Q_Key's top bit asks for the QP's own, so that only privileged QPs can send such keys. */
static uint32_t qkey_to_send(const struct qp *qp, uint32_t asked)
{
    if (qp->type == QP_GSI)
        return MANA_GSI_QKEY;
    return asked & QKEY_OF_SENDER ? qp->attributes.qkey : asked;
}

/* InfiniBand has a message longer than the MTU succeed, with nothing sent. The log still tells. */
static bool fits_mtu(struct qp *qp, const struct request *request)
{
    uint32_t stated = MANA_GET(MANA_WQE_DATA_UNIT, request->wqe.header.flags);
    uint32_t mtu = stated && stated < DATAGRAM_MAX ? stated : DATAGRAM_MAX;

    if (request->message.length <= mtu)
        return true;
    qp_record_fault(qp, &(struct ext_fault){
                            .peer_qpn = request->datagram.qpn,
                            .reason = EXT_FAULT_MESSAGE_LENGTH,
                            .operation = MANA_WQE_UD_SEND,
                            .length = request->message.length,
                            .detail = {mtu},
                        });
    return false;
}

static void send_oldest(struct qp *qp, struct request *request)
{
    struct rdma *rdma = qp->rdma;
    const struct message *message = &request->message;
    struct datagram datagram = {
        .path = request->datagram.path,
        .source_qpn = qp->qpn,
        .destination_qpn = request->datagram.qpn,
        .qkey = qkey_to_send(qp, request->datagram.qkey),
        .psn = message->psn,
        .solicited = message->solicited,
        .has_immediate = message->has_immediate,
        .immediate = message->immediate,
        .payload = rdma->bounce,
        .length = message->length,
    };

    if (message->operation == OPERATION_MALFORMED) {
        requester_fail(qp, NULL);
        return;
    }
    if (!rdma_has_address(rdma, datagram.path.source_gid)) {
        requester_fail(qp, &(struct ext_fault){.reason = EXT_FAULT_WQE,
                                               .code = MANA_ERROR_SOURCE_GID,
                                               .detail = {request->position}});
        return;
    }
    bool fits = fits_mtu(qp, request);

    if (fits &&
        !requester_copy(qp, request, 0, &(struct iovec){rdma->bounce, message->length}, 1)) {
        requester_fail(qp, NULL);
        return;
    }
    /* First, because delivery to the sender itself may fail and flush it. */
    requester_complete(qp);
    if (!fits)
        return;
    memcpy(datagram.path.source_mac, rdma->mac, sizeof(rdma->mac));
    bool stays_here = rdma_has_address(rdma, datagram.path.destination_gid);

    if (!stays_here)
        doorbells_expect_packets(rdma->setup.doorbells, qp->sq.queue.doorbell_page);
    if (stays_here && !rdma->intercepting)
        datagram_deliver(rdma, &datagram);
    else if (rdma->wire)
        rdma->wire->send_datagram(rdma->wire, &datagram);
}

void datagram_run(struct qp *qp)
{
    for (int sent = 0; sent < DATAGRAMS_A_TURN; sent++) {
        struct request *request = requester_get(qp, 0);

        if (!request)
            return;
        send_oldest(qp, request);
    }
    loop_schedule(qp->rdma->setup.loop, &qp->task);
}
