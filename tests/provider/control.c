/* What the provider refuses by itself, and what it does with the daemon's refusals and mistakes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "provider/expect.h"
#include "verbs/verbs.h"

static void setup(void)
{
    rig_open(true);
}

TEST_FIXTURE(setup, rig_close);

static void expect_refusal(const void *object, int error, const char *words)
{
    int actual = errno;

    ck_assert_ptr_null(object);
    ck_assert_int_eq(actual, error);
    const char *message = field_text(stand_in_await("context.report"), "message");

    ck_assert_msg(strstr(message, words), "%s", message);
}

TEST(a_refusal_logs_the_field_its_value_and_the_limit)
{
    expect_refusal(cq_create(rig.context, 1, NULL, NULL, 7), EINVAL,
                   "comp_vector is 7, but the limit is 0");
    expect_refusal(mr_create(rig.pd, rig.buffer, 1ULL << 33, 0, 0), EINVAL,
                   "length is 8589934592, but the limit is 4294967296");
}

TEST(memory_that_is_missing_or_read_only_is_refused_at_once)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert_int_eq(mprotect(pages + 2 * page, page, PROT_NONE), 0);
    expect_refusal(mr_create(rig.pd, pages + 1, 2 * page, 0, 0), EFAULT,
                   "not all mapped and readable");
    expect_refusal(mr_create(rig.pd, pages, 1, 0, IBV_ACCESS_LOCAL_WRITE), EFAULT, "writable");
    expect_refusal(mr_create(rig.pd, NULL, 1, 0, 0), EFAULT, "not all mapped");
    ck_assert_ptr_nonnull(
        mr_create(rig.pd, pages + 1, 2 * page - 1, 0, IBV_ACCESS_RELAXED_ORDERING));
    ck_assert_uint_eq(field_number(stand_in_await("mr.create"), "access"), 0);
}

TEST(a_refused_change_leaves_the_region_as_it_was)
{
    struct ibv_mr before = *rig.mr;

    stand_in_refuse(EBUSY);
    ck_assert_int_eq(mr_modify(rig.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, rig.buffer + 1, 5, 0),
                     IBV_REREG_MR_ERR_CMD);
    ck_assert_int_eq(errno, EBUSY);
    ck_assert(rig.mr->addr == before.addr && rig.mr->length == before.length &&
              rig.mr->lkey == before.lkey);
}

TEST(a_buffer_is_registered_only_within_itself_and_in_its_own_domain)
{
    struct region_attributes attr = {.length = 100, .comp_mask = REGION_ADDRESS | REGION_BUFFER};
    char *memory = buffer_create(rig.pd, 101, &attr.buffer);

    ck_assert_uint_eq((uintptr_t)memory % (uintptr_t)getpagesize(), 0);
    ck_assert_ptr_eq(buffer_device(attr.buffer), rig.context->device);
    attr.address = memory + 2;
    expect_refusal(buffer_register(rig.pd, &attr), EINVAL, "not in a buffer");
    attr.address = memory + 1;
    expect_refusal(buffer_register(pd_create(rig.context), &attr), EINVAL, "not in a buffer");
    ck_assert_int_eq(mr_destroy(buffer_register(rig.pd, &attr)), 0);
    ck_assert_uint_eq(field_number(stand_in_await("mr.create"), "iova"), (uintptr_t)memory + 1);
    buffer_destroy(attr.buffer);
}

TEST(an_extended_registration_takes_an_address_and_an_iova_and_nothing_else)
{
    struct region_attributes attr = {
        .length = 8, .comp_mask = REGION_IOVA, .iova = 0x5000, .address = rig.buffer};

    expect_refusal(buffer_register(rig.pd, &attr), EINVAL, "needs an address");
    attr.comp_mask |= REGION_ADDRESS;
    ck_assert_ptr_nonnull(buffer_register(rig.pd, &attr));
    ck_assert_uint_eq(field_number(stand_in_await("mr.create"), "iova"), 0x5000);
    attr.comp_mask |= 1 << 2; /* a dma-buf */
    expect_refusal(buffer_register(rig.pd, &attr), EOPNOTSUPP, "comp_mask is 0x7");
}

TEST(a_cq_reports_little_more_than_was_asked)
{
    ck_assert_int_eq(cq_create(rig.context, 7, NULL, NULL, 0)->cqe, 8);
}

TEST(a_cq_cannot_shrink_below_the_signalled_sends_that_it_awaits)
{
    for (int id = 0; id < 6; id++)
        ck_assert_int_eq(rig_send(rig.qp, id, IBV_WR_SEND, id % 2 ? IBV_SEND_SIGNALED : 0, 8), 0);
    ck_assert_int_eq(cq_resize(rig.cq, 2), EINVAL);
    ck_assert_int_eq(cq_resize(rig.cq, 3), 0);
}

static struct {
    int allocated, freed;
    void *answer; /* for the second allocation */
} allocator;

static void *allocate(struct ibv_pd *pd UNUSED, void *pd_context, size_t size, size_t alignment,
                      uint64_t type UNUSED)
{
    ck_assert_ptr_eq(pd_context, &allocator);
    if (allocator.allocated)
        return allocator.answer;
    allocator.allocated++;
    return aligned_alloc(alignment, align_up(size, alignment));
}

