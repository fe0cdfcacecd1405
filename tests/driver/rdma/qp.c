/* What is sent for one of MANA's own queue pairs, the rules for changing it, and its events. */
#include "explain/journal.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"
#include "rdma/transitions.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>
#include <string.h>

static struct peer peer;
static int64_t qp;
static uint32_t qpn;
static union message latest;
static uint64_t region_lengths[8];

static uint32_t record(const union message *request)
{
    latest = *request;
    if (request->request.header.code == MANA_CMD_CREATE_REGION)
        region_lengths[(script.commands - 1) % ARRAY_SIZE(region_lengths)] =
            ((const struct mana_create_region_request *)request)->length;
    return 0;
}

static void start(void)
{
    daemon_open();
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    int64_t pd = peer_call(&peer, "pd.create", " ");
    int64_t cq = peer_create_cq(&peer);

    script.before = record;
    script.commands = 0;
    qp = peer_create_qp(&peer, pd, cq);
    qpn = (uint32_t)json_integer_value(json_object_get(peer.result, "qp_num"));
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

TEST_FIXTURE(start, stop);

static void go_to(enum ibv_qp_state last)
{
    for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++)
        ck_assert_int_eq(peer_modify_qp(&peer, qp, state, "{}"), 0);
}

static uint32_t word_at(size_t offset)
{
    uint32_t word;

    memcpy(&word, latest.bytes + offset, sizeof(word));
    return word;
}

TEST(a_queue_pair_is_made_from_four_regions_as_linux_makes_it)
{
    const uint64_t lengths[] = {4096 + 16, 4096, 4096, 8192};

    ck_assert_uint_eq(script.commands, 5);
    ck_assert_mem_eq(region_lengths, lengths, sizeof(lengths));
    ck_assert_uint_eq(word_at(4), 0x3000a);
    ck_assert_uint_eq(word_at(32), 7 << 16 | 3); /* the RDMA device, after a hole in the list */
    ck_assert_uint_eq(word_at(88), 0);           /* no memory-management queue */
    ck_assert_uint_eq(word_at(128), 2);
}

static uint32_t default_ttl(void)
{
    FILE *file = fopen("/proc/sys/net/ipv4/ip_default_ttl", "re");
    char text[8];

    ck_assert(file && fgets(text, sizeof(text), file));
    fclose(file);
    return strtoul(text, NULL, 10);
}

TEST(the_attributes_and_the_path_are_at_the_offsets_of_mana)
{
    const uint8_t loopback[16] = {1, 0, 0, 127, 0xff, 0xff};

    go_to(IBV_QPS_RTR);
    ck_assert_uint_eq(latest.request.header.version, 3);
    ck_assert_uint_eq(word_at(64), IBV_QPS_RTR);
    ck_assert_uint_eq(word_at(68), IBV_MTU_1024);
    ck_assert_uint_eq(word_at(72), 0x111);
    ck_assert_uint_eq(word_at(80), 0x1234);
    ck_assert_uint_eq(word_at(84), 2);
    ck_assert_uint_eq(word_at(96), 12);
    ck_assert_mem_eq(latest.bytes + 104, loopback, 16);
    ck_assert_mem_eq(latest.bytes + 120, loopback, 16);
    /* DSCP, the route's hop limit and both families */
    ck_assert_uint_eq(word_at(148), 0x18000101 | default_ttl() << 16);
    ck_assert_uint_eq(word_at(152) >> 16, 4791);
    ck_assert_uint_ge(word_at(152) & 0xffff, 0xc000);
    ck_assert_int_eq(peer_modify_qp(&peer, qp, IBV_QPS_RTS, "{\"sq_psn\": 16777762}"), 0);
    ck_assert_uint_eq(word_at(76), 0x222);
    ck_assert_uint_eq(word_at(88), 6);
    ck_assert_uint_eq(word_at(92), 5);
    ck_assert_uint_eq(word_at(176), 3 << 8 | 14);
}

static const struct {
    enum ibv_qp_state from, to;
    const char *changes;
    int error;
    const char *sentence;
} mistakes[] = {
    {IBV_QPS_RESET, IBV_QPS_RTS, "{}", -EINVAL, "cannot go from RESET to RTS, only to RESET, INIT"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"qp_state\": 9}", -EINVAL, "qp_state is 9"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"mask\": 9}", -EINVAL,
     "RC needs IBV_QP_PKEY_INDEX, IBV_QP_PORT in"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"mask\": 121, \"qkey\": 1}", -EINVAL,
     "RC does not take IBV_QP_QKEY"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"port_num\": 2}", -EINVAL, "port_num is 2"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"port_num\": 0}", -EINVAL, "port_num is 0"},
    {IBV_QPS_RESET, IBV_QPS_INIT, "{\"pkey_index\": 1}", -EINVAL, "pkey_index is 1"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"path_mtu\": 6}", -EINVAL, "path_mtu is 6"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"max_dest_rd_atomic\": 17}", -EINVAL,
     "17, over max_qp_rd_atom of 16"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"is_global\": 0}}", -EINVAL, "RoCE has no LIDs"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"port_num\": 2}}", -EINVAL,
     "ah_attr.port_num is 2"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"sgid_index\": 200}}", -EINVAL,
     "valid ones are: 0 ("},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"dgid\": \"::\"}}", -EINVAL, "all zeros"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"dgid\": \"ff02::1\"}}", -EOPNOTSUPP, "multicast"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"dgid\": \"2001:db8::1\"}}", -EINVAL,
     "one is IPv4"},
    {IBV_QPS_INIT, IBV_QPS_RTR, "{\"ah_attr\": {\"dgid\": \"::ffff:203.0.113.77\"}}", -ENETUNREACH,
     "local to this host"},
    {IBV_QPS_RTR, IBV_QPS_RTS, "{\"retry_cnt\": 8}", -EINVAL,
     "retry_cnt is 8, over the limit of 7"},
    {IBV_QPS_RTS, IBV_QPS_SQD, "{}", -EOPNOTSUPP, "drain"},
    {IBV_QPS_RTS, IBV_QPS_RTS, "{\"mask\": 16385}", -EOPNOTSUPP, "alternate path"},
    {IBV_QPS_RTS, IBV_QPS_RTS, "{\"mask\": 3, \"cur_qp_state\": 2}", -EINVAL,
     "cur_qp_state is RTR"},
};

