/* The Ethernet ports' data path: WQEs to frames, and frames to receive buffers. */
#include <errno.h>
#include <string.h>

#include "engine/rdma/keys.h"
#include "ethernet/ethernet.h"
#include "mana/memory_commands.h"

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

/* A driver's own queue has bus addresses in its SGEs, and a program's the keys of its PD. */
static bool copy_sges(const struct ethernet_queue *queue, const struct wqe *wqe, uint8_t *bytes,
                      uint32_t length, enum memory_access access)
{
    struct ethernet *ethernet = queue->vport->ethernet;

    if (queue->pd_id == WQ_BUS_PD)
        return wqe_copy(wqe, &ethernet->shared->space, bytes, length, access) == 0;
    for (uint32_t i = 0; i < wqe->sge_count && length; i++) {
        const struct mana_sge *sge = &wqe->sges[i];
        const struct engine_key *key = key_find(ethernet->keys, sge->key);
        uint32_t part = MIN(sge->length, length);

        if (!key || key_is_window(key) || key->spec.value != sge->key ||
            key->spec.pd != queue->pd_id ||
            (access == MEMORY_WRITE && !(key->spec.access & MANA_ACCESS_LOCAL_WRITE)) ||
            !range_contains(key->spec.address, key->spec.length, sge->address, part) ||
            !memory_copy(&key->spec.memory, key_offset(key, sge->address), bytes, part, access))
            return false;
        bytes += part;
        length -= part;
    }
    return !length;
}

static void receive_on(struct vport *vport, uint8_t *frame, uint32_t size, uint32_t tag)
{
    uint64_t *statistics = vport->ethernet->statistics;
    struct frame_verdict verdict = classify_frame(frame, size, vport->hashing ? vport->key : NULL);
    uint64_t handle = verdict.flags & MANA_RX_HASH_TYPE
                          ? vport->table[verdict.hash % MANA_RSS_ENTRIES]
                          : vport->default_rq;
    struct ethernet_queue *rq = handle ? ethernet_find_queue(vport->rqs, handle) : NULL;
    uint32_t cqe[MANA_CQE_DATA_WORDS] = {0};
    struct wqe wqe;

    if (!rq || !vport->receiving || (ethernet_is_physical(vport->ethernet) && !vport->filtered)) {
        statistics[MANA_STAT_RX_VPORT_DISABLED]++;
        return;
    }
    if (wq_fetch(&rq->wq, &wqe) < 0) {
        statistics[MANA_STAT_RX_NO_WQE]++;
        return;
    }
    bool whole = copy_sges(rq, &wqe, frame, size, MEMORY_WRITE);

    cqe[0] = (whole ? MANA_RX_OKAY : MANA_RX_TRUNCATED) | MANA_ETHERNET_CQE_COMPLETION;
    cqe[MANA_RX_CQE_FLAGS] = tag | verdict.flags;
    cqe[MANA_RX_CQE_LENGTH] = MIN(size, UINT16_MAX);
    cqe[MANA_RX_CQE_HASH] = verdict.hash;
    cqe[MANA_RX_CQE_POSITION] = wqe.position;
    if (whole)
        count_frame(statistics + MANA_STAT_RX_BYTES, frame, size);
    cq_ring_post(&rq->cq, cqe, rq->wq.queue.id, false);
}

static struct vport *find_addressee(struct ethernet *ethernet, const uint8_t *frame)
{
    for (uint32_t i = 0; i < ethernet->shared->profile.vports; i++)
        if (memcmp(frame, ethernet->vports[i].mac, ETH_ALEN) == 0)
            return &ethernet->vports[i];
    return NULL;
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
    if (size < ETH_HLEN)
        return;
    uint32_t tag = strip_tag(&frame, &size);

    for (uint32_t i = 0; i < ethernet->shared->profile.vports; i++)
        if ((frame[0] & GROUP_BIT) || memcmp(frame, ethernet->vports[i].mac, ETH_ALEN) == 0)
            receive_on(&ethernet->vports[i], frame, size, tag);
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
}

/* A frame for one of the function's own vPorts stays inside it, unless it is to be segmented. */
static void forward(struct ethernet *ethernet, uint32_t size, uint32_t vlan,
                    struct virtio_net_hdr *work)
{
    struct vport *own = work->gso_size ? NULL : find_addressee(ethernet, ethernet->frame);
    uint32_t tag = MANA_RX_TAGGED | MANA_PUT(MANA_RX_VLAN_ID, MANA_GET(MANA_TX_VLAN_ID, vlan));

    count_frame(ethernet->statistics + MANA_STAT_TX_BYTES, ethernet->frame, size);
    if (own) {
        offload_finish(ethernet->frame, size, work);
        receive_on(own, ethernet->frame, size, vlan & MANA_TX_INSERT_VLAN ? tag : 0);
    } else {
        send_frame(ethernet, size, vlan, work);
    }
}

static enum mana_ethernet_cqe_type transmit(const struct ethernet_queue *sq, const struct wqe *wqe,
                                            const struct mana_transmit_oob *oob)
{
    struct ethernet *ethernet = sq->vport->ethernet;
    bool segmented = wqe->header.flags & MANA_WQE_OOB_IN_SGE;
    uint32_t mss = segmented ? MANA_GET(MANA_WQE_DATA_UNIT, wqe->header.flags) : 0;
    uint64_t size = wqe_length(wqe);
    struct virtio_net_hdr work;

    if (size > (segmented ? sizeof(ethernet->frame) : ETHERNET_MAX_FRAME + TAG_SIZE))
        return MANA_TX_MTU_DROP;
    if ((segmented && !mss) || MANA_GET(MANA_TX_CQ, oob->control) != sq->cq.queue.id ||
        !copy_sges(sq, wqe, ethernet->frame, (uint32_t)size, MEMORY_READ))
        return MANA_TX_INVALID_OOB;
    if (size < ETH_HLEN || offload_prepare(ethernet->frame, (uint32_t)size, oob, mss, &work) < 0)
        return MANA_TX_HEADER_ERROR;
    if (memcmp(ethernet->frame + ETH_ALEN, sq->vport->mac, ETH_ALEN) != 0)
        return MANA_TX_SOURCE_DROP;
    forward(ethernet, (uint32_t)size, oob->vlan, &work);
    return MANA_TX_OKAY;
}

void ethernet_transmit(struct agenda_task *task)
{
    struct ethernet_queue *sq = container_of(task, struct ethernet_queue, transmit);
    struct ethernet *ethernet = sq->vport->ethernet;
    struct wqe wqe;
    int error = 0;

    for (int i = 0; i < FRAMES_PER_TURN && (error = wq_fetch(&sq->wq, &wqe)) == 0; i++) {
        const uint8_t *start = wqe.bytes + sizeof(wqe.header);
        struct mana_transmit_oob oob = {0};

        memcpy(&oob, start, MIN(sizeof(oob), (size_t)((const uint8_t *)wqe.sges - start)));

        enum mana_ethernet_cqe_type outcome = transmit(sq, &wqe, &oob);
        uint32_t cqe[MANA_CQE_DATA_WORDS] = {outcome | MANA_ETHERNET_CQE_COMPLETION};

        /* DPDK's driver counts on an entry for each frame that fails. */
        if (!(oob.control & MANA_TX_NO_CQE) || outcome != MANA_TX_OKAY)
            cq_ring_post(&sq->cq, cqe, sq->wq.queue.id, true);
    }
    if (!error)
        agenda_schedule(&ethernet->shared->loop->agenda, task);
    else if (error != -EAGAIN)
        ethernet->statistics[MANA_STAT_TX_GDMA_ERRORS]++;
}
