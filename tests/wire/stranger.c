/* What a device on a network does with packets that it should not get. stranger.bats runs this. */
#include <jansson.h>
#include <stdio.h>

#include "engine/link/route.h"
#include "fixture/expect.h"
#include "peer.h"

enum {
    PEER_QPN = 77,
    FIRST_PSN = 1000,
    LENGTH = 64,
    GRH_SIZE = 40,
    HOP_LIMIT = 33, /* the host's default, which stranger.bats sets */
};

static json_t *counters_before;
static uint8_t bytes[65000];

static json_t *read_counters(void)
{
    FILE *output = popen("rnicctl -j stats", "r"); // NOLINT(cert-env33-c): a fixed command
    json_t *stats = json_loadf(output, 0, NULL);

    ck_assert_int_eq(pclose(output), 0);
    json_t *counters = json_incref(json_object_get(json_array_get(stats, 0), "port"));
    json_decref(stats);
    return counters;
}

/* Since the test began. */
static json_int_t counted(const char *name)
{
    json_t *now = read_counters();

    ck_assert_msg(json_object_get(now, name), "there is no counter %s", name);
    json_int_t count = json_integer_value(json_object_get(now, name)) -
                       json_integer_value(json_object_get(counters_before, name));
    json_decref(now);
    return count;
}

static void set_up(void)
{
    open_ends();
    peer_open(gid.raw);
    path.ah_attr.grh.dgid.raw[15] = PEER_CONNECTED;
    path.ah_attr.grh.traffic_class = 0x68;
    path.ah_attr.grh.hop_limit = 9;
    path.rq_psn = FIRST_PSN;
    there.qp = add_qp(&there, IBV_QPT_RC);
    raise_to(there.qp, IBV_QPS_RTS, PEER_QPN);
    counters_before = read_counters();
}

static void tear_down(void)
{
    json_decref(counters_before);
    peer_close();
    destroy_all();
}

TEST_FIXTURE(set_up, tear_down);

static struct roce_packet good_write(void)
{
    return (struct roce_packet){
        .operation = ROCE_WRITE,
        .flags = ROCE_ONLY | ROCE_ACK_REQUEST,
        .qpn = there.qp->qp_num,
        .psn = FIRST_PSN,
        .rkey = there.mr->rkey,
        .address = (uintptr_t)there.memory,
        .dma_length = LENGTH,
        .length = LENGTH,
    };
}

static size_t build(struct roce_packet packet)
{
    packet.mtu = ROCE_MAX_MTU;
    packet.payload = here.memory;
    return roce_packet_build(&packet, bytes);
}

static void seal_and_send(enum peer peer, size_t size)
{
    peer_seal(peer, bytes, size);
    peer_send(peer, bytes, size);
}

static void send_packet(struct roce_packet packet)
{
    seal_and_send(PEER_CONNECTED, build(packet));
}

static struct peer_reply expect_reply(uint8_t syndrome)
{
    struct peer_reply reply = peer_receive();

    ck_assert_int_eq(reply.packet.operation, ROCE_ACKNOWLEDGE);
    ck_assert_uint_eq(reply.packet.qpn, PEER_QPN);
    ck_assert_uint_eq(reply.packet.psn, FIRST_PSN);
    ck_assert_uint_eq(reply.packet.syndrome, syndrome);
    return reply;
}

/* All so far were counted, and had no answer and no effect: a good packet is still the first. */
static void assert_dropped(const char *counter, json_int_t count)
{
    wait_for(counted(counter) >= count);
    assert_delivered(0);
    send_packet(good_write());
    expect_reply(ROCE_ACK);
    assert_delivered(LENGTH);
    ck_assert_int_eq(counted(counter), count);
}

static void assert_refused_with(uint8_t syndrome, enum ibv_event_type event)
{
    expect_reply(syndrome);
    expect_event(there.context, event);
    ck_assert_int_eq(state_of(there.qp), IBV_QPS_ERR);
    assert_delivered(0);
}

TEST(replies_carry_the_queue_pairs_traffic_class_and_the_routes_hop_limit)
{
    send_packet(good_write());
    struct peer_reply reply = expect_reply(ROCE_ACK);

    ck_assert_int_eq(reply.traffic_class, 0x68 | ROCE_ECN_CAPABLE);
    ck_assert_int_eq(reply.hop_limit, HOP_LIMIT);
    assert_done(ibv_query_qp(there.qp, &path, IBV_QP_AV, &(struct ibv_qp_init_attr){0}));
    ck_assert_int_eq(path.ah_attr.grh.hop_limit, HOP_LIMIT);
}

