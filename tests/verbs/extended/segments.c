/* Requests with as many segments as rxe allows. */
#include "fixture/expect.h"

#define MANY 32
#define PIECE ((size_t)100)

TEST_FIXTURE(open_ends, destroy_all);

/* Pieces in falling order, with gaps between them. */
static void scatter(const struct end *end, struct ibv_sge sges[MANY])
{
    for (int i = 0; i < MANY; i++)
        sges[i] = segment(end, 2 * PIECE * (MANY - 1 - i), PIECE);
}

static void assert_pieces_match(void)
{
    for (size_t at = 0; at < 2 * PIECE * MANY; at += 2 * PIECE)
        ck_assert(!memcmp(here.memory + at, there.memory + at, PIECE) &&
                  is_zero(there.memory + at + PIECE, PIECE));
}

static void connect_wide(struct ibv_srq *srq)
{
    struct ibv_qp_init_attr near = qp_shape(&here, IBV_QPT_RC), far = qp_shape(&there, IBV_QPT_RC);

    ck_assert(limits.max_sge >= MANY && limits.max_sge_rd >= MANY && limits.max_srq_sge >= MANY);
    near.cap.max_send_sge = far.cap.max_recv_sge = MANY;
    far.srq = srq;
    here.qp = make_qp(here.pd, &near);
    there.qp = make_qp(there.pd, &far);
    connect_ends(IBV_QPT_RC);
}

static void send_wide(struct ibv_srq *srq)
{
    struct ibv_sge from[MANY], to[MANY];
    struct ibv_recv_wr buffers = {.wr_id = 2, .sg_list = to, .num_sge = MANY}, *refused;
    struct work request = work(IBV_WR_SEND, 1, 0);

    connect_wide(srq);
    scatter(&here, from);
    scatter(&there, to);
    assert_done(srq ? ibv_post_srq_recv(srq, &buffers, &refused)
                    : ibv_post_recv(there.qp, &buffers, &refused));
    request.wr.sg_list = from;
    request.wr.num_sge = MANY;
    succeed(request);
    ck_assert_uint_eq(expect_received(2).byte_len, MANY * PIECE);
    assert_pieces_match();
}

TEST(a_send_gathers_and_its_receive_scatters_32_segments)
{
    send_wide(NULL);
}

TEST(a_shared_receive_scatters_32_segments)
{
    struct ibv_srq_init_attr init = {.attr = {.max_wr = 4, .max_sge = MANY}};

    send_wide(own(OBJECT_SRQ, ibv_create_srq(there.pd, &init)));
}

TEST(a_read_scatters_32_segments)
{
    struct work request = work(IBV_WR_RDMA_READ, 1, 0);
    struct ibv_sge to[MANY];

    connect_wide(NULL);
    rng_fill(&rng, there.memory, MANY * PIECE);
    scatter(&here, to);
    request.wr.sg_list = to;
    request.wr.num_sge = MANY;
    succeed(request);
    for (size_t i = 0; i < MANY; i++)
        ck_assert_mem_eq(here.memory + 2 * PIECE * (MANY - 1 - i), there.memory + i * PIECE, PIECE);
}
