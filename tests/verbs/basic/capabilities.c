/* What a device advertises can be had, and what it does not is refused with EOPNOTSUPP. */
#include <fcntl.h>
#include <stdlib.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

#define assert_made_if(advertised, kind, call)                                                     \
    do {                                                                                           \
        if (advertised)                                                                            \
            own(kind, call);                                                                       \
        else                                                                                       \
            assert_refused(call, EOPNOTSUPP);                                                      \
    } while (0)

TEST(the_extensions_are_advertised_all_together_or_not_at_all)
{
    const unsigned windows = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
    const char *mode = getenv("RNIC_TEST_MODE");
    struct ibv_device_attr_ex attr;

    if (mode)
        ck_assert_int_eq(extended, !strstr(mode, "native"));
    assert_done(ibv_query_device_ex(here.context, NULL, &attr));
    ck_assert_int_eq(limits.atomic_cap, extended ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE);
    ck_assert_uint_eq(limits.device_cap_flags & windows, extended ? windows : 0);
    ck_assert_int_eq(limits.max_mw > 0, extended);
    ck_assert_int_eq(limits.max_ah > 0, extended);
    ck_assert_int_eq(attr.completion_timestamp_mask != 0, extended);
}

TEST(objects_can_be_made_exactly_when_they_are_advertised)
{
    struct ibv_srq_init_attr srq = {.attr = {.max_wr = 1, .max_sge = 1}};
    struct ibv_qp_init_attr ud = qp_shape(&here, IBV_QPT_UD);
    struct ibv_qp_init_attr uc = qp_shape(&here, IBV_QPT_UC);
    struct ibv_cq_init_attr_ex cq = {.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};

    assert_made_if(limits.max_srq, OBJECT_SRQ, ibv_create_srq(here.pd, &srq));
    /* As on Linux, MANA makes windows although it advertises none: it cannot bind them. */
    assert_made_if(true, OBJECT_MW, ibv_alloc_mw(here.pd, IBV_MW_TYPE_1));
    assert_made_if(true, OBJECT_MW, ibv_alloc_mw(here.pd, IBV_MW_TYPE_2));
    assert_made_if(limits.max_ah, OBJECT_AH, ibv_create_ah(here.pd, &path.ah_attr));
    assert_made_if(limits.max_ah, OBJECT_QP, ibv_create_qp(here.pd, &ud));
    assert_made_if(extended, OBJECT_QP, ibv_create_qp(here.pd, &uc));
    assert_made_if(extended, OBJECT_CQ, ibv_create_cq_ex(here.context, &cq));
}

TEST(objects_can_be_changed_exactly_when_the_device_is_extended)
{
    int result = extended ? 0 : EOPNOTSUPP;

    ck_assert_int_eq(ibv_resize_cq(here.send_cq, 2 * CQ_DEPTH), result);
    ck_assert_int_eq(ibv_req_notify_cq(there.recv_cq, 1), result);
    errno = 0;
    ck_assert_int_eq(
        ibv_rereg_mr(there.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, READ_WRITE) != 0,
        !extended);
    if (!extended)
        ck_assert_int_eq(errno, EOPNOTSUPP);
    assert_connection_works();
}

TEST(atomics_can_be_posted_exactly_when_they_are_advertised)
{
    int result = limits.atomic_cap == IBV_ATOMIC_NONE ? EOPNOTSUPP : 0;

    ck_assert_int_eq(try_post(here.qp, work(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8)), result);
    ck_assert_int_eq(try_post(here.qp, work(IBV_WR_ATOMIC_CMP_AND_SWP, 2, 8)), result);
    for (int id = 1; id <= 2 && !result; id++)
        expect_sent(id);
    assert_connection_works();
}

TEST(a_request_for_inline_data_is_granted_or_as_on_linux_sends_from_registered_memory)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct work request = work(IBV_WR_RDMA_WRITE, 1, 64);

    shape.cap.max_inline_data = 64;

    struct ibv_qp *qp = ibv_create_qp(here.pd, &shape);

    request.wr.send_flags |= IBV_SEND_INLINE;
    ck_assert_int_eq(shape.cap.max_inline_data >= 64, extended);
    if (extended)
        request.sge.lkey = 0;
    here.qp = own(OBJECT_QP, qp);
    there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    succeed(request);
    assert_delivered(64);
}

