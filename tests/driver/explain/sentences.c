/* The words for the software adapter's fault records. */
#include "explain/sentences.h"
#include "extension/wqe.h"
#include "mana/cqe.h"
#include "mana/wqe.h"
#include "support/test.h"

#include <string.h>

static const struct ext_fault failed_write = {
    .qpn = 260,
    .peer_qpn = 264,
    .operation = MANA_WQE_WRITE,
    .code = MANA_ERROR_NAK_ACCESS,
    .flags = EXT_FAULT_AT_PEER,
    .key = 0xabc,
    .address = 0x10000,
    .length = 8192,
    .peer_gid = {[10] = 0xff, 0xff, 10, 0, 0, 2},
};

static struct sentence explain(enum ext_fault_reason reason, uint64_t first, uint64_t second,
                               bool may_see_peer)
{
    struct ext_fault fault = failed_write;
    struct sentence sentence;

    fault.reason = reason;
    fault.detail[0] = first;
    fault.detail[1] = second;
    explain_fault(&fault, may_see_peer, &sentence);
    return sentence;
}

TEST(a_write_past_a_region_names_the_queue_pairs_the_range_the_key_and_the_shortfall)
{
    struct sentence sentence = explain(EXT_FAULT_KEY_RANGE, 0x10000, 4096, true);

    ck_assert_str_eq(
        sentence.text,
        "queue pair 260: a write of 8192 bytes at 0x10000 with rkey 0xabc to queue pair 264 "
        "(10.0.0.2) failed: key 0xabc covers 4096 bytes at 0x10000, which end 4096 bytes sooner");
}

static const struct {
    enum ext_fault_reason reason;
    uint64_t detail[2];
    const char *rule;
} rules[] = {
    {EXT_FAULT_KEY_UNKNOWN, {0}, "deregistered"},
    {EXT_FAULT_KEY_DOMAIN, {3, 4}, "protection domain 3, and the queue is in 4"},
    {EXT_FAULT_KEY_RANGE, {0x10010, 9000}, "start 16 bytes later"},
    {EXT_FAULT_KEY_ACCESS, {0x7, 0x8}, "lacks IBV_ACCESS_REMOTE_WRITE"},
    {EXT_FAULT_KEY_QP, {300}, "only queue pair 300"},
    {EXT_FAULT_KEY_KIND, {0}, "wrong kind"},
    {EXT_FAULT_MEMORY, {14}, "unmapped"},
    {EXT_FAULT_QP_ACCESS, {0x4, 0x2}, "the peer's qp_access_flags lack IBV_ACCESS_REMOTE_WRITE"},
    {EXT_FAULT_RECEIVE_LENGTH, {100}, "receive holds only 100 bytes"},
    {EXT_FAULT_MESSAGE_LENGTH, {4096}, "at most 4096 bytes"},
    {EXT_FAULT_MISALIGNED, {0}, "multiple of 8"},
    {EXT_FAULT_READ_DEPTH, {0}, "max_dest_rd_atomic allows 0"},
    {EXT_FAULT_WINDOW_BOUND, {0}, "invalidate it first"},
    {EXT_FAULT_WQE, {64}, "at byte 64"},
    {EXT_FAULT_NO_RECEIVE, {2, 12}, "no receive posted (rnr_retry 2"},
    {EXT_FAULT_PEER_SILENT, {7, UINT64_MAX}, "(retry_cnt 7): the peer has never been heard from"},
    {EXT_FAULT_PEER_SILENT, {7, 250000000}, "last heard from 250 ms before"},
    {EXT_FAULT_PEER_MISSING, {7}, "no such queue pair"},
    {EXT_FAULT_PEER_STATE, {7, 1}, "in state INIT"},
    {EXT_FAULT_PEER_ELSEWHERE, {7, 268}, "connected to queue pair 268"},
    {EXT_FAULT_PEER_PSN, {5, 6}, "PSN 5 and the peer expects 6"},
    {EXT_FAULT_PEER_REFUSED, {0}, "the peer refused access"},
    {EXT_FAULT_BAD_PACKET, {0x11, 9}, "opcode 0x11 and PSN 9"},
    {EXT_FAULT_CQ_OVERRUN, {12, 64}, "CQ 12 already held 64 entries"},
};

TEST_EACH(each_reason_names_the_rule_that_was_broken, rules)
{
    struct sentence sentence =
        explain(rules[_i].reason, rules[_i].detail[0], rules[_i].detail[1], true);

    ck_assert_msg(strstr(sentence.text, rules[_i].rule), "%s", sentence.text);
}

TEST(nothing_is_told_of_the_objects_of_another_user)
{
    static const enum ext_fault_reason secrets[] = {EXT_FAULT_KEY_RANGE, EXT_FAULT_KEY_ACCESS,
                                                    EXT_FAULT_KEY_DOMAIN, EXT_FAULT_PEER_ELSEWHERE};
    struct sentence unknown = explain(EXT_FAULT_KEY_UNKNOWN, 0, 0, false);

    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++) {
        struct sentence sentence = explain(secrets[i], 1234, 5678, false);

        ck_assert_str_eq(sentence.text, unknown.text);
    }
}

TEST(the_one_code_for_another_domain_is_a_bind_error_only_for_a_bind)
{
    struct ext_fault fault = {.code = MANA_ERROR_MEMORY_PD, .operation = MANA_WQE_SEND};

    ck_assert_str_eq(explain_fault_status(&fault), "IBV_WC_LOC_PROT_ERR");
    fault.operation = EXT_WQE_BIND;
    ck_assert_str_eq(explain_fault_status(&fault), "IBV_WC_MW_BIND_ERR");
    fault.code = 0x3ff;
    ck_assert_str_eq(explain_fault_status(&fault), "IBV_WC_GENERAL_ERR");
}

TEST(any_record_gives_a_whole_sentence)
{
    struct rng rng = {test_seed()};

    for (int i = 0; i < 20000; i++) {
        struct ext_fault fault;
        struct sentence sentence;

        rng_fill(&rng, &fault, sizeof(fault));
        fault.reason %= 32;
        fault.operation %= 32;
        fault.code %= 0x230;
        explain_fault(&fault, i % 2, &sentence);
        size_t length = strlen(sentence.text);

        if (length >= sizeof(sentence.text) - 1 || sentence.text[length - 1] == ' ')
            ck_abort_msg("cut short: %s", sentence.text);
    }
}
