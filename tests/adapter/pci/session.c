/* The vfio-user server: framing, the greeting, what it says of the device, and interrupts. */
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "base/eventfd.h"
#include "extension/vfio_user.h"
#include "support/test.h"

#define TRIGGER_EVENTFD (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD)
#define TRIGGER_NONE (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE)

static void start(void)
{
    rig_create(rig_defaults());
}

TEST_FIXTURE(start, rig_stop);

static int greet(uint16_t major, const char *text)
{
    struct {
        struct vfio_user_version version;
        char text[64];
    } hello = {{major, 9}, {0}};

    snprintf(hello.text, sizeof(hello.text), "%s", text);
    return rig_send(VFIO_USER_VERSION, &hello, sizeof(hello.version) + strlen(text), NULL);
}

static int set_irqs(uint32_t flags, uint32_t start, uint32_t count, int fd)
{
    const struct vfio_user_set_irqs set = {sizeof(set), flags, VFIO_PCI_MSIX_IRQ_INDEX, start,
                                           count};

    return rig_send(VFIO_USER_DEVICE_SET_IRQS, &set, sizeof(set),
                    &(struct descriptors){{fd}, fd >= 0});
}

TEST(the_greeting_comes_first_and_once)
{
    ck_assert_int_eq(rig_send(VFIO_USER_DEVICE_RESET, NULL, 0, NULL), -EPROTO);
    ck_assert_int_eq(greet(1, ""), -EPROTONOSUPPORT);
    ck_assert_int_eq(greet(0, "[]"), -EINVAL);
    ck_assert_int_eq(greet(0, "{"), -EINVAL);
    ck_assert_int_eq(greet(0, ""), 0);
    ck_assert_mem_eq(rig.reply.payload, "\0\0\1\0", 4);
    ck_assert_str_eq((const char *)rig.reply.payload + 4,
                     "{\"capabilities\":{\"max_msg_fds\":16,\"max_data_xfer_size\":65536}}");
    ck_assert_int_eq(greet(0, ""), -EPROTO);
}

TEST(our_own_commands_exist_only_for_a_client_that_offered_them)
{
    ck_assert_int_eq(greet(0, "{\"rnic\":{\"version\":1}}"), 0);
    ck_assert_int_eq(rig_send(EXT_VFIO_USER_CONTROL, NULL, 0, NULL), -EOPNOTSUPP);
}

TEST(a_client_that_never_greets_is_dropped)
{
    agenda_set_timer(&rig.loop->agenda, &rig.session->greeting, 1);
    rig_settle();
    ck_assert_ptr_null(rig.session);
    ck_assert_int_eq(rig.session_error, -ETIMEDOUT);
}

static const struct {
    uint16_t command;
    uint32_t size;
    uint32_t request[8], reply[8];
} descriptions[] = {
    {VFIO_USER_DEVICE_GET_INFO, 16, {16}, {16, 3, 9, 5}},
    {VFIO_USER_DEVICE_GET_REGION_INFO, 32, {32, 0, 0}, {32, 3, 0, 0, 16 << 20}},
    {VFIO_USER_DEVICE_GET_REGION_INFO, 32, {32, 0, 2}, {32, 0, 2}},
    {VFIO_USER_DEVICE_GET_REGION_INFO, 32, {32, 0, 4}, {32, 3, 4, 0, 65536}},
    {VFIO_USER_DEVICE_GET_REGION_INFO, 32, {32, 0, 7}, {32, 3, 7, 0, 4096}},
    {VFIO_USER_DEVICE_GET_IRQ_INFO, 16, {16, 0, 0}, {16, 1, 0, 0}},
    {VFIO_USER_DEVICE_GET_IRQ_INFO, 16, {16, 0, 2}, {16, 1, 2, RIG_VECTORS}},
};

