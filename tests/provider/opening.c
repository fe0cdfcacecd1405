/* Opening a device: answers that cannot be, a daemon that goes, and memory that the client maps. */
#include <glob.h>
#include <sys/socket.h>

#include "provider/expect.h"
#include "verbs/device.h"
#include "verbs/verbs.h"

static struct device device = {.base.name = "rnic0"};

static size_t open_descriptors(void)
{
    glob_t found;

    ck_assert_int_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;

    globfree(&found);
    return count;
}

static const char *const impossible_answers[] = {
    "{\"descriptors\": []}",
    "{\"descriptors\": [\"arena\", \"events\"]}",
    "{\"descriptors\": [\"arena\", \"other\", \"doorbell\", \"iommu\"]}",
    "{\"doorbell\": {\"bytes\": 8}}",
    "{\"memory\": {\"kind\": \"type1\"}, \"descriptors\": [\"arena\", \"events\", \"doorbell\"]}",
};

TEST_EACH(an_impossible_context_is_refused_and_leaves_no_descriptor, impossible_answers)
{
    size_t before = open_descriptors();

    stand_in_start(true);
    stand_in_override(json_loads(impossible_answers[_i], 0, NULL));
    ck_assert_ptr_null(context_open(&device.base));
    ck_assert_int_eq(errno, EPROTO);
    stand_in_stop();
    ck_assert_uint_eq(open_descriptors(), before);
}

TEST(a_mapping_that_the_kernel_refuses_is_given_back)
{
    static char memory[8];

    /* The stand-in's fourth descriptor is an eventfd, which knows no VFIO call. */
    stand_in_start(false);
    stand_in_override(json_pack("{s:{s:s}}", "memory", "kind", "type1"));
    struct ibv_context *context = context_open(&device.base);
    struct ibv_pd *pd = pd_create(context);

    stand_in_override(json_pack("{s:i}", "mapping", 77));
    ck_assert_ptr_null(mr_create(pd, memory, sizeof(memory), 0, IBV_ACCESS_LOCAL_WRITE));
    ck_assert_int_eq(errno, ENOTTY);
    ck_assert_uint_eq(field_number(stand_in_await("mapping.create"), "writable"), 1);
    ck_assert_uint_eq(field_number(stand_in_await("mapping.destroy"), "mapping"), 77);
    ck_assert_int_eq(pd_destroy(pd), 0);
    context_close(context);
    stand_in_stop();
}

TEST(a_broken_connection_fails_each_call_but_destroys)
{
    struct ibv_port_attr port;

    rig_open(true);
    ck_assert_int_eq(shutdown(rig.context->cmd_fd, SHUT_RDWR), 0);
    for (int again = 0; again < 2; again++)
        ck_assert_int_eq(query_port(rig.context, 1, &port, sizeof(port)), EIO);
    ck_assert_ptr_null(channel_create(rig.context));
    ck_assert_int_eq(errno, EIO);
    ck_assert_int_eq(qp_destroy(rig.qp), 0);
    rig_close();
}
