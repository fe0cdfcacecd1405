/* Version, resources and the registering of devices. */
#include <string.h>

#include "adapter/support/rig.h"
#include "support/test.h"

TEST_FIXTURE(rig_start, rig_stop);

static struct mana_verify_version_response verify(const char *driver)
{
    struct mana_verify_version_request request = {
        .request = rig_header(MANA_CMD_VERIFY_VERSION, MANA_DEVICE_NONE, sizeof(request)),
        .protocol_min = 1,
        .protocol_max = 1};

    snprintf(request.os_text[0], sizeof(request.os_text[0]), "%s", driver);
    ck_assert_uint_eq(rig_call(&request, sizeof(request)), 0);
    return *RIG_RESPONSE(mana_verify_version_response);
}

static const struct {
    bool allowed;
    const char *driver;
    bool offered;
} askers[] = {
    {true, "rnic", true}, {true, "Linux", false}, {true, "rnicx", false}, {false, "rnic", false}};

TEST_EACH(extensions_exist_only_when_allowed_and_asked_for, askers)
{
    rig.function->firmware.allow_extensions = askers[_i].allowed;
    ck_assert_uint_eq(verify(askers[_i].driver).pf_flags[3],
                      askers[_i].offered ? EXT_SIGNATURE : 0);
    ck_assert_uint_eq(rig_bare_call(EXT_QUERY_CAPABILITIES, MANA_DEVICE_RDMA),
                      askers[_i].offered ? 0 : MANA_STATUS_UNKNOWN_COMMAND);
}

TEST(extensions_outlast_deregistering_but_not_the_channel)
{
    verify("rnic");
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(rig_bare_call(EXT_QUERY_CAPABILITIES, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(rig_window(MANA_WINDOW_DESTROY, NULL), 0);
    rig_establish();
    ck_assert_uint_eq(rig_bare_call(EXT_QUERY_CAPABILITIES, MANA_DEVICE_RDMA),
                      MANA_STATUS_UNKNOWN_COMMAND);
}

TEST(huge_pages_are_announced_only_when_all_of_them_work)
{
    ck_assert(verify("Linux").pf_flags[0] & MANA_PF_HUGE_PAGES);
    rig.function->firmware.max_page_size = 1 << 30;
    ck_assert(!(verify("Linux").pf_flags[0] & MANA_PF_HUGE_PAGES));
}

TEST(another_protocol_version_is_refused)
{
    ck_assert_uint_eq(RIG_CALL(MANA_CMD_VERIFY_VERSION, MANA_DEVICE_NONE,
                               mana_verify_version_request, .protocol_min = 2, .protocol_max = 3),
                      EXT_STATUS_INVALID);
}

TEST(resources_give_the_number_of_vectors)
{
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_QUERY_RESOURCES, MANA_DEVICE_NONE), 0);
    ck_assert_uint_eq(RIG_RESPONSE(mana_query_resources_response)->max_vectors, RIG_VECTORS);
}

TEST(a_device_takes_commands_only_while_it_is_registered)
{
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_QUERY_CAPABILITIES, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_REGISTER_DEVICE, MANA_DEVICE_RDMA),
                      EXT_STATUS_WRONG_STATE);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, MANA_DEVICE_RDMA), 0);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, MANA_DEVICE_RDMA),
                      EXT_STATUS_WRONG_STATE);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_QUERY_CAPABILITIES, MANA_DEVICE_RDMA),
                      EXT_STATUS_WRONG_STATE);
}

static const uint16_t absent_devices[] = {MANA_DEVICE_NONE, MANA_DEVICE_CHANNEL, 4, UINT16_MAX};

TEST_EACH(a_device_that_is_not_listed_cannot_be_registered, absent_devices)
{
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_REGISTER_DEVICE, absent_devices[_i]),
                      EXT_STATUS_NOT_FOUND);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_DEREGISTER_DEVICE, absent_devices[_i]),
                      EXT_STATUS_WRONG_STATE);
}
