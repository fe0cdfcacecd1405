/* Regions that are paged on demand follow their addresses. Empty ones need no pages either. */
#include "pages.h"

#define TERABYTE ((size_t)1 << 40)
#define ALL_ACCESS (READ_WRITE | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_ON_DEMAND)

TEST_FIXTURE(connect_rc, destroy_all);

static bool is_resident(void *page)
{
    unsigned char state;

    assert_done(mincore(page, PAGE, &state));
    return state & 1;
}

static void page_on_demand(struct end *end, bool implicit)
{
    end->memory = map_pages(NULL, BYTES, ANONYMOUS);
    end->mr = implicit ? make_mr(end->pd, NULL, SIZE_MAX, ALL_ACCESS)
                       : make_mr(end->pd, end->memory, BYTES, ALL_ACCESS);
}

TEST(the_capabilities_name_each_transport_and_operation)
{
    const uint32_t messages =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    const uint32_t reliable =
        messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    struct ibv_device_attr_ex attr;

    assert_done(ibv_query_device_ex(here.context, NULL, &attr));
    ck_assert_uint_eq(attr.odp_caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
    ck_assert_uint_eq(attr.odp_caps.per_transport_caps.rc_odp_caps & reliable, reliable);
    ck_assert_uint_eq(attr.odp_caps.per_transport_caps.uc_odp_caps,
                      messages | IBV_ODP_SUPPORT_WRITE);
    ck_assert_uint_eq(attr.odp_caps.per_transport_caps.ud_odp_caps, messages);
}

TEST_WITH(each_request_reaches_what_is_mapped_now, 2 * USES, TEST_DEFAULT_SECONDS)
{
    enum use use = _i / 2;

    page_on_demand(&here, _i % 2);
    page_on_demand(&there, _i % 2);
    ck_assert_int_eq(try_use(use), IBV_WC_SUCCESS);
    memset(map_pages(here.memory, BYTES, ANONYMOUS | MAP_FIXED), 'h', PAGE);
    memset(map_pages(there.memory, BYTES, ANONYMOUS | MAP_FIXED), 't', PAGE);
    ck_assert_int_eq(try_use(use), IBV_WC_SUCCESS);
    if (use == ADD_TO)
        ck_assert(is_filled(here.memory, 't', 8) && there.memory[0] == 't' + 1);
    else
        ck_assert_mem_eq(here.memory, there.memory, PAGE);
}

static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};

TEST_EACH(each_transport_sends_to_a_shared_receive_queue_on_demand, types)
{
    struct ibv_srq *srq =
        own(OBJECT_SRQ, ibv_create_srq(there.pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}}));
    struct ibv_qp_init_attr shape = qp_shape(&there, types[_i]);
    size_t header = types[_i] == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0;
    struct ibv_recv_wr *bad;

    shape.srq = srq;
    here.qp = NULL;
    there.qp = make_qp(there.pd, &shape);
    connect_ends(types[_i]);
    page_on_demand(&here, false);
    page_on_demand(&there, false);
    struct ibv_sge room = segment(&there, 0, PAGE);
    struct work request = work(IBV_WR_SEND, 1, 100);

    assert_done(ibv_post_srq_recv(srq, &(struct ibv_recv_wr){1, NULL, &room, 1}, &bad));
    if (header) {
        request.wr.wr.ud.ah = make_ah(here.pd);
        request.wr.wr.ud.remote_qpn = there.qp->qp_num;
        request.wr.wr.ud.remote_qkey = QKEY;
    }
    memset(here.memory, 'h', 100);
    succeed(request);
    expect_received(1);
    ck_assert(is_filled(there.memory + header, 'h', 100));
}