static void give_back(struct ibv_pd *pd UNUSED, void *pd_context UNUSED, void *memory,
                      uint64_t type UNUSED)
{
    allocator.freed++;
    free(memory);
}

TEST_WITH(a_parent_domains_allocator_gets_back_what_it_gave_and_may_decline_or_fail, 2,
          TEST_DEFAULT_SECONDS)
{
    struct ibv_parent_domain_init_attr attr = {
        .pd = rig.pd,
        .comp_mask =
            IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
        .alloc = allocate,
        .pd_context = &allocator,
    };
    struct ibv_qp_init_attr init = {.send_cq = rig.cq, .recv_cq = rig.cq, .qp_type = IBV_QPT_RC};

    expect_refusal(pd_create_parent(rig.context, &attr), EINVAL, "needs alloc and free");
    attr.free = give_back;
    allocator.answer = _i ? IBV_ALLOCATOR_USE_DEFAULT : NULL;
    struct ibv_qp *qp = qp_create(pd_create_parent(rig.context, &attr), &init);

    ck_assert_int_eq(qp ? qp_destroy(qp) : errno, _i ? 0 : ENOMEM);
    ck_assert_int_eq(allocator.allocated, 1);
    ck_assert_int_eq(allocator.freed, 1);
}

static const char *const impossible_queues[] = {
    "{}",
    "{\"id\": 1, \"offset\": 268435456, \"bytes\": 4096}",
    "{\"id\": 1, \"offset\": 268431360, \"bytes\": 4096}", /* no room for the trailer */
    "{\"id\": 1, \"offset\": -4096, \"bytes\": 4096}",
    "{\"id\": 1, \"offset\": 8, \"bytes\": 4096}",
    "{\"id\": 1, \"offset\": 0, \"bytes\": 8192}",
    "{\"id\": 16777216, \"offset\": 0, \"bytes\": 4096}",
};

TEST_EACH(a_queue_outside_the_arena_is_refused_and_given_back, impossible_queues)
{
    stand_in_override(
        json_pack("{s:i,s:o}", "cq", 77, "queue", json_loads(impossible_queues[_i], 0, NULL)));
    ck_assert_ptr_null(cq_create(rig.context, 1, NULL, rig.channel, 0));
    ck_assert_int_eq(errno, EPROTO);
    ck_assert_uint_eq(field_number(stand_in_await("cq.destroy"), "cq"), 77);
    ck_assert_int_eq(rig.channel->refcnt, 1);
}

TEST(a_refused_queue_pair_holds_nothing)
{
    struct ibv_qp_init_attr init = {
        .send_cq = rig.cq,
        .recv_cq = rig.cq,
        .qp_type = IBV_QPT_RC,
        .cap = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}};

    stand_in_refuse(EINVAL);
    ck_assert_ptr_null(qp_create(rig.pd, &init));
    ck_assert_int_eq(errno, EINVAL);
    ck_assert_uint_eq(field_number(stand_in_await("qp.create"), "max_send_wr"), UINT32_MAX);
    ck_assert_int_eq(cq_destroy(rig.cq), EBUSY);
    ck_assert_int_eq(qp_destroy(rig.qp), 0);
    ck_assert_int_eq(cq_destroy(rig.cq), 0);
}

static const struct {
    uint8_t header[40];
    uint8_t sender[16];
    uint8_t index, traffic_class, hop_limit;
} datagrams[] = {
    /* What lies before an IPv4 header may look like IPv6. */
    {{0x60, [20] = 0x45, 0x08, 0, 0, 0, 0, 0, 0, 0x40, 0x11, 0x66, 0xe3, 10, 0, 0, 2, 10, 0, 0, 1},
     {[10] = 0xff, 0xff, 10, 0, 0, 2},
     3,
     8,
     64},
    /* And an IPv6 source may look like the start of IPv4. */
    {{0x61, 0x20, 0, 0, 0, 0, 17, 9, 0xfd, [20] = 0x45, [24] = 0xfd, [39] = 1},
     {0xfd, [12] = 0x45},
     5,
     0x12,
     9},
};

TEST_EACH(a_reply_goes_back_to_the_sender_from_the_gid_that_it_used, datagrams)
{
    struct ibv_ah_attr attr;

    stand_in_override(json_pack("{s:[{s:i,s:s},{s:i,s:s}]}", "gids", "index", 3, "gid",
                                "::ffff:10.0.0.1", "index", 5, "gid", "fd00::1"));
    ck_assert_int_eq(ah_reply_path(rig.context, 1, &(struct ibv_wc){.wc_flags = IBV_WC_GRH},
                                   (const void *)datagrams[_i].header, &attr),
                     0);
    ck_assert_mem_eq(attr.grh.dgid.raw, datagrams[_i].sender, 16);
    ck_assert_uint_eq(attr.grh.sgid_index, datagrams[_i].index);
    ck_assert_uint_eq(attr.grh.traffic_class, datagrams[_i].traffic_class);
    ck_assert_uint_eq(attr.grh.hop_limit, datagrams[_i].hop_limit);
}