TEST_EACH(the_device_is_described_word_for_word, descriptions)
{
    uint32_t size = descriptions[_i].size;

    rig_connect();
    ck_assert_int_eq(rig_send(descriptions[_i].command, descriptions[_i].request, size, NULL), 0);
    ck_assert_uint_eq(rig.reply.header.size, 16 + size);
    ck_assert_mem_eq(rig.reply.payload, descriptions[_i].reply, size);
}

static const struct {
    uint16_t command;
    uint32_t size;
    uint32_t request[8];
    int error;
} mistakes[] = {
    {99, 0, {0}, EOPNOTSUPP},
    {VFIO_USER_DEVICE_GET_INFO, 15, {0}, EINVAL},
    {VFIO_USER_DEVICE_GET_REGION_INFO, 32, {32, 0, 9}, EINVAL},
    {VFIO_USER_DEVICE_GET_IRQ_INFO, 16, {16, 0, 5}, EINVAL},
    {VFIO_USER_DEVICE_SET_IRQS, 20, {20, TRIGGER_NONE, 5}, EINVAL},
    {VFIO_USER_DEVICE_SET_IRQS, 20, {20, TRIGGER_NONE, 2, RIG_VECTORS, 1}, EINVAL},
    {VFIO_USER_DEVICE_SET_IRQS, 20, {20, TRIGGER_NONE, 2, UINT32_MAX, 2}, EINVAL},
    {VFIO_USER_DEVICE_SET_IRQS, 20, {20, VFIO_IRQ_SET_ACTION_MASK, 2, 0, 1}, EOPNOTSUPP},
    {VFIO_USER_REGION_READ, 16, {0, 0, 0, 65537}, EINVAL},
    {VFIO_USER_REGION_READ, 16, {0, 0, 0, 0}, EINVAL},
    {VFIO_USER_REGION_READ, 16, {0, 0, 1, 4}, EINVAL},
    {VFIO_USER_REGION_READ, 16, {4094, 0, 7, 4}, EINVAL},
    {VFIO_USER_REGION_READ, 16, {UINT32_MAX, UINT32_MAX, 0, 4}, EINVAL},
    {VFIO_USER_REGION_WRITE, 20, {0, 0, 0, 8}, EINVAL},
    {VFIO_USER_REGION_WRITE, 20, {16 << 20, 0, 0, 4}, EINVAL},
    {EXT_VFIO_USER_CONTROL, 1, {'7'}, EINVAL},
};

TEST_EACH(a_mistaken_command_gets_an_error_and_the_session_goes_on, mistakes)
{
    rig_connect();
    ck_assert_int_eq(rig_send(mistakes[_i].command, mistakes[_i].request, mistakes[_i].size, NULL),
                     -mistakes[_i].error);
    ck_assert_uint_eq(rig.reply.header.size, sizeof(rig.reply.header));
    ck_assert_uint_eq(rig_read(0, MANA_REG_WINDOW_SIZE, 2), 32);
}

static const struct {
    struct vfio_user_header header;
    int error;
} broken_frames[] = {
    {{.size = 15}, EMSGSIZE},
    {{.size = UINT32_MAX}, EMSGSIZE},
    {{.size = 16, .flags = VFIO_USER_TYPE_REPLY}, EPROTO},
};

TEST_EACH(broken_framing_ends_the_session, broken_frames)
{
    ck_assert_int_eq(write(rig.socket, &broken_frames[_i].header, 16), 16);
    rig_settle();
    ck_assert_ptr_null(rig.session);
    ck_assert_int_eq(rig.session_error, -broken_frames[_i].error);
}

TEST(a_message_may_come_a_byte_at_a_time_and_want_no_reply)
{
    static const uint8_t reset[16] = {1, 0, 13, 0, 16, 0, 0, 0, 0x10};

    rig_connect();
    for (size_t i = 0; i < sizeof(reset); i++) {
        ck_assert(config_space_allows(&rig.function->config, PCI_COMMAND_MASTER));
        ck_assert_int_eq(write(rig.socket, reset + i, 1), 1);
        rig_settle();
    }
    ck_assert(!config_space_allows(&rig.function->config, PCI_COMMAND_MASTER));
    ck_assert_int_eq(read(rig.socket, &rig.reply, 1), -1);
}

