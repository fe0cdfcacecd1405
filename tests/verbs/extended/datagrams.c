/* UD queue pairs, address handles, and the header that comes before each datagram. */
#include <endian.h>
#include <netinet/ip.h>

#include "fixture/expect.h"

#define GRH sizeof(struct ibv_grh)

static struct ibv_ah *ah;

static void connect_ud(void)
{
    open_ends();
    connect_ends(IBV_QPT_UD);
    ah = make_ah(here.pd);
}

TEST_FIXTURE(connect_ud, destroy_all);

static struct work datagram(uint64_t id, size_t length)
{
    struct work request = work(IBV_WR_SEND, id, length);

    request.wr.wr.ud.ah = ah;
    request.wr.wr.ud.remote_qpn = there.qp->qp_num;
    request.wr.wr.ud.remote_qkey = QKEY;
    return request;
}

/* Sends a datagram that must be dropped, and then one that must be the first to arrive. */
static void assert_dropped(struct work request)
{
    receive(1, GRH + PAGE);
    succeed(request);
    succeed(datagram(2, 77));
    ck_assert_uint_eq(expect_received(1).byte_len, GRH + 77);
}

TEST(a_datagram_arrives_after_forty_bytes_of_header)
{
    const size_t lengths[] = {0, 1, 1001, 128U << port.active_mtu};

    for (int i = 0; i < 4; i++) {
        struct work request = datagram(i, lengths[i]);

        request.wr.opcode = i % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
        receive(i, GRH + lengths[i]);
        ck_assert_int_eq(succeed(request).opcode, IBV_WC_SEND);

        struct ibv_wc wc = expect_received(i);

        ck_assert_int_eq(wc.opcode, IBV_WC_RECV);
        ck_assert_uint_eq(wc.byte_len, GRH + lengths[i]);
        ck_assert_uint_eq(wc.src_qp, here.qp->qp_num);
        ck_assert_uint_eq(wc.qp_num, there.qp->qp_num);
        ck_assert_uint_eq(wc.wc_flags & (IBV_WC_GRH | IBV_WC_WITH_IMM),
                          IBV_WC_GRH | (i % 2 ? IBV_WC_WITH_IMM : 0));
        ck_assert(i % 2 == 0 || be32toh(wc.imm_data) == IMMEDIATE);
        ck_assert(!memcmp(there.memory + GRH, here.memory, lengths[i]));
    }
}

static void assert_ipv4_header(const uint8_t *bytes, const union ibv_gid *source)
{
    struct iphdr header;
    uint32_t sum = 0;

    memcpy(&header, bytes, sizeof(header));
    for (size_t i = 0; i < sizeof(header); i += 2)
        sum += bytes[i] << 8 | bytes[i + 1];
    ck_assert_uint_eq(sum % 0xffff, 0);
    ck_assert(header.version == 4 && header.ihl == 5 && header.protocol == IPPROTO_UDP);
    ck_assert(header.tos == 0x68 && header.ttl == 64);
    ck_assert_mem_eq(&header.saddr, source->raw + 12, 4);
    ck_assert_mem_eq(&header.daddr, path.ah_attr.grh.dgid.raw + 12, 4);
}

TEST(the_header_is_the_packets_ip_header_and_gives_the_way_back)
{
    struct ibv_gid_entry table[256];
    ssize_t count = ibv_query_gid_table(here.context, table, 256, 0);
    struct ibv_grh *grh = (struct ibv_grh *)there.memory;

    ck_assert_int_ge(count, 1);
    for (const struct ibv_gid_entry *entry = table; entry < table + count; entry++) {
        path.ah_attr.grh = (struct ibv_global_route){entry->gid, 0, entry->gid_index, 64, 0x68};
        ah = make_ah(here.pd);
        receive(1, PAGE);
        succeed(datagram(1, 100));

        struct ibv_wc wc = expect_received(1);
        struct work reply = {datagram(2, 100).wr, segment(&there, GRH, 100)};

        if (entry->gid.global.subnet_prefix == 0 && entry->gid.raw[11] == 0xff) {
            assert_ipv4_header(there.memory + 20, &entry->gid);
        } else {
            ck_assert_uint_eq(be32toh(grh->version_tclass_flow) >> 20, 0x668);
            ck_assert_mem_eq(&grh->sgid, &entry->gid, sizeof(gid));
        }
        reply.wr.wr.ud.ah = own(OBJECT_AH, ibv_create_ah_from_wc(there.pd, &wc, grh, PORT));
        reply.wr.wr.ud.remote_qpn = wc.src_qp;
        assert_done(try_receive(here.qp, 3, segment(&here, PAGE, PAGE)));
        assert_done(try_post(there.qp, reply));
        expect(here.recv_cq, 3, IBV_WC_SUCCESS);
        ck_assert_mem_eq(here.memory + PAGE + GRH, here.memory, 100);
    }
}

