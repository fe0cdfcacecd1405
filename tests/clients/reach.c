/* A program that holds nothing else reaches each limit of ibv_query_device(). limits.bats runs it.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "fixture/ends.h"

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;

static void open_device(void)
{
    context = make_context();
    assert_done(ibv_query_device(context, &limits));
}

TEST_FIXTURE(open_device, destroy_all);

static void *new_pd(void)
{
    return ibv_alloc_pd(context);
}

static void *new_cq(void)
{
    return ibv_create_cq(context, 1, NULL, NULL, 0);
}

static struct ibv_qp *qp_with(uint32_t depth, uint32_t segments)
{
    struct ibv_qp_init_attr shape = {
        .send_cq = cq = cq ? cq : make_cq(context, 1, NULL),
        .cap = {depth, depth, segments, segments, 0},
        .qp_type = IBV_QPT_RC,
    };

    shape.recv_cq = cq;
    return ibv_create_qp(pd, &shape);
}

static void *new_qp(void)
{
    return qp_with(1, 1);
}

static void *new_srq(void)
{
    return ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
}

static void *new_mr(void)
{
    static uint8_t byte;

    return ibv_reg_mr(pd, &byte, 1, IBV_ACCESS_LOCAL_WRITE);
}

static void *new_mw(void)
{
    return ibv_alloc_mw(pd, IBV_MW_TYPE_1);
}

static void *new_ah(void)
{
    if (!path.ah_attr.is_global)
        assert_done(ibv_query_gid(context, PORT, 0, &path.ah_attr.grh.dgid));
    path.ah_attr.is_global = 1;
    path.ah_attr.port_num = PORT;
    return ibv_create_ah(pd, &path.ah_attr);
}

static void reach(int limit, enum object_kind kind, void *(*make)(void))
{
    if (kind != OBJECT_PD && kind != OBJECT_CQ)
        pd = make_pd(context);
    for (int count = 0; count < limit; count++) {
        void *object = make();

        if (!object)
            ck_abort_msg("only %d of %d could be made: %s", count, limit, strerror(errno));
        own(kind, object);
    }
}

TEST(quota_max_pd)
{
    reach(limits.max_pd, OBJECT_PD, new_pd);
}

TEST(quota_max_cq)
{
    reach(limits.max_cq, OBJECT_CQ, new_cq);
}

TEST(quota_max_qp)
{
    reach(limits.max_qp, OBJECT_QP, new_qp);
}

TEST(quota_max_srq)
{
    reach(limits.max_srq, OBJECT_SRQ, new_srq);
}

TEST(quota_max_mr)
{
    reach(limits.max_mr, OBJECT_MR, new_mr);
}

TEST(quota_max_mw)
{
    reach(limits.max_mw, OBJECT_MW, new_mw);
}

TEST(max_ah)
{
    reach(limits.max_ah, OBJECT_AH, new_ah);
}

TEST(quota_size_of_a_cq)
{
    assert_refused(ibv_create_cq(context, limits.max_cqe + 1, NULL, NULL, 0), EINVAL);
    ck_assert_int_ge(((struct ibv_cq *)make_cq(context, limits.max_cqe, NULL))->cqe,
                     limits.max_cqe);
}

TEST(quota_size_of_a_queue_pair)
{
    pd = make_pd(context);
    assert_refused(qp_with(limits.max_qp_wr + 1, 1), EINVAL);
    own(OBJECT_QP, qp_with(limits.max_qp_wr, limits.max_sge));
}

TEST(quota_size_of_an_srq)
{
    struct ibv_srq_init_attr shape = {.attr = {limits.max_srq_wr + 1, limits.max_srq_sge, 0}};

    pd = make_pd(context);
    assert_refused(ibv_create_srq(pd, &shape), limits.max_srq ? EINVAL : EOPNOTSUPP);
    shape.attr.max_wr--;
    if (limits.max_srq)
        own(OBJECT_SRQ, ibv_create_srq(pd, &shape));
}

TEST(quota_size_of_a_region)
{
    void *memory = mmap(NULL, limits.max_mr_size, PROT_READ,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    ck_assert_ptr_ne(memory, MAP_FAILED);
    make_mr(make_pd(context), memory, limits.max_mr_size, 0);
}