TEST(xrc_can_be_had_exactly_when_it_is_advertised)
{
    struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
                                        O_CREAT};
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_XRC_SEND);

    ck_assert_int_eq(!!(limits.device_cap_flags & IBV_DEVICE_XRC), extended);
    assert_made_if(extended, OBJECT_XRCD, ibv_open_xrcd(here.context, &domain));
    assert_made_if(extended, OBJECT_QP, ibv_create_qp(here.pd, &shape));
}

TEST(multicast_can_be_had_exactly_when_it_is_advertised)
{
    union ibv_gid group = {.raw = {0xff, 0x0e, [15] = 1}};
    struct ibv_qp *qp = extended ? add_qp(&here, IBV_QPT_UD) : here.qp;

    ck_assert_int_eq(limits.max_mcast_grp > 0, extended);
    ck_assert_int_eq(ibv_attach_mcast(qp, &group, 0), extended ? 0 : EOPNOTSUPP);
    ck_assert_int_eq(ibv_detach_mcast(qp, &group, 0), extended ? 0 : EOPNOTSUPP);
}

TEST(moderation_and_atomic_writes_can_be_had_exactly_when_they_are_advertised)
{
    struct ibv_modify_cq_attr moderation = {IBV_CQ_ATTR_MODERATE, {2, 10}};
    struct ibv_qp_init_attr_ex shape = {
        .send_cq = here.send_cq,
        .recv_cq = here.recv_cq,
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = here.pd,
        .send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE,
    };
    struct ibv_device_attr_ex attr;

    assert_done(ibv_query_device_ex(here.context, NULL, &attr));
    ck_assert_int_eq(attr.cq_mod_caps.max_cq_period > 0, extended);
    ck_assert_int_eq(ibv_modify_cq(here.send_cq, &moderation), extended ? 0 : EOPNOTSUPP);
    ck_assert_int_eq(attr.device_cap_flags_ex >> 40 & 1, extended);
    assert_made_if(extended, OBJECT_QP, ibv_create_qp_ex(here.context, &shape));
}

TEST(on_demand_paging_is_refused_unless_it_is_advertised)
{
    struct ibv_sge sge = segment(&here, 0, PAGE);
    struct ibv_device_attr_ex attr;

    assert_done(ibv_query_device_ex(here.context, NULL, &attr));
    if (extended && attr.odp_caps.general_caps) {
        make_mr(here.pd, here.memory, PAGE, IBV_ACCESS_ON_DEMAND);
        return;
    }
    ck_assert_uint_eq(attr.odp_caps.general_caps, 0);
    assert_refused(ibv_reg_mr(here.pd, here.memory, PAGE, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
    ck_assert_int_eq(ibv_advise_mr(here.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1), EOPNOTSUPP);
}

TEST(raw_packets_and_flow_steering_are_refused)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RAW_PACKET);
    struct ibv_wq_init_attr wq = {.max_wr = 1, .max_sge = 1, .pd = here.pd, .cq = here.recv_cq};
    struct ibv_flow_attr flow = {.size = sizeof(flow), .port = PORT};

    assert_refused(ibv_create_qp(here.pd, &shape), EOPNOTSUPP);
    assert_refused(ibv_create_wq(here.context, &wq), EOPNOTSUPP);
    assert_refused(ibv_create_flow(here.qp, &flow), EOPNOTSUPP);
}

TEST(other_vendors_verbs_are_refused)
{
    struct ibv_ece ece = {0};

    assert_refused(ibv_alloc_null_mr(here.pd), EOPNOTSUPP);
    assert_refused(ibv_import_pd(here.context, here.pd->handle), EOPNOTSUPP);
    assert_refused(ibv_import_mr(here.pd, here.mr->handle), EOPNOTSUPP);
    ck_assert_int_eq(ibv_query_ece(here.qp, &ece), EOPNOTSUPP);
    ck_assert_int_eq(ibv_set_ece(here.qp, &ece), EOPNOTSUPP);
    ck_assert_int_eq(ibv_modify_qp_rate_limit(here.qp, &(struct ibv_qp_rate_limit_attr){0}),
                     EOPNOTSUPP);
}

TEST(path_migration_is_refused)
{
    ck_assert(!(limits.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG));
    path.alt_ah_attr = path.ah_attr;
    path.alt_port_num = PORT;
    ck_assert_int_eq(ibv_modify_qp(here.qp, &path, IBV_QP_ALT_PATH), EOPNOTSUPP);
}
