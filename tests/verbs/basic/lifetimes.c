/* Objects in use cannot be destroyed, and the others go completely. */
#include <dirent.h>
#include <stdio.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

TEST(an_object_in_use_is_busy_and_goes_on_working)
{
    ck_assert_int_eq(destroy(here.pd), EBUSY);
    ck_assert_int_eq(destroy(here.send_cq), EBUSY);
    ck_assert_int_eq(destroy(there.recv_cq), EBUSY);
    ck_assert_int_eq(destroy(there.channel), EBUSY);
    assert_done(ibv_req_notify_cq(there.recv_cq, 0));
    assert_connection_works();
    expect_notice(there.recv_cq);
}

TEST(a_domain_is_busy_with_a_region_or_a_queue_pair_alone)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);
    struct ibv_pd *pd = make_pd(here.context);
    struct ibv_mr *mr = make_mr(pd, here.memory, 1, 0);

    ck_assert_int_eq(destroy(pd), EBUSY);

    struct ibv_qp *qp = make_qp(pd, &shape);

    assert_done(destroy(mr));
    ck_assert_int_eq(destroy(pd), EBUSY);
    assert_done(destroy(qp));
    assert_done(destroy(pd));
}

TEST(a_destroyed_queue_pairs_completions_never_pass_for_anothers)
{
    struct ibv_wc wc;

    for (int id = 0; id < 4; id++) {
        receive(id, 8);
        post(work(IBV_WR_SEND, id, 8));
    }
    let_device_run();
    assert_done(destroy(here.qp));
    assert_done(destroy(there.qp));
    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    receive(100, 8);
    while (ibv_poll_cq(there.recv_cq, 1, &wc) > 0 || ibv_poll_cq(here.send_cq, 1, &wc) > 0)
        ck_assert_uint_lt(wc.wr_id, 4);
    succeed(work(IBV_WR_SEND, 100, 8));
    expect_received(100);
}

enum removal {
    DESTROY_QP,
    DEREGISTER
};
static const enum removal removals[] = {DESTROY_QP, DEREGISTER};

TEST_EACH(no_byte_is_written_once_the_way_in_has_been_removed, removals)
{
    path.timeout = 12;
    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    for (int id = 0; id < QUEUE_DEPTH; id++)
        post(work(IBV_WR_RDMA_WRITE, id, MEMORY_SIZE));
    assert_done(destroy(removals[_i] == DEREGISTER ? (void *)there.mr : there.qp));
    memset(there.memory, 0, MEMORY_SIZE);
    for (int id = 0; id < QUEUE_DEPTH; id++)
        ck_assert_uint_eq(next_completion(here.send_cq).wr_id, id);
    assert_delivered(0);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    while (folder && readdir(folder))
        count++;
    ck_assert(folder && !closedir(folder));
    return count;
}

static int count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    int count = 0;

    while (maps && fgets(line, sizeof(line), maps))
        count += strstr(line, "-s ") != NULL;
    ck_assert(maps && !fclose(maps));
    return count;
}

TEST(closing_gives_back_every_descriptor_and_mapping)
{
    destroy_all();

    int descriptors = count_descriptors();
    int mappings = count_shared_mappings();

    for (int round = 0; round < 5; round++) {
        connect_rc();
        assert_connection_works();
        destroy_all();
    }
    ck_assert_int_eq(count_descriptors(), descriptors);
    ck_assert_int_eq(count_shared_mappings(), mappings);
}

TEST(the_room_of_destroyed_queues_is_used_again_and_is_clean)
{
    for (int round = 0; round < 20; round++) {
        struct ibv_cq *cq = there.recv_cq = make_cq(there.context, limits.max_cqe, NULL);

        here.qp = there.qp = NULL;
        connect_ends(IBV_QPT_RC);
        expect_empty(cq);
        assert_connection_works();
        assert_done(destroy(here.qp));
        assert_done(destroy(there.qp));
        assert_done(destroy(cq));
    }
}

TEST(an_unknown_handle_is_not_found_and_harms_no_object)
{
    struct ibv_pd *pd = make_pd(here.context);
    struct ibv_mr *mr = make_mr(here.pd, here.memory, PAGE, 0);
    struct ibv_cq *cq = make_cq(here.context, 1, NULL);
    struct ibv_qp *qp = add_qp(&here, IBV_QPT_RC);
    void *objects[] = {pd, mr, cq, qp};
    uint32_t *handles[] = {&pd->handle, &mr->handle, &cq->handle, &qp->handle};

    for (int i = 0; i < 4; i++) {
        *handles[i] ^= 1U << 30;
        ck_assert_int_eq(destroy(objects[i]), ENOENT);
        *handles[i] ^= 1U << 30;
        assert_done(destroy(objects[i]));
    }
}
