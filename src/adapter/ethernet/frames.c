/* The Ethernet port's data path: WQEs to frames, and frames to receive buffers. */
#include <errno.h>
#include <string.h>

#include "ethernet/ethernet.h"

enum {
    FRAMES_PER_TURN = 32,
    ADDRESSES_SIZE = 2 * ETH_ALEN, /* a VLAN tag follows them */
    TAG_SIZE = 4,
    TAG_PRIORITY_SHIFT = 13,
    TAG_DROP_ELIGIBLE_SHIFT = 12,
    GROUP_BIT = 1, /* of an address's first byte */
};

/* `statistics` starts at one direction's byte count, which the three classes follow. */
static void count_frame(uint64_t *statistics, const uint8_t *frame, uint32_t size)
{
    static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    enum mana_statistic class = MANA_STAT_RX_UNICAST;

    if (frame[0] & GROUP_BIT)
        class = memcmp(frame, broadcast, ETH_ALEN) == 0 ? MANA_STAT_RX_BROADCAST
                                                        : MANA_STAT_RX_MULTICAST;
    statistics[0] += size;
    statistics[class - MANA_STAT_RX_BYTES]++;
    statistics[class - MANA_STAT_RX_BYTES + 1] += size;
}

static void send_frame(struct ethernet *ethernet, uint32_t size, uint32_t vlan,
                       struct virtio_net_hdr *work)
{
    uint32_t control = MANA_GET(MANA_TX_PRIORITY, vlan) << TAG_PRIORITY_SHIFT |
                       MANA_GET(MANA_TX_DROP_ELIGIBLE, vlan) << TAG_DROP_ELIGIBLE_SHIFT |
                       MANA_GET(MANA_TX_VLAN_ID, vlan);
    uint16_t tag[] = {htobe16(ETHERTYPE_VLAN), htobe16((uint16_t)control)};
    uint16_t tag_size = vlan & MANA_TX_INSERT_VLAN ? TAG_SIZE : 0;
    const struct iovec pieces[] = {
        {ethernet->frame, ADDRESSES_SIZE},
        {tag, tag_size},
        {ethernet->frame + ADDRESSES_SIZE, size - ADDRESSES_SIZE},
    };

    if (work->flags)
        work->csum_start += tag_size;
    if (work->gso_size)
        work->hdr_len += tag_size;
    if (ethernet->tap)
        tap_send(ethernet->tap, work, pieces, ARRAY_SIZE(pieces));
    count_frame(ethernet->statistics + MANA_STAT_TX_BYTES, ethernet->frame, size);
}

static enum mana_ethernet_cqe_type transmit(struct ethernet *ethernet, const struct wqe *wqe,
                                            const struct mana_transmit_oob *oob)
{
    bool segmented = wqe->header.flags & MANA_WQE_OOB_IN_SGE;
    uint32_t mss = segmented ? MANA_GET(MANA_WQE_DATA_UNIT, wqe->header.flags) : 0;
    uint64_t size = wqe_length(wqe);
    struct virtio_net_hdr work;

    if (size > (segmented ? sizeof(ethernet->frame) : ETHERNET_MAX_FRAME + TAG_SIZE))
        return MANA_TX_MTU_DROP;
    if ((segmented && !mss) || MANA_GET(MANA_TX_CQ, oob->control) != ethernet->sq.cq.queue.id ||
        wqe_copy(wqe, &ethernet->shared->space, ethernet->frame, (uint32_t)size, MEMORY_READ) < 0)
        return MANA_TX_INVALID_OOB;
    if (size < ETH_HLEN || offload_prepare(ethernet->frame, (uint32_t)size, oob, mss, &work) < 0)
        return MANA_TX_HEADER_ERROR;
    if (memcmp(ethernet->frame + ETH_ALEN, ethernet->shared->mac, ETH_ALEN) != 0)
        return MANA_TX_SOURCE_DROP;
    send_frame(ethernet, (uint32_t)size, oob->vlan, &work);
    return MANA_TX_OKAY;
}

void ethernet_transmit(struct agenda_task *task)
{
    struct ethernet *ethernet = container_of(task, struct ethernet, transmit);
    struct ethernet_queue *sq = &ethernet->sq;
    struct wqe wqe;
    int error = 0;

    for (int i = 0; i < FRAMES_PER_TURN && (error = wq_fetch(&sq->wq, &wqe)) == 0; i++) {
        const uint8_t *start = wqe.bytes + sizeof(wqe.header);
        struct mana_transmit_oob oob = {0};

        memcpy(&oob, start, MIN(sizeof(oob), (size_t)((const uint8_t *)wqe.sges - start)));

        uint32_t cqe[MANA_CQE_DATA_WORDS] = {transmit(ethernet, &wqe, &oob) |
                                             MANA_ETHERNET_CQE_COMPLETION};

        if (!(oob.control & MANA_TX_NO_CQE))
            cq_ring_post(&sq->cq, cqe, sq->wq.queue.id, true);
    }
    if (!error)
        agenda_schedule(&ethernet->shared->loop->agenda, task);
    else if (error != -EAGAIN)
        ethernet->statistics[MANA_STAT_TX_GDMA_ERRORS]++;
}

/* Removes a VLAN tag, and returns the CQE's account of it. */
static uint32_t strip_tag(uint8_t **frame, uint32_t *size)
{
    uint16_t tag[2];

    if (*size < ETH_HLEN + TAG_SIZE)
        return 0;
    memcpy(tag, *frame + ADDRESSES_SIZE, sizeof(tag));
    if (be16toh(tag[0]) != ETHERTYPE_VLAN)
        return 0;
    *frame = memmove(*frame + TAG_SIZE, *frame, ADDRESSES_SIZE);
    *size -= TAG_SIZE;
    return MANA_RX_TAGGED | MANA_PUT(MANA_RX_VLAN_ID, be16toh(tag[1]));
}

void ethernet_receive(struct ethernet *ethernet, uint8_t *frame, uint32_t size)
{
    struct ethernet_queue *rq = &ethernet->rq;
    uint32_t cqe[MANA_CQE_DATA_WORDS] = {0};
    struct wqe wqe;

    if (size < ETH_HLEN ||
        (!(frame[0] & GROUP_BIT) && memcmp(frame, ethernet->shared->mac, ETH_ALEN) != 0))
        return;
    if (!ethernet->receiving || !rq->handle) {
        ethernet->statistics[MANA_STAT_RX_VPORT_DISABLED]++;
        return;
    }

    if (wq_fetch(&rq->wq, &wqe) < 0) {
        ethernet->statistics[MANA_STAT_RX_NO_WQE]++;
        return;
    }
    /* No checksum is vouched for, so the driver's own stack checks them. */
    cqe[MANA_RX_CQE_FLAGS] = strip_tag(&frame, &size);

    bool whole = wqe_copy(&wqe, &ethernet->shared->space, frame, size, MEMORY_WRITE) == 0;

    cqe[0] = (whole ? MANA_RX_OKAY : MANA_RX_TRUNCATED) | MANA_ETHERNET_CQE_COMPLETION;
    cqe[MANA_RX_CQE_LENGTH] = MIN(size, UINT16_MAX);
    cqe[MANA_RX_CQE_POSITION] = wqe.position;
    if (whole)
        count_frame(ethernet->statistics + MANA_STAT_RX_BYTES, frame, size);
    cq_ring_post(&rq->cq, cqe, rq->wq.queue.id, false);
}
