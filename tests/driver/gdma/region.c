/* Paging a region's list into PF messages. The scripted PF checks every address in it. */
#include "extension/commands.h"
#include "mana/memory_commands.h"
#include "scripted/daemon.h"
#include "support/test.h"

#include <inttypes.h>

#define PAGE 4096ULL

static struct peer peer;
static int64_t pd;
static struct mana_create_region_request region;
static struct mana_create_mr_request key;

static uint32_t record(const union message *request)
{
    if (request->request.header.code == MANA_CMD_CREATE_REGION)
        region = *(const struct mana_create_region_request *)request;
    if (request->request.header.code == MANA_CMD_CREATE_MR)
        key = *(const struct mana_create_mr_request *)request;
    return 0;
}

static void start(void)
{
    ck_assert_int_eq(daemon_add_device(0), 0);
    ck_assert_int_eq(peer_open(&peer), 0);
    pd = peer_call(&peer, "pd.create", " ");
    script.before = record;
    script.commands = 0;
}

static void stop(void)
{
    peer_disconnect(&peer);
    daemon_close();
}

TEST_FIXTURE(daemon_open, stop);

static int64_t register_range(uint64_t address, uint64_t length, uint64_t iova, int access)
{
    return peer_call(&peer, "mr.create",
                     "'pd':%" PRId64 ",'address':%" PRIu64 ",'length':%" PRIu64 ",'iova':%" PRIu64
                     ",'access':%d",
                     pd, address, length, iova, access);
}

static const struct {
    uint32_t max_request, pages, messages;
} splits[] = {
    {4096, 1, 1},    {4096, 503, 1},  {4096, 504, 1},       {4096, 505, 2}, {4096, 1008, 2},
    {4096, 1009, 2}, {4096, 1010, 3}, {4096, 1 << 18, 520}, {1024, 119, 1}, {1024, 120, 1},
    {1024, 121, 2},  {1024, 241, 2},  {1024, 242, 3},       {8192, 505, 2},
};

TEST_EACH(the_split_follows_the_request_size_that_the_adapter_announced, splits)
{
    script.max_request = splits[_i].max_request;
    start();
    ck_assert_int_gt(register_range(PAGE, splits[_i].pages * PAGE, PAGE, 0), 0);
    ck_assert_uint_eq(region.total_pages, splits[_i].pages);
    ck_assert_uint_eq(script_count(MANA_CMD_CREATE_REGION), 1);
    ck_assert_uint_eq(script_count(MANA_CMD_ADD_PAGES), splits[_i].messages - 1);
    ck_assert_uint_eq(script_count(MANA_CMD_DESTROY_REGION), 0);
}

static const struct wrong_status {
    uint32_t pages, message, status;
} wrong_statuses[] = {
    {1, 1, MANA_STATUS_MORE_ENTRIES},
    {504, 1, MANA_STATUS_MORE_ENTRIES},
    {505, 1, MANA_STATUS_OK},
    {505, 2, MANA_STATUS_MORE_ENTRIES},
    {1010, 2, MANA_STATUS_OK},
    {1010, 3, MANA_STATUS_MORE_ENTRIES},
    {1010, 2, 0x42},
    {1010, 3, 0x42},
};
static const struct wrong_status *wrong;

static void answer_wrongly(UNUSED const union message *request, struct reply *reply)
{
    if (script.commands == wrong->message)
        reply->message.response.status = wrong->status;
}

TEST_EACH(any_other_status_fails_the_registration_and_the_half_built_region_is_undone,
          wrong_statuses)
{
    start();
    unsigned int objects = script.objects, mappings = script.mappings;

    wrong = &wrong_statuses[_i];
    script.after = answer_wrongly;
    ck_assert_int_eq(register_range(PAGE, wrong->pages * PAGE, PAGE, 0), -EPROTO);
    ck_assert_uint_eq(script.commands, wrong->message + 1);
    ck_assert_uint_eq(script.codes[wrong->message], MANA_CMD_DESTROY_REGION);
    ck_assert_uint_eq(script.objects, objects);
    ck_assert_uint_eq(script.mappings, mappings);
    ck_assert_uint_eq(script.resets, 0);
}

static struct reply held[16];
static unsigned int held_count;