TEST(a_client_that_reads_late_loses_no_reply)
{
    const size_t requests = 32, reply_size = 32 + CONNECTION_MAX_DATA;
    const struct {
        struct vfio_user_header header;
        struct vfio_user_region_access access;
    } request = {{1, VFIO_USER_REGION_READ, 32, 0, 0}, {0, 0, CONNECTION_MAX_DATA}};
    size_t received = 0;

    rig_connect();
    for (size_t i = 0; i < requests; i++)
        ck_assert_int_eq(write(rig.socket, &request, sizeof(request)), sizeof(request));
    rig_settle();
    ck_assert_uint_gt(rig.session->connection.unsent, 0);
    for (ssize_t got; (got = read(rig.socket, &rig.reply, sizeof(rig.reply))) > 0; rig_settle())
        received += (size_t)got;
    ck_assert_uint_eq(received, requests * reply_size);
}

TEST(a_client_that_leaves_takes_its_memory_and_vectors_along)
{
    rig_connect();
    rig_establish();
    shutdown(rig.socket, SHUT_WR);
    rig_settle();
    ck_assert_ptr_null(rig.session);
    ck_assert_int_eq(rig.session_error, 0);
    ck_assert_uint_eq(rig.function->shared.space.count, 0);
    ck_assert_int_lt(rig.function->shared.interrupts.fd[0], 0);
    ck_assert(!rig.function->shared.queues.page_users[DOORBELL_DRIVER_PAGE]);
}

TEST(vectors_are_triggered_and_disconnected_singly_or_together)
{
    rig_connect();
    ck_assert_int_eq(set_irqs(TRIGGER_EVENTFD, 0, 2, rig.vector[0]), -EINVAL);
    ck_assert_int_eq(set_irqs(TRIGGER_EVENTFD, 2, 1, -1), 0);
    ck_assert_int_eq(set_irqs(TRIGGER_NONE, 1, 2, -1), 0);
    ck_assert_uint_eq(rig_interrupts(0), 0);
    ck_assert_uint_eq(rig_interrupts(1), 1);
    ck_assert_uint_eq(rig_interrupts(2), 0);
    ck_assert_int_eq(set_irqs(TRIGGER_NONE, 0, 0, -1), 0);
    ck_assert_int_eq(set_irqs(TRIGGER_NONE, 1, 1, -1), 0);
    ck_assert_uint_eq(rig_interrupts(1), 0);
}

TEST(a_program_that_fills_its_blocking_eventfd_does_not_block_the_adapter)
{
    int fd = eventfd(0, 0);
    eventfd_t count;

    eventfd_signal_start();
    rig_connect();
    ck_assert_int_eq(set_irqs(TRIGGER_EVENTFD, 1, 1, fd), 0);
    ck_assert_int_eq(eventfd_write(fd, UINT64_MAX - 1), 0);
    ck_assert_int_eq(set_irqs(TRIGGER_NONE, 1, 1, -1), 0);
    ck_assert_int_eq(eventfd_read(fd, &count), 0);
    for (int i = 0; i < 5000; i++)
        interrupts_raise(&rig.function->shared.interrupts, 1);
    ck_assert_int_eq(eventfd_read(fd, &count), 0);
    ck_assert_uint_eq(count, 5000);
    close(fd);
}

TEST(a_vector_that_takes_no_signal_is_disconnected)
{
    int fd = open("/dev/null", O_RDONLY);

    rig_connect();
    ck_assert_int_eq(set_irqs(TRIGGER_EVENTFD, 1, 1, fd), 0);
    ck_assert_int_eq(set_irqs(TRIGGER_NONE, 1, 1, -1), 0);
    ck_assert_int_lt(rig.function->shared.interrupts.fd[1], 0);
    close(fd);
}
