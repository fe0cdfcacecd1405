/* Frames in both directions: policing, VLAN tags, offloads and statistics. */
#include <sys/socket.h>

#include "adapter/support/rig.h"
#include "mana/ethernet.h"
#include "support/test.h"

#define PEER_MAC 0x02, 0, 0, 0, 0, 0x09
#define SEGMENTS(mss) (MANA_WQE_OOB_IN_SGE | MANA_PUT(MANA_WQE_DATA_UNIT, mss))

enum {
    ROOM = 16384
};

/* As Linux gives it for segmentation: no IP length, and a pseudo-header sum without one. */
static const uint8_t tcp_frame[] = {
    PEER_MAC, RIG_MAC, 0x08, 0x00, /* Ethernet */
    0x45,     0,       0,    0,    0, 1, 0x40, 0,    64, 6,
    0,        0,       192,  0,    2, 1, 192,  0,    2,  2, /* IPv4 */
    0,        1,       0,    2,    0, 0, 0,    0,    0,  0,
    0,        0,       0x50, 0x10, 1, 0, 0x84, 0x0a, 0,  0, /* TCP */
};

static struct rig_port_queue sq, rq;
static uint64_t buffer;
static uint8_t *frame, sent[ROOM];
static struct virtio_net_hdr work;

static void start(void)
{
    rig_start_with_cable();
    sq = rig_create_port_queue(MANA_QUEUE_SQ, MANA_NO_EQ);
    rq = rig_create_port_queue(MANA_QUEUE_RQ, MANA_NO_EQ);
    MUST(rig_set_receiving(1, rq.handle) == 0);
    buffer = rig_allocate(ROOM);
    frame = memcpy(rig_at(buffer), tcp_frame, sizeof(tcp_frame));
}

TEST_FIXTURE(start, rig_stop);

static void ring(enum mana_doorbell doorbell, const struct rig_ring *wq)
{
    rig_ring(DOORBELL_DRIVER_PAGE, doorbell, mana_doorbell_wq(wq->id, wq->count));
}

/* Sends `frame` in two pieces. Returns the CQE's type, or 0 if there is none. */
static uint32_t transmit(uint32_t size, uint32_t flags, struct mana_transmit_oob oob)
{
    const struct mana_sge sges[] = {{buffer, WQ_BUS_KEY, 5}, {buffer + 5, WQ_BUS_KEY, size - 5}};
    struct mana_cqe cqe;

    oob.control ^= MANA_PUT(MANA_TX_CQ, sq.cq.id);
    rig_post(&sq.wq, flags, &oob, oob.vlan ? 24 : 8, sges, ARRAY_SIZE(sges));
    ring(MANA_DOORBELL_SQ, &sq.wq);
    return rig_poll(&sq.cq, &cqe, sizeof(cqe)) ? MANA_GET(MANA_ETHERNET_CQE_TYPE, cqe.data[0]) : 0;
}

static void post_receive(uint32_t size)
{
    rig_post(&rq.wq, 0, NULL, 0, &(struct mana_sge){buffer, WQ_BUS_KEY, size}, 1);
    ring(MANA_DOORBELL_RQ, &rq.wq);
}

static uint64_t statistic(enum mana_statistic which)
{
    MUST(RIG_CALL(MANA_CMD_QUERY_STATISTICS, MANA_DEVICE_ETHERNET, mana_query_statistics_request,
                  .mask = UINT64_MAX) == 0);
    return RIG_RESPONSE(mana_query_statistics_response)->counters[which];
}

TEST(a_frame_is_gathered_sent_and_counted)
{
    ck_assert_uint_eq(transmit(54, 0, (struct mana_transmit_oob){0}), MANA_TX_OKAY);
    ck_assert_uint_eq(rig_take_frame(&work, sent, ROOM), 54);
    ck_assert_mem_eq(sent, tcp_frame, 54);
    ck_assert_uint_eq(work.flags, 0);
    ck_assert_uint_eq(transmit(54, 0, (struct mana_transmit_oob){.control = MANA_TX_NO_CQE}), 0);
    ck_assert_uint_eq(statistic(MANA_STAT_TX_UNICAST), 2);
    ck_assert_uint_eq(statistic(MANA_STAT_TX_BYTES), 108);
}

TEST(a_frame_to_segment_gets_its_lengths_sums_and_tag)
{
    const struct mana_transmit_oob oob = {
        .control = MANA_TX_IPV4,
        .offsets = 34,
        .vlan = MANA_TX_INSERT_VLAN | MANA_PUT(MANA_TX_VLAN_ID, 5) | MANA_PUT(MANA_TX_PRIORITY, 3),
    };

    ck_assert_uint_eq(transmit(10054, SEGMENTS(1400), oob), MANA_TX_OKAY);
    ck_assert_uint_eq(rig_take_frame(&work, sent, ROOM), 10058);
    ck_assert_mem_eq(sent + 12, "\x81\x00\x60\x05\x08\x00\x45\x00\x27\x38", 10);
    ck_assert_mem_eq(sent + 28, "\x8f\xbb", 2);
    ck_assert_mem_eq(sent + 54, "\xab\x2e", 2);
    ck_assert_mem_eq(&work,
                     (&(struct virtio_net_hdr){VIRTIO_NET_HDR_F_NEEDS_CSUM,
                                               VIRTIO_NET_HDR_GSO_TCPV4, 58, 1400, 38, 16}),
                     sizeof(work));
}