TEST(packets_cut_within_their_headers_are_malformed)
{
    size_t headers = build(good_write()) - LENGTH;

    for (size_t size = 0; size < headers; size++)
        peer_send(PEER_CONNECTED, bytes, size);
    assert_dropped("rx_malformed", headers);
}

TEST(packets_cut_within_their_payload_or_changed_fail_the_icrc)
{
    size_t size = build(good_write());

    peer_seal(PEER_CONNECTED, bytes, size);
    peer_send(PEER_CONNECTED, bytes, size - 8);
    bytes[size - 8] ^= 1;
    peer_send(PEER_CONNECTED, bytes, size);
    assert_dropped("rx_icrc_encapsulated", 2);
}

/* Over IPv4 such damage leaves an ICRC that is right for a packet with another identification. */
TEST(damage_that_looks_like_another_identification_is_noticed_in_a_sockets_packets)
{
    struct roce_packet packet = good_write();

    packet.length = packet.dma_length = 0;
    for (int i = 0; i < 2; i++) {
        size_t size = build(packet);

        peer_seal_with_id(PEER_CONNECTED, bytes, size, 0);
        peer_send(PEER_CONNECTED, bytes, size);
        expect_reply(ROCE_ACK);
    }
    packet = good_write();
    packet.psn++;
    size_t size = build(packet);

    peer_seal(PEER_CONNECTED, bytes, size);
    bytes[size - 1] ^= !gid_is_ipv4(gid.raw);
    peer_send(PEER_CONNECTED, bytes, size);
    wait_for(counted("rx_icrc_encapsulated") == 1);
    assert_delivered(0);
}

/* The kernel steers the datagram by its first packet, and so the second to the wrong engine. */
TEST(packets_for_two_programs_in_one_datagram_both_arrive_by_the_second_try)
{
    uint8_t joined[2 * ROCE_MAX_PACKET];
    struct roce_packet packets[] = {good_write(), good_write()};
    size_t size = 0;

    here.qp = add_qp(&here, IBV_QPT_RC);
    raise_to(here.qp, IBV_QPS_RTS, PEER_QPN + 1);
    packets[1].qpn = here.qp->qp_num;
    packets[1].rkey = here.mr->rkey;
    packets[1].address = (uintptr_t)here.memory + PAGE;
    for (int i = 0; i < 2; i++) {
        size = build(packets[i]);
        peer_seal(PEER_CONNECTED, bytes, size);
        memcpy(joined + i * size, bytes, size);
    }
    peer_send_joined(joined, 2 * size, size);
    wait_for(counted("rcvd_messages") + counted("rx_undeliverable") == 2);
    peer_send_joined(joined, 2 * size, size);
    wait_for(counted("rcvd_messages") == 2);
    assert_delivered(LENGTH);
    ck_assert_mem_eq(here.memory + PAGE, here.memory, LENGTH);
}

TEST(packets_longer_than_any_mtu_are_malformed)
{
    build(good_write());
    seal_and_send(PEER_CONNECTED, ROCE_MAX_PACKET + 4);
    seal_and_send(PEER_CONNECTED, sizeof(bytes));
    assert_dropped("rx_malformed", 2);
}

TEST(random_packets_are_all_counted)
{
    const int batches = 10, batch = 30; /* a batch fits the smallest socket buffer */

    for (int sent = 1; sent <= batches * batch; sent++) {
        size_t size = rng_size(&rng, 512) * 4;

        rng_fill(&rng, bytes, size);
        peer_send(PEER_CONNECTED, bytes, size);
        wait_for(sent % batch || counted("rcvd_pkts") == sent);
    }
    assert_dropped("rx_malformed", batches * batch - counted("rx_icrc_encapsulated"));
}

TEST(a_packet_for_no_queue_pair_is_dropped)
{
    struct roce_packet packet = good_write();

    packet.qpn = NO_SUCH_QP;
    send_packet(packet);
    packet.qpn = add_qp(&there, IBV_QPT_RC)->qp_num;
    send_packet(packet);
    assert_dropped("rx_undeliverable", 2);
}

