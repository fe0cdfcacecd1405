/* Writes any bytes as librdmacm's commands, with the input playing rnicd's replies too. */
#include <errno.h>
#include <rdma/rdma_user_cm.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cm/channel.h"
#include "cm/commands.h"
#include "fuzz/input.h"

#define CHANNELS 2
#define COMMANDS 26

static struct input input;

/* The linker sends the provider's calls here. */
int stand_in_open(struct connection *connection) __asm__("__wrap_connection_open");
int stand_in_call(struct connection *connection, const char *method, json_t *params,
                  struct reply *reply) __asm__("__wrap_connection_call");

int stand_in_open(struct connection *connection)
{
    *connection = (struct connection){0};
    return 0;
}

static json_t *any_value(void)
{
    static const char *const addresses[] = {"192.0.2.1", "::1", "", "x"};
    uint8_t how = input_u8(&input);
    char digits[600];

    if (how < 128)
        return json_integer(how < 96 ? how % 4 : (json_int_t)input_u64(&input));
    if (how < 192)
        return json_pack("{ss ss si}", "address", addresses[how % 4], "dgid",
                         addresses[how / 4 % 4], "port", how);
    memset(digits, input_u8(&input), sizeof(digits));
    return json_stringn_nocheck(digits, input_u16(&input) % sizeof(digits));
}

static json_t *any_result(void)
{
    static const char *const names[] = {"id",     "listener", "event",       "private_data",
                                        "source", "path",     "ack_timeout", "qp_num"};
    json_t *result = json_object();
    uint8_t present = input_u8(&input);

    for (unsigned i = 0; i < ARRAY_SIZE(names); i++)
        if (present & 1 << i)
            json_object_set_new(result, names[i], any_value());
    return result;
}

/* A socket whose other end has closed is always readable, so no command waits. */
static void give_channel(struct reply *reply)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    close(ends[1]);
    reply->fds = (struct descriptors){.count = 1, .fd = {ends[0]}};
    reply->result = json_pack("{s[s]}", "descriptors", "ready");
}

int stand_in_call(struct connection *connection, const char *method, json_t *params,
                  struct reply *reply)
{
    bool opens = strcmp(method, "cm.open") == 0;
    uint8_t how = opens ? 0 : input_u8(&input);

    if (!params)
        abort();
    json_decref(params);
    if (reply)
        *reply = (struct reply){0};
    connection->broken |= !opens && (how == UINT8_MAX || !input.size);
    if (connection->broken || how > 240)
        return connection->broken ? -EIO : -EINVAL;
    if (opens && reply)
        give_channel(reply);
    else if (reply)
        reply->result = any_result();
    return 0;
}

/* Only pointers are put right: they are the program's own, and the kernel would follow them too. */
static void write_command(int fd, int other_fd)
{
    struct rdma_ucm_cmd_hdr header = {.cmd = input_u8(&input) % COMMANDS};
    size_t given = input_u8(&input), pointer_at = header.cmd == RDMA_USER_CM_CMD_CREATE_ID ? 8 : 0;
    uint8_t body[sizeof(struct rdma_ucm_accept)] = {0}, how = input_u8(&input);

    header.in = how & 1 ? input_u16(&input) % 512 : sizeof(body);
    header.out = how & 2 ? input_u16(&input) % 512 : 512;
    input_bytes(&input, body + (how & 4 ? sizeof(body) - given : 0), given);
    if (header.cmd == RDMA_USER_CM_CMD_CREATE_ID && how & 8)
        memcpy(body + 16, &(uint16_t){how & 16 ? RDMA_PS_UDP : RDMA_PS_TCP}, sizeof(uint16_t));
    if (header.cmd == RDMA_USER_CM_CMD_MIGRATE_ID && how & 8)
        memcpy(body + offsetof(struct rdma_ucm_migrate_id, fd), &other_fd, sizeof(other_fd));

    size_t length = how & 32 ? input_u16(&input) % sizeof(body) : sizeof(header) + sizeof(body);
    void *room = calloc(1, MAX(header.out, sizeof(int)));
    uint8_t whole[sizeof(header) + sizeof(body)], *exact = malloc(length + 1);
    uint32_t with_pointer = 1 << RDMA_USER_CM_CMD_CREATE_ID | 1 << RDMA_USER_CM_CMD_DESTROY_ID |
                            1 << RDMA_USER_CM_CMD_QUERY_ROUTE | 1 << RDMA_USER_CM_CMD_INIT_QP_ATTR |
                            1 << RDMA_USER_CM_CMD_GET_EVENT | 1 << RDMA_USER_CM_CMD_SET_OPTION |
                            1 << RDMA_USER_CM_CMD_MIGRATE_ID;

    if (!room || !exact)
        abort();
    if (with_pointer & 1 << header.cmd)
        memcpy(body + pointer_at, &room, sizeof(room));
    memcpy(whole, &header, sizeof(header));
    memcpy(whole + sizeof(header), body, sizeof(body));
    memcpy(exact + 1, whole, length);
    cm_command_run(fd, exact + 1, length);
    free(exact);
    free(room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fds[CHANNELS] = {cm_channel_open(), cm_channel_open()};

    input = (struct input){data, size};
    while (input.size) {
        unsigned which = input_u8(&input) % CHANNELS;

        write_command(fds[which], fds[!which]);
    }
    for (unsigned i = 0; i < CHANNELS; i++)
        cm_channel_close(fds[i]);
    return 0;
}