TEST(a_udp_checksum_follows_the_ipv6_header_when_no_offset_is_given)
{
    ck_assert_uint_eq(
        transmit(62, 0, (struct mana_transmit_oob){.control = MANA_TX_IPV6 | MANA_TX_UDP_CHECKSUM}),
        MANA_TX_OKAY);
    ck_assert_uint_eq(rig_take_frame(&work, sent, ROOM), 62);
    ck_assert_uint_eq(work.csum_start, 54);
    ck_assert_uint_eq(work.csum_offset, 6);
}

static const struct {
    uint32_t size, flags, control, offsets;
    uint32_t cleared; /* a byte of the frame */
    enum mana_ethernet_cqe_type type;
} drops[] = {
    {9019, 0, 0, 0, 1, MANA_TX_MTU_DROP},
    {54, 0, 0, 0, 11, MANA_TX_SOURCE_DROP},
    {54, 0, MANA_PUT(MANA_TX_CQ, 1), 0, 1, MANA_TX_INVALID_OOB},
    {54, SEGMENTS(0), MANA_TX_IPV4, 34, 1, MANA_TX_INVALID_OOB},
    {13, 0, 0, 0, 1, MANA_TX_HEADER_ERROR},
    {54, 0, MANA_TX_TCP_CHECKSUM, 34, 1, MANA_TX_HEADER_ERROR},
    {53, 0, MANA_TX_IPV4 | MANA_TX_TCP_CHECKSUM, 34, 1, MANA_TX_HEADER_ERROR},
    {54, 0, MANA_TX_IPV4 | MANA_TX_TCP_CHECKSUM, 55, 1, MANA_TX_HEADER_ERROR},
    {54, 0, MANA_TX_IPV4 | MANA_TX_IP_CHECKSUM, 0, 14, MANA_TX_HEADER_ERROR},
    {54, SEGMENTS(1400), MANA_TX_IPV4, 34, 46, MANA_TX_HEADER_ERROR},
};

TEST_EACH(a_bad_frame_is_dropped_and_its_cqe_says_why, drops)
{
    const struct mana_transmit_oob oob = {.control = drops[_i].control,
                                          .offsets = drops[_i].offsets};

    frame[drops[_i].cleared] = 0;
    ck_assert_uint_eq(transmit(drops[_i].size, drops[_i].flags, oob), drops[_i].type);
    ck_assert_uint_eq(rig_take_frame(&work, sent, ROOM), 0);
}

TEST(a_long_burst_is_sent_whole_and_an_impossible_doorbell_is_counted)
{
    const struct mana_transmit_oob oob = {.control = MANA_PUT(MANA_TX_CQ, sq.cq.id)};

    for (int i = 0; i < 60; i++)
        rig_post(&sq.wq, 0, &oob, 8, &(struct mana_sge){buffer, WQ_BUS_KEY, 54}, 1);
    ring(MANA_DOORBELL_SQ, &sq.wq);
    ck_assert_uint_eq(statistic(MANA_STAT_TX_UNICAST), 60);
    sq.wq.count++;
    ring(MANA_DOORBELL_SQ, &sq.wq);
    ck_assert_uint_eq(statistic(MANA_STAT_TX_GDMA_ERRORS), 1);
}

TEST(a_received_frame_loses_its_tag_to_the_cqe)
{
    static const uint8_t tagged[] = {RIG_MAC, PEER_MAC, 0x81, 0, 0x60, 5, 0x08, 0x06, 'h', 'i'};
    static const uint8_t bare[] = {RIG_MAC, PEER_MAC, 0x08, 0x06, 'h', 'i'};
    struct mana_cqe cqe;

    post_receive(15);
    post_receive(16);
    rig_send_frame(tagged, sizeof(tagged));
    rig_send_frame(tagged, sizeof(tagged));
    ck_assert(rig_poll(&rq.cq, &cqe, sizeof(cqe)));
    ck_assert_uint_eq(cqe.data[0], 0x44);
    ck_assert(rig_poll(&rq.cq, &cqe, sizeof(cqe)));
    ck_assert_mem_eq(cqe.data, ((uint32_t[15]){0x41, 0x1005, 16, [14] = 32}), sizeof(cqe.data));
    ck_assert_mem_eq(frame, bare, sizeof(bare));
}

TEST(only_frames_for_the_port_are_received_and_drops_are_counted)
{
    static const uint8_t broadcast[14] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, multicast[14] = {1};

    post_receive(ROOM);
    post_receive(ROOM);
    rig_send_frame(tcp_frame, sizeof(tcp_frame));
    rig_send_frame(broadcast, 13);
    rig_send_frame(broadcast, 14);
    rig_send_frame(multicast, 14);
    rig_send_frame(multicast, 14);
    ck_assert_uint_eq(rig_set_receiving(0, rq.handle), 0);
    rig_send_frame(multicast, 14);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_UNICAST), 0);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_BROADCAST), 1);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_MULTICAST), 1);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_NO_WQE), 1);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_VPORT_DISABLED), 1);
}

TEST(the_function_outlives_its_tap)
{
    shutdown(rig.cable[1], SHUT_RDWR);
    ck_assert_uint_eq(statistic(MANA_STAT_RX_BYTES), 0);
}