TEST(the_header_may_be_split_over_segments)
{
    struct ibv_sge list[] = {segment(&there, PAGE, 30), segment(&there, 2 * PAGE, 10),
                             segment(&there, 0, 500)};
    struct ibv_recv_wr request = {.sg_list = list, .num_sge = 3}, *refused;

    assert_done(ibv_post_recv(there.qp, &request, &refused));
    succeed(datagram(1, 500));
    expect_received(0);
    ck_assert_mem_eq(there.memory, here.memory, 500);
}

TEST(a_datagram_with_the_wrong_qkey_is_dropped)
{
    struct work request = datagram(1, 8);

    request.wr.wr.ud.remote_qkey++;
    assert_dropped(request);
}

TEST(a_datagram_for_no_queue_pair_or_a_connected_one_is_dropped)
{
    struct ibv_qp *connected = add_qp(&there, IBV_QPT_RC);
    struct work request = datagram(1, 8);

    raise_to(connected, IBV_QPS_RTS, here.qp->qp_num);
    assert_done(try_receive(connected, 9, segment(&there, 0, PAGE)));
    request.wr.wr.ud.remote_qpn = NO_SUCH_QP;
    assert_dropped(request);
    request.wr.wr.ud.remote_qpn = connected->qp_num;
    assert_dropped(request);
}

TEST(a_datagram_that_finds_no_receive_is_dropped)
{
    succeed(datagram(1, 8));
    let_device_run();
    receive(1, PAGE);
    succeed(datagram(2, 77));
    ck_assert_uint_eq(expect_received(1).byte_len, GRH + 77);
}

TEST(a_qkey_with_its_top_bit_set_stands_for_the_senders_own)
{
    struct work request = datagram(1, 8);

    request.wr.wr.ud.remote_qkey = 0x80000000;
    receive(1, PAGE);
    succeed(request);
    expect_received(1);
}

TEST(a_datagram_longer_than_its_receive_is_dropped)
{
    receive(1, GRH + 77);
    succeed(datagram(1, 78));
    succeed(datagram(2, 77));
    ck_assert_uint_eq(expect_received(1).byte_len, GRH + 77);
    ck_assert(is_zero(there.memory + GRH + 77, 8));
}

TEST(a_datagram_longer_than_the_mtu_is_not_sent)
{
    receive(1, MEMORY_SIZE);
    succeed(datagram(1, (128U << port.active_mtu) + 1));
    succeed(datagram(2, 77));
    ck_assert_uint_eq(expect_received(1).byte_len, GRH + 77);
}

TEST(a_failed_send_stops_only_the_send_queue_until_it_is_resumed)
{
    struct work request = datagram(1, 8);

    assert_done(try_receive(here.qp, 9, segment(&here, 0, PAGE)));
    request.sge.lkey ^= 0x55;
    perform(request, IBV_WC_LOC_PROT_ERR);
    ck_assert_int_eq(state_of(here.qp), IBV_QPS_SQE);
    perform(datagram(2, 8), IBV_WC_WR_FLUSH_ERR);
    expect_empty(here.recv_cq);
    path.qp_state = IBV_QPS_RTS;
    assert_done(ibv_modify_qp(here.qp, &path, IBV_QP_STATE));
    receive(3, PAGE);
    succeed(datagram(3, 8));
    expect_received(3);
}

TEST(only_sends_can_be_posted)
{
    struct work request = datagram(1, 8);

    request.wr.opcode = IBV_WR_RDMA_WRITE;
    ck_assert_int_eq(try_post(here.qp, request), EINVAL);
    request.wr.opcode = IBV_WR_RDMA_READ;
    ck_assert_int_eq(try_post(here.qp, request), EINVAL);
    ah = NULL;
    ck_assert_int_eq(try_post(here.qp, datagram(1, 8)), EINVAL);
}

TEST(an_address_handle_is_checked_and_holds_its_domain)
{
    struct ibv_pd *pd = make_pd(here.context);
    struct ibv_ah_attr attr = path.ah_attr;

    attr.is_global = 0;
    assert_refused(ibv_create_ah(pd, &attr), EINVAL);
    attr = path.ah_attr;
    attr.port_num = 2;
    assert_refused(ibv_create_ah(pd, &attr), EINVAL);
    attr = path.ah_attr;
    attr.grh.sgid_index = port.gid_tbl_len - 1;
    ck_assert_ptr_null(ibv_create_ah(pd, &attr));

    ah = make_ah(pd);
    ck_assert_int_eq(destroy(pd), EBUSY);
    assert_done(destroy(ah));
    assert_done(destroy(pd));
}
