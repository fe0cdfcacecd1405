/* Multicast groups of both families. */
#include <arpa/inet.h>

#include "fixture/expect.h"

#define MULTICAST_QPN 0xffffff
#define GRH 40
#define LENGTH 100

static union ibv_gid group;

static union ibv_gid group_of(bool ipv4, uint16_t number)
{
    union ibv_gid made;

    inet_pton(AF_INET6, ipv4 ? "::ffff:239.1.0.0" : "ff0e::1:0", &made);
    made.raw[14] = number >> 8;
    made.raw[15] = number;
    return made;
}

static bool is_ipv4(const union ibv_gid *address)
{
    return address->raw[10] == 0xff && is_zero(address->raw, 10);
}

static struct ibv_qp *add_ready_qp(const struct end *end)
{
    struct ibv_qp *qp = add_qp(end, IBV_QPT_UD);

    raise_to(qp, IBV_QPS_RTS, qp->qp_num);
    return qp;
}

static void open_datagram_ends(void)
{
    open_ends();
    here.qp = add_ready_qp(&here);
    there.qp = add_ready_qp(&there);
    group = group_of(is_ipv4(&gid), 1);
}

TEST_FIXTURE(open_datagram_ends, destroy_all);

static void send_to(const union ibv_gid *address, size_t length)
{
    struct ibv_ah_attr route = path.ah_attr;
    struct work request = work(IBV_WR_SEND, 1, length);

    route.grh.dgid = *address;
    request.wr.wr.ud.ah = own(OBJECT_AH, ibv_create_ah(here.pd, &route));
    request.wr.wr.ud.remote_qpn = MULTICAST_QPN;
    request.wr.wr.ud.remote_qkey = QKEY;
    succeed(request);
}

static void await_at(const struct end *end, struct ibv_qp *qp, uint64_t slot)
{
    assert_done(try_receive(qp, slot, segment(end, slot * PAGE, GRH + LENGTH)));
}

static struct ibv_wc expect_copy(const struct end *end, size_t length)
{
    struct ibv_wc wc = next_completion(end->recv_cq);
    const uint8_t *bytes = end->memory + wc.wr_id * PAGE;
    size_t address = is_ipv4(&group) ? 4 : 16;

    ck_assert(wc.status == IBV_WC_SUCCESS && (wc.wc_flags & IBV_WC_GRH));
    ck_assert(wc.src_qp == here.qp->qp_num && wc.byte_len == GRH + length);
    ck_assert_mem_eq(bytes + GRH - address, group.raw + sizeof(group) - address, address);
    ck_assert_mem_eq(bytes + GRH, here.memory, length);
    return wc;
}

static void assert_every_member_gets_one_copy(void)
{
    struct ibv_qp *second = add_ready_qp(&there), *stranger = add_ready_qp(&there);

    for (int slot = 1; slot <= 2; slot++) {
        await_at(&here, here.qp, slot);
        await_at(&there, there.qp, slot);
        await_at(&there, second, slot + 2);
    }
    await_at(&there, stranger, 5);
    assert_done(ibv_attach_mcast(here.qp, &group, 0));
    assert_done(ibv_attach_mcast(there.qp, &group, 0));
    assert_done(ibv_attach_mcast(there.qp, &group, 0));
    assert_done(ibv_attach_mcast(second, &group, 0));
    for (size_t length = LENGTH - 1; length <= LENGTH; length++) {
        send_to(&group, length);
        expect_copy(&here, length);
        ck_assert_uint_eq(expect_copy(&there, length).qp_num + expect_copy(&there, length).qp_num,
                          there.qp->qp_num + second->qp_num);
    }
    expect_empty(there.recv_cq);
    assert_done(ibv_detach_mcast(here.qp, &group, 0));
    assert_done(ibv_detach_mcast(there.qp, &group, 0));
    assert_done(ibv_detach_mcast(second, &group, 0));
}

TEST(every_member_gets_one_copy_and_the_sender_too)
{
    assert_every_member_gets_one_copy();
}

/* Leaves the default family, of which the test above has shown the same, if there is no other. */
TEST(so_it_is_in_the_other_family)
{
    union ibv_gid other;

    for (int index = 0; index < port.gid_tbl_len; index++) {
        if (ibv_query_gid(here.context, PORT, index, &other) == 0 &&
            !is_zero(&other, sizeof(other)) && is_ipv4(&other) != is_ipv4(&gid)) {
            path.ah_attr.grh.sgid_index = index;
            group = group_of(is_ipv4(&other), 1);
            break;
        }
    }
    assert_every_member_gets_one_copy();
}

TEST(a_sender_need_not_be_a_member_and_one_that_has_left_gets_nothing)
{
    const union ibv_gid left = group_of(is_ipv4(&gid), 2);

    await_at(&here, here.qp, 1);
    await_at(&there, there.qp, 1);
    assert_done(ibv_attach_mcast(there.qp, &left, 0));
    assert_done(ibv_attach_mcast(there.qp, &group, 0));
    assert_done(ibv_detach_mcast(there.qp, &left, 0));
    send_to(&left, 1);
    send_to(&group, LENGTH);
    expect_copy(&there, LENGTH);
    expect_empty(here.recv_cq);
    assert_done(ibv_detach_mcast(there.qp, &group, 0));
}

TEST(mistakes_are_refused_as_on_linux)
{
    struct ibv_qp *connected = add_qp(&here, IBV_QPT_RC);
    struct ibv_ah_attr route = path.ah_attr;

    ck_assert_int_eq(ibv_attach_mcast(connected, &group, 0), EINVAL);
    ck_assert_int_eq(ibv_attach_mcast(here.qp, &gid, 0), EINVAL);
    ck_assert_int_eq(ibv_detach_mcast(here.qp, &group, 0), EINVAL);
    route.grh.dgid = group_of(!is_ipv4(&gid), 1);
    assert_refused(ibv_create_ah(here.pd, &route), EINVAL);
    assert_done(ibv_attach_mcast(there.qp, &group, 0));
    ck_assert_int_eq(destroy(there.qp), EBUSY);
    await_at(&there, there.qp, 1);
    send_to(&group, LENGTH);
    expect_copy(&there, LENGTH);
    assert_done(ibv_detach_mcast(there.qp, &group, 0));
}

TEST(a_context_that_closes_leaves_its_groups)
{
    struct ibv_context *context = make_far_context();
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr shape = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD};

    assert_done(ibv_attach_mcast(ibv_create_qp(ibv_alloc_pd(context), &shape), &group, 0));
    assert_done(destroy(context));
    assert_every_member_gets_one_copy();
}
