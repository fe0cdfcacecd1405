/* Who may name an object, when it can be destroyed, and what refusals say. */
#include "extension/commands.h"
#include "mana/rdma_commands.h"
#include "rdma/usage.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

/* The handles that start() makes. */
enum {
    PD = 1,
    CQ,
    SRQ,
    QP,
};

static struct peer peer;

static void start(void)
{
    daemon_open();
    script.extended = true;
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    ck_assert_int_eq(peer_call(&peer, "pd.create", " "), PD);
    ck_assert_int_eq(peer_create_cq(&peer), CQ);
    ck_assert_int_eq(peer_call(&peer, "srq.create", "'pd':1,'max_wr':8,'max_sge':1,'bytes':4096"),
                     SRQ);
    ck_assert_int_eq(peer_create_qp(&peer, PD, CQ), QP);
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

TEST_FIXTURE(start, stop);

static void expect_said(const char *part)
{
    ck_assert_msg(strstr(daemon_refusal, part), "'%s' is not in: %s", part, daemon_refusal);
}

#define QP_WITH(type, wr, sge, inline_data, bytes)                                                 \
    "'pd':1,'send_cq':2,'recv_cq':2,'qp_type':" #type ",'max_send_wr':" #wr                        \
    ",'max_recv_wr':1,'max_send_sge':1,'max_recv_sge':" #sge ",'max_inline_data':" #inline_data    \
    ",'send_bytes':" #bytes ",'recv_bytes':4096"
#define MR_WITH(address, length, iova, access)                                                     \
    "'pd':1,'address':'" #address "','length':'" #length "','iova':'" #iova "','access':" #access

static const struct {
    const char *method, *params;
    int error;
    const char *sentence;
} refusals[] = {
    {"qp.create", QP_WITH(2, 2049, 1, 0, 4096), -EINVAL,
     "max_send_wr is 2049, over max_qp_wr of 2048"},
    {"qp.create", QP_WITH(2, 1, 9, 0, 4096), -EINVAL, "max_recv_sge is 9, over max_sge of 8"},
    {"qp.create", QP_WITH(2, 1, 1, 65, 4096), -EINVAL,
     "max_inline_data is 65, over the limit of 64"},
    {"qp.create", QP_WITH(2, 1, 1, 0, 5000), -EINVAL, "send_bytes is 5000"},
    {"qp.create", QP_WITH(1, 1, 1, 0, 4096), -EOPNOTSUPP, "qp_type is 1"},
    {"cq.create", "'cqe':4097,'bytes':4096", -EINVAL, "cqe is 4097, over max_cqe of 4096"},
    {"cq.create", "'cqe':0,'bytes':4096", -EINVAL, "cqe is 0, and the least is 1"},
    {"cq.create", "'cqe':65,'bytes':4096", -EINVAL, "too few for 65 entries"},
    {"cq.create", "'cqe':1,'bytes':4096,'channel':1", -EINVAL,
     "channel is 1, and this context has no such channel"},
    {"cq.create", "'cqe':'many','bytes':4096", -EINVAL, "cqe"},
    {"mr.create", MR_WITH(0x1000, 0x10000000001, 0x1000, 0), -EINVAL,
     "over max_mr_size of 1099511627776"},
    {"mr.create", MR_WITH(0x1000, 0x1001, 0xfffffffffffff000, 0), -EINVAL, "past the end"},
    {"mr.create", MR_WITH(0x1000, 0x1, 0x1001, 0), -EINVAL, "same offset in a page"},
    {"mr.create", MR_WITH(0x1000, 0x1, 0x1000, 2), -EINVAL, "need IBV_ACCESS_LOCAL_WRITE"},
    {"mr.create", MR_WITH(0x1000, 0x1, 0x1000, 4096), -EINVAL, "access is 0x1000"},
    {"mapping.create", "'address':1,'length':1", -EOPNOTSUPP, "do not map their own memory"},
    {"mw.create", "'pd':1,'type':3", -EINVAL, "type is 3"},
    {"srq.create", "'pd':1,'max_wr':2049,'max_sge':1,'bytes':4096", -EINVAL,
     "over max_srq_wr of 2048"},
    {"srq.modify", "'srq':3,'srq_limit':9", -EINVAL,
     "srq_limit is 9, over the queue's max_wr of 8"},
    {"context.port", "'port':2", -EINVAL, "port is 2, and the only port is 1"},
    {"context.gid", "'port':0,'index':0", -EINVAL, "port is 0"},
    {"context.gid", "'port':1,'index':16", -EINVAL, "the valid ones are: 0 (127.0.0.1)"},
    {"context.devices", "'version':999", -EPROTONOSUPPORT, "version 999"},
    {"pd.destroy", "'pd':1", -EBUSY, "still in use"},
    {"cq.destroy", "'cq':2", -EBUSY, "still in use"},
    {"mr.destroy", "'mr':2", -EINVAL, "no such mr"},
    {"mr.destroy", "'mr':99", -ENOENT, "mr is 99, and this context has no such mr"},
};

TEST_EACH(a_refusal_names_the_field_its_value_and_the_limit_and_sends_no_command, refusals)
{
    script.commands = 0;
    ck_assert_int_eq(peer_call(&peer, refusals[_i].method, "%s", refusals[_i].params),
                     refusals[_i].error);
    expect_said(refusals[_i].sentence);
    ck_assert_uint_eq(script.commands, 0);
}

TEST(one_client_cannot_name_the_objects_of_another)
{
    struct peer other;

    ck_assert_int_eq(peer_open(&other), 0);
    ck_assert_int_eq(peer_call(&other, "qp.destroy", "'qp':%d", QP), -ENOENT);
    ck_assert_int_eq(peer_modify_qp(&other, QP, IBV_QPS_INIT, "{}"), -ENOENT);
    ck_assert_int_eq(peer_create_qp(&other, PD, CQ), -ENOENT);
    ck_assert_int_eq(peer_call(&peer, "qp.destroy", "'qp':%d", QP), 0);
    peer_disconnect(&other);
}

TEST(a_stale_handle_names_no_later_object)
{
    ck_assert_int_eq(peer_call(&peer, "qp.destroy", "'qp':%d", QP), 0);
    ck_assert_int_gt(peer_create_qp(&peer, PD, CQ), QP);
    ck_assert_int_eq(peer_call(&peer, "qp.destroy", "'qp':%d", QP), -ENOENT);
}

static void withhold_once(UNUSED const union message *request, struct reply *reply)
{
    reply->withheld = true;
    script.before = NULL;
    script.after = NULL;
}

static uint32_t do_nothing(UNUSED const union message *request)
{
    return EXT_STATUS_INVALID;
}

static const char *const destroyed[][2] = {
    {"cq.destroy", "'cq':2"}, {"srq.destroy", "'srq':3"}, {"pd.destroy", "'pd':5"}};

/* The scripted bus aborts if the memory goes while the PF still has the object. */
TEST_EACH(a_destroy_that_is_never_answered_succeeds_after_the_function_is_reset, destroyed)
{
    ck_assert_int_eq(peer_call(&peer, "pd.create", " "), 5);
    ck_assert_int_eq(peer_call(&peer, "qp.destroy", "'qp':%d", QP), 0);
    daemon_device()->gdma.timeout_ms = 20;
    script.before = do_nothing;
    script.after = withhold_once;
    ck_assert_int_eq(peer_call(&peer, destroyed[_i][0], "%s", destroyed[_i][1]), 0);
    ck_assert_uint_eq(script.resets, 1);
}

TEST(the_limit_of_the_device_is_named_and_a_destroy_makes_room)
{
    int64_t last = 0;

    for (int i = 1; i < 8; i++)
        ck_assert_int_gt(last = peer_create_cq(&peer), 0);
    ck_assert_int_eq(peer_create_cq(&peer), -ENOMEM);
    expect_said("its max_cq is 8");
    ck_assert_int_eq(peer_call(&peer, "cq.destroy", "'cq':%" PRId64, last), 0);
    ck_assert_int_gt(peer_create_cq(&peer), 0);
}

/* start() holds one context, four objects, and 20 KiB of queues with a CQ's trailer. */
static const struct {
    enum usage_kind kind;
    uint64_t limit;
    const char *setting, *method, *params;
} quotas[] = {
    {USAGE_OBJECTS, 6, "max_objects", "pd.create", " "},
    {USAGE_REGISTERED_BYTES, 100, "max_registered_bytes", "mr.create",
     MR_WITH(0x1000, 0x64, 0x1000, 0)},
    {USAGE_QUEUE_BYTES, 20480 + 128 + 32768, "max_queue_bytes", "channel.create", " "},
};

TEST_EACH(the_limits_of_a_user_hold_over_all_their_connections, quotas)
{
    struct peer other;

    usage_set_limit(quotas[_i].kind, quotas[_i].limit);
    ck_assert_int_eq(peer_open(&other), 0);
    ck_assert_int_eq(peer_call(&other, "pd.create", " "), PD);
    ck_assert_int_gt(peer_call(&other, quotas[_i].method, "%s", quotas[_i].params), 0);
    ck_assert_int_eq(peer_call(&peer, quotas[_i].method, "%s", quotas[_i].params), -ENOMEM);
    expect_said(quotas[_i].setting);
    ck_assert_int_eq(peer_call(&other, "context.close", " "), 0);
    ck_assert_int_gt(peer_call(&peer, quotas[_i].method, "%s", quotas[_i].params), 0);
    peer_disconnect(&other);
}

TEST(the_contexts_of_a_user_are_limited)
{
    struct peer other;

    usage_set_limit(USAGE_CONTEXTS, 1);
    ck_assert_int_eq(peer_open(&other), -ENOMEM);
    expect_said("max_contexts = 1");
    peer_disconnect(&other);
}

static void repeat_a_number(const union message *request, struct reply *reply)
{
    size_t cursor = 0;

    if (request->request.header.code == EXT_CREATE_QP)
        ((struct ext_create_response *)&reply->message)->id =
            ((struct qp *)map_next(&daemon_device()->qps, &cursor))->number;
}

TEST(a_queue_pair_number_given_twice_resets_the_function)
{
    script.after = repeat_a_number;
    ck_assert_int_eq(peer_create_qp(&peer, PD, CQ), -EPROTO);
    ck_assert_int_eq(peer_next_event(&peer, NULL), -1);
}