static void hold_page_messages(const union message *request, struct reply *reply)
{
    reply->withheld = request->request.header.code == MANA_CMD_ADD_PAGES;
    if (reply->withheld)
        held[held_count++] = *reply;
}

static void register_twenty_messages(void)
{
    script.after = hold_page_messages;
    peer_send(&peer, "mr.create", "'pd':%" PRId64 ",'address':4096,'length':%llu,'access':0", pd,
              PAGE * (504 + 19 * 505));
    run_until(held_count);
    script.after = NULL;
}

static const unsigned int in_flight[] = {1, 8};

TEST_EACH(pages_are_sent_ahead_only_to_an_adapter_that_keeps_their_order, in_flight)
{
    script.depth = 16;
    script.extended = _i;
    start();
    register_twenty_messages();
    ck_assert_uint_eq(held_count, in_flight[_i]);
    while (held_count)
        script_send(&held[--held_count]);
    ck_assert_int_gt(peer_receive(&peer), 0);
    ck_assert_uint_eq(script_count(MANA_CMD_ADD_PAGES), 19);
}

TEST(a_wrong_status_among_pages_sent_ahead_stops_the_list_and_undoes_the_region)
{
    script.depth = 16;
    script.extended = true;
    start();
    unsigned int objects = script.objects;

    register_twenty_messages();
    held[0].message.response.status = MANA_STATUS_OK;
    for (unsigned int i = 0; i < held_count; i++)
        script_send(&held[i]);
    ck_assert_int_eq(peer_receive(&peer), -EPROTO);
    ck_assert_uint_eq(script_count(MANA_CMD_ADD_PAGES), held_count);
    ck_assert_uint_eq(script.objects, objects);
    ck_assert_uint_eq(daemon_device()->counters.gdma.bad_replies + script.resets, 0);
}

static const struct {
    uint64_t page_size, address, length;
    uint32_t page_type, offset, pages;
} ranges[] = {
    {PAGE, PAGE + 4095, 1, 0, 4095, 1},
    {PAGE, PAGE + 4095, 2, 0, 4095, 2},
    {PAGE, PAGE + 1, PAGE - 1, 0, 1, 1},
    {PAGE, PAGE + 1, PAGE, 0, 1, 2},
    {16 * PAGE, 31 * PAGE, PAGE + 1, 4, 15 * PAGE, 2},
    {512 * PAGE, 512 * PAGE + 5000, 1024 * PAGE - 5000, 9, 5000, 2},
    {512 * PAGE, 512 * PAGE + 5000, 1024 * PAGE - 4999, 9, 5000, 3},
};

TEST_EACH(the_list_counts_blocks_of_the_page_size_and_both_ends_are_right_to_the_byte, ranges)
{
    script.page_size = ranges[_i].page_size;
    start();
    ck_assert_int_gt(register_range(ranges[_i].address, ranges[_i].length, ranges[_i].address, 0),
                     0);
    ck_assert_uint_eq(region.page_type, ranges[_i].page_type);
    ck_assert_uint_eq(region.offset, ranges[_i].offset);
    ck_assert_uint_eq(region.total_pages, ranges[_i].pages);
    ck_assert_uint_eq(region.length, ranges[_i].length);
}

TEST(a_key_has_the_address_given_when_it_became_valid)
{
    script.extended = true;
    start();
    int64_t mr =
        register_range(0x5010, 100, 0x99010, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

    ck_assert_uint_eq(key.kind, MANA_MR_VIRTUAL);
    ck_assert_uint_eq(key.virt.address, 0x99010);
    ck_assert_uint_eq(key.virt.access, 0xb);
    ck_assert_int_eq(peer_call(&peer, "mr.modify",
                               "'mr':%" PRId64 ",'pd':%" PRId64
                               ",'address':'0x5010','length':100,'iova':'0x7010','access':4",
                               mr, pd),
                     mr);
    ck_assert_uint_eq(key.virt.address, 0x7010);
    ck_assert_uint_eq(key.virt.access, 0x5);
    ck_assert_int_gt(register_range(0x5010, 100, 0, IBV_ACCESS_ZERO_BASED), 0);
    ck_assert_uint_eq(key.kind, MANA_MR_ZERO_BASED);
    ck_assert_uint_eq(region.offset, 0x10);
}