TEST(a_packet_from_another_address_is_dropped)
{
    seal_and_send(PEER_OTHER, build(good_write()));
    assert_dropped("rx_wrong_source", 1);
}

TEST(a_packet_for_another_partition_is_dropped)
{
    size_t size = build(good_write());

    bytes[3] = 1;
    seal_and_send(PEER_CONNECTED, size);
    assert_dropped("pkey_violations", 1);
}

TEST(packets_of_another_service_and_answers_to_nothing_are_dropped)
{
    const uint8_t xrc_write_only = 0xaa;
    struct roce_packet packet = good_write();

    packet.service = ROCE_UC;
    size_t size = build(packet);
    seal_and_send(PEER_CONNECTED, size);
    bytes[0] = xrc_write_only;
    seal_and_send(PEER_CONNECTED, size);
    send_packet((struct roce_packet){
        .operation = ROCE_ACKNOWLEDGE, .flags = ROCE_ONLY, .qpn = packet.qpn, .psn = path.sq_psn});
    assert_dropped("rx_unexpected", 3);
}

TEST(a_congestion_notification_is_counted_and_not_answered)
{
    build(good_write());
    bytes[0] = ROCE_OPCODE_CNP;
    seal_and_send(PEER_CONNECTED, ROCE_BTH_SIZE + 16 + ROCE_ICRC_SIZE);
    assert_dropped("rp_cnp_handled", 1);
}

TEST(a_marked_packet_gets_a_congestion_notification_and_its_ack)
{
    peer_mark(ROCE_ECN_CONGESTED);
    send_packet(good_write());
    struct peer_reply reply = peer_receive();

    ck_assert_int_eq(reply.packet.operation, ROCE_CONGESTION);
    ck_assert_uint_eq(reply.packet.qpn, PEER_QPN);
    expect_reply(ROCE_ACK);
    assert_delivered(LENGTH);
    ck_assert_int_eq(counted("np_ecn_marked_roce_packets"), 1);
    ck_assert_int_eq(counted("np_cnp_sent"), 1);
}

TEST(an_early_packet_gets_a_sequence_nak)
{
    struct roce_packet packet = good_write();

    packet.psn++;
    send_packet(packet);
    expect_reply(ROCE_NAK_SEQUENCE);
    assert_dropped("out_of_seq_request", 1);
}

TEST(a_send_with_no_receive_gets_an_rnr_nak)
{
    struct roce_packet packet = good_write();

    packet.operation = ROCE_SEND;
    send_packet(packet);
    expect_reply(ROCE_KIND_RNR | path.min_rnr_timer);
    assert_dropped("send_rnr_err", 1);
}

TEST(a_datagram_needs_the_right_qkey)
{
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_UD);
    struct roce_packet packet = {
        .service = ROCE_UD, .flags = ROCE_ONLY, .qpn = qp->qp_num, .qkey = QKEY + 1, .length = 4};

    raise_to(qp, IBV_QPS_RTS, 0);
    assert_done(try_receive(qp, 1, segment(&here, PAGE, PAGE)));
    send_packet(packet);
    assert_dropped("qkey_violations", 1);
    packet.qkey = QKEY;
    packet.length = 8;
    send_packet(packet);
    ck_assert_uint_eq(expect(here.recv_cq, 1, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 8);
}

TEST(a_wrong_key_gets_an_access_nak)
{
    struct roce_packet packet = good_write();

    packet.rkey ^= 1;
    send_packet(packet);
    assert_refused_with(ROCE_NAK_ACCESS, IBV_EVENT_QP_ACCESS_ERR);
    ck_assert_int_eq(counted("resp_remote_access_errors"), 1);
}

TEST(a_payload_longer_than_the_path_mtu_is_an_invalid_request)
{
    struct roce_packet packet = good_write();

    packet.length = packet.dma_length = 2048;
    send_packet(packet);
    assert_refused_with(ROCE_NAK_INVALID_REQUEST, IBV_EVENT_QP_REQ_ERR);
    ck_assert_int_eq(counted("responder_local_qp_error"), 1);
}

TEST(a_reserved_opcode_is_an_invalid_request)
{
    size_t size = build(good_write());

    bytes[0] = 0x1f;
    seal_and_send(PEER_CONNECTED, size);
    assert_refused_with(ROCE_NAK_INVALID_REQUEST, IBV_EVENT_QP_REQ_ERR);
    ck_assert_int_eq(counted("responder_local_qp_error"), 1);
}