static void expect_explained(const char *kind, const char *part)
{
    json_t *records = explain_read();
    const char *message, *kind_kept;
    int number;

    ck_assert_uint_eq(json_array_size(records), 1);
    ck_assert_int_eq(json_unpack(records, "[{ss ss si}]", "message", &message, "kind", &kind_kept,
                                 "qp", &number),
                     0);
    ck_assert_msg(strstr(message, part), "'%s' is not in: %s", part, message);
    ck_assert_str_eq(kind_kept, kind);
    ck_assert_int_eq(number, qpn);
    json_decref(records);
}

TEST_EACH(a_refused_modify_is_explained_and_changes_nothing, mistakes)
{
    go_to(mistakes[_i].from);
    script.commands = 0;
    ck_assert_int_eq(peer_modify_qp(&peer, qp, mistakes[_i].to, mistakes[_i].changes),
                     mistakes[_i].error);
    expect_explained("modify", mistakes[_i].sentence);
    ck_assert_uint_eq(script.commands, 0);
    ck_assert_int_eq(peer_call(&peer, "qp.query", "'qp':%" PRId64, qp), mistakes[_i].from);
}

TEST(exactly_the_transitions_of_infiniband_are_allowed)
{
    /* Rows are from and columns to, both in the order RESET INIT RTR RTS SQD SQE ERR. */
    static const char *const allowed[] = {"xx.....", "xxx...x", "x..x..x", "x..xx.x",
                                          "x..xx.x", "x..x..x", "x.....x"};
    struct refusal why;

    for (enum ibv_qp_state from = 0; from <= IBV_QPS_ERR; from++) {
        for (enum ibv_qp_state to = 0; to <= IBV_QPS_ERR; to++) {
            bool forbidden = transition_check(IBV_QPT_UD, from, to, IBV_QP_STATE, &why) &&
                             strstr(why.text, "cannot go");

            ck_assert_int_eq(forbidden, allowed[from][to] == '.');
        }
    }
}

static const char *const extensions[][2] = {
    {"srq.create", "'pd':1,'max_wr':1,'max_sge':1,'bytes':4096"},
    {"cq.resize", "'cq':2,'cqe':1,'bytes':4096"},
    {"cq.create", "'cqe':1,'bytes':4096,'timestamps':true"},
    {"qp.create", "'pd':1,'send_cq':2,'recv_cq':2,'qp_type':4,'max_send_wr':1,'max_recv_wr':1,"
                  "'max_send_sge':1,'max_recv_sge':1,'max_inline_data':0,'send_bytes':4096"},
};

TEST_EACH(what_mana_lacks_is_refused_as_unsupported, extensions)
{
    ck_assert_int_eq(peer_call(&peer, extensions[_i][0], "%s", extensions[_i][1]), -EOPNOTSUPP);
}

TEST(the_fatal_event_reaches_the_owner_alone_and_is_explained)
{
    struct peer other;
    int64_t element;

    ck_assert_int_eq(peer_open(&other), 0);
    go_to(IBV_QPS_RTS);
    script_event(script.fatal_eq, MANA_EQE_QP_FATAL, qpn + 4, 0);
    script_event(script.fatal_eq, MANA_EQE_QP_FATAL, qpn, 0);
    ck_assert_int_eq(peer_next_event(&peer, &element), IBV_EVENT_QP_FATAL);
    ck_assert_int_eq(element, qp);
    ck_assert_int_eq(peer_call(&peer, "qp.query", "'qp':%" PRId64, qp), IBV_QPS_ERR);
    expect_explained("completion", "connected to queue pair 4660 at 127.0.0.1");
    ck_assert_int_eq(peer_call(&other, "context.close", " "), 0);
    ck_assert_int_eq(peer_next_event(&other, NULL), -1);
    peer_disconnect(&other);
}

TEST(events_that_a_stopped_program_has_not_read_are_all_kept)
{
    /* A thousand at a time, which the EQ holds. Each names another of the queue pair's ids. */
    for (uint32_t round = 0; round < 3; round++) {
        for (int i = 0; i < 1000; i++)
            script_event(script.fatal_eq, MANA_EQE_QP_FATAL, qpn + round, 0);
        ck_assert_int_eq(peer_call(&peer, "qp.query", "'qp':%" PRId64, qp), IBV_QPS_ERR);
    }
    for (int i = 0; i < 3000; i++)
        ck_assert_int_eq(peer_next_event(&peer, NULL), IBV_EVENT_QP_FATAL);
}

TEST(an_error_completion_on_mana_is_explained_from_its_vendor_code)
{
    go_to(IBV_QPS_RTS);
    ck_assert_int_eq(peer_modify_qp(&peer, qp, IBV_QPS_ERR, "{\"vendor_err\": 356, \"opcode\": 2}"),
                     0);
    expect_explained(
        "completion",
        "a send failed with vendor code 0x164: the peer had no receive posted (rnr_retry 5");
}