TEST(a_terabyte_is_registered_with_no_page_touched_or_even_mapped)
{
    uint8_t *space = mmap(NULL, TERABYTE, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint8_t *last = space + TERABYTE - PAGE;

    ck_assert_ptr_ne(space, MAP_FAILED);
    assert_done(mprotect(last - PAGE, 2 * PAGE, PROT_READ | PROT_WRITE));
    assert_done(munmap(space, PAGE));
    adopt_memory(&there, space, TERABYTE, IBV_ACCESS_ON_DEMAND);
    ck_assert(!is_resident(last));
    write_at(TERABYTE - PAGE, PAGE, IBV_WC_SUCCESS);
    ck_assert_mem_eq(last, here.memory, PAGE);
    ck_assert(!is_resident(last - PAGE));
    write_at(PAGE, 1, IBV_WC_REM_ACCESS_ERR);
}

static const uint64_t wild_addresses[] = {0, 8, 1ULL << 47, 1ULL << 63, -PAGE, -8ULL};

TEST_EACH(an_implicit_region_refuses_an_address_with_no_memory, wild_addresses)
{
    page_on_demand(&there, true);
    perform(keyed_work(IBV_WR_RDMA_WRITE, wild_addresses[_i], there.mr->rkey, 64),
            IBV_WC_REM_ACCESS_ERR);
}

TEST(bounds_rights_and_chosen_addresses_hold_on_demand)
{
    const int access = READ_WRITE | IBV_ACCESS_ON_DEMAND;
    struct ibv_mr *mr =
        own(OBJECT_MR, ibv_reg_mr_iova2(there.pd, there.memory, PAGE, 0x7000, access));

    assert_refused(ibv_reg_mr(there.pd, there.memory, SIZE_MAX, access), EINVAL);
    assert_refused(ibv_reg_mr_iova2(there.pd, NULL, SIZE_MAX, PAGE, access), EINVAL);
    assert_refused(ibv_reg_mr(there.pd, NULL, SIZE_MAX, READ_WRITE), EINVAL);
    assert_refused(ibv_reg_mr(there.pd, NULL, SIZE_MAX, access & ~IBV_ACCESS_LOCAL_WRITE), EINVAL);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, 0x7000, mr->rkey, PAGE));
    perform(keyed_work(IBV_WR_RDMA_WRITE, 0x7001, mr->rkey, PAGE), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(PAGE);
}

TEST(reregistration_turns_paging_on_and_off)
{
    const int change = IBV_REREG_MR_CHANGE_ACCESS;

    adopt_memory(&there, map_pages(NULL, BYTES, ANONYMOUS), BYTES, 0);
    assert_done(ibv_rereg_mr(there.mr, change, NULL, NULL, 0, ALL_ACCESS));
    map_pages(there.memory, BYTES, ANONYMOUS | MAP_FIXED);
    write_at(0, PAGE, IBV_WC_SUCCESS);
    assert_done(ibv_rereg_mr(there.mr, change, NULL, NULL, 0, READ_WRITE));
    write_at(0, PAGE, IBV_WC_SUCCESS);
    map_pages(there.memory, BYTES, ANONYMOUS | MAP_FIXED);
    assert_out_of_reach(WRITE_TO);
}

static int advise(enum ibv_advise_mr_advice advice, uint32_t flags, struct ibv_sge range)
{
    return ibv_advise_mr(there.pd, advice, flags, &range, 1);
}

TEST_WITH(advice_brings_in_the_pages_that_it_names, 2, TEST_DEFAULT_SECONDS)
{
    const uint32_t flush = IBV_ADVISE_MR_FLAG_FLUSH;

    page_on_demand(&there, _i);
    assert_done(madvise(there.memory, BYTES, MADV_NOHUGEPAGE));
    assert_done(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, flush, segment(&there, 0, BYTES)));
    assert_done(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, flush, segment(&there, PAGE + 1, 1)));
    assert_done(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0, segment(&there, 3 * PAGE, PAGE)));
    for (size_t page = 0; page < 4; page++)
        ck_assert_int_eq(is_resident(there.memory + page * PAGE), page % 2);
}

TEST(bad_advice_is_refused_with_its_reason)
{
    const enum ibv_advise_mr_advice write = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    const uint32_t flush = IBV_ADVISE_MR_FLAG_FLUSH;

    ck_assert_int_eq(advise(write, flush, segment(&there, 0, 1)), EINVAL);
    page_on_demand(&there, false);
    struct ibv_sge good = segment(&there, 0, PAGE), bad = good;

    ck_assert_int_eq(advise(3, flush, good), EOPNOTSUPP);
    ck_assert_int_eq(advise(write, 2, good), EINVAL);
    ck_assert_int_eq(advise(write, 0, segment(&there, 1, BYTES)), EFAULT);
    ck_assert_int_eq(ibv_advise_mr(make_pd(there.context), write, 0, &good, 1), EPERM);
    bad.lkey ^= 1;
    ck_assert_int_eq(advise(write, 0, bad), ENOENT);
    there.mr = make_mr(there.pd, there.memory, PAGE, IBV_ACCESS_ON_DEMAND);
    bad.lkey = there.mr->lkey;
    ck_assert_int_eq(advise(write, 0, bad), EPERM);
    assert_done(mprotect(there.memory, PAGE, PROT_NONE));
    ck_assert_int_eq(advise(write, flush, good), EFAULT);
    assert_done(advise(write, 0, good));
}

TEST_WITH(an_empty_region_has_keys_and_no_byte, 3, TEST_DEFAULT_SECONDS)
{
    uint8_t *start = _i == 2 ? NULL : there.memory + _i;
    struct ibv_mr *mr = make_mr(there.pd, start, 0, READ_WRITE);

    succeed(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)start, mr->rkey, 0));
    perform(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)start, mr->rkey, 1), IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
}
