/* Finds whom a request is about: our devices, the kernel's, or both. */
#include "netlink/answer.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "contract/version.h"
#include "netlink/query.h"
#include "verbs/device.h"

enum {
    KERNEL_TIMEOUT_S = 10,
    KERNEL_DATAGRAM_BYTES = 32 << 10,
    LISTING_BYTES_MAX = 1 << 28,
    NOT_OURS = 1,
};

static int answer_for_device(const struct query *query)
{
    switch (RDMA_NL_GET_OP(query->request->nlmsg_type)) {
    case RDMA_NLDEV_CMD_GET:
        return answer_device(query);
    case RDMA_NLDEV_CMD_PORT_GET:
        return answer_port(query);
    case RDMA_NLDEV_CMD_STAT_GET:
        return answer_counters(query);
    case RDMA_NLDEV_CMD_RES_GET:
        return answer_summary(query);
    default:
        return answer_resources(query);
    }
}

/* With no `index` it answers for each. Returns NOT_OURS if the kernel may have more to say. */
static int answer_for_devices(struct query query, const uint32_t *index)
{
    struct connection connection;
    SCOPED_REPLY(reply);
    int result = NOT_OURS;

    if (connection_open(&connection))
        return NOT_OURS;
    connection.reader.limit = LISTING_BYTES_MAX;
    query.connection = &connection;
    connection_call(&connection, "context.devices", json_pack("{si}", "version", CONTRACT_VERSION),
                    &reply);
    const json_t *devices = json_object_get(reply.result, "devices");

    for (size_t i = 0; result == NOT_OURS && (query.device = json_array_get(devices, i)); i++) {
        query.name = field_text(query.device, "name");
        if (!index)
            answer_for_device(&query); /* which fails only for one that has just gone */
        else if (*index == (uint32_t)device_shown_index(field_number(query.device, "index")))
            result = answer_for_device(&query);
    }
    connection_close(&connection);
    return result;
}

/* Copies one datagram's messages. Returns NOT_OURS unless the last is among them. */
static int relay(const struct query *query, const struct nlmsghdr *message, int size)
{
    for (; NLMSG_OK(message, size); message = NLMSG_NEXT(message, size)) {
        if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
            return message->nlmsg_len >= NLMSG_LENGTH(sizeof(int))
                       ? MIN(*(const int *)NLMSG_DATA(message), 0)
                       : 0;
        message_begin(query->out, query->request, message->nlmsg_type, message->nlmsg_flags);
        message_add(query->out, NLMSG_DATA(message), message->nlmsg_len - NLMSG_HDRLEN);
    }
    return NOT_OURS;
}

/* Returns NOT_OURS if the kernel has no RDMA. */
static int ask_kernel(const struct query *query)
{
    const struct timeval timeout = {.tv_sec = KERNEL_TIMEOUT_S};
    int fd = (int)syscall(SYS_socket, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);

    if (fd < 0)
        return NOT_OURS;
    struct nlmsghdr *buffer = malloc(KERNEL_DATAGRAM_BYTES);
    int result = buffer ? NOT_OURS : -ENOMEM;

    if (buffer) {
        memcpy(buffer, query->request, query->request->nlmsg_len);
        buffer->nlmsg_flags |= NLM_F_ACK; /* so that every answer has an end */
        if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
            send(fd, buffer, buffer->nlmsg_len, 0) < 0)
            result = -errno;
    }
    while (result == NOT_OURS) {
        ssize_t size = TEMP_FAILURE_RETRY(recv(fd, buffer, KERNEL_DATAGRAM_BYTES, 0));

        result = size < 0 ? -errno : relay(query, buffer, (int)size);
    }
    free(buffer);
    close(fd);
    return result;
}

static int answer_system(const struct query *query)
{
    message_begin(query->out, query->request, query->request->nlmsg_type, 0);
    message_put_number(query->out, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1, true); /* shared */
    message_put_number(query->out, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1, true);
    return 0;
}

static int dispatch(const struct query *query)
{
    bool is_nldev = RDMA_NL_GET_CLIENT(query->request->nlmsg_type) == RDMA_NL_NLDEV;
    int command = is_nldev ? RDMA_NL_GET_OP(query->request->nlmsg_type) : RDMA_NLDEV_CMD_UNSPEC;
    uint32_t index;
    bool names_one = is_nldev && message_find(query->request, RDMA_NLDEV_ATTR_DEV_INDEX, &index);
    bool lists =
        query->dumps && (command == RDMA_NLDEV_CMD_GET || command == RDMA_NLDEV_CMD_RES_GET);
    int result = names_one || lists ? answer_for_devices(*query, lists ? NULL : &index) : NOT_OURS;

    if (result == NOT_OURS)
        result = ask_kernel(query);
    if (result != NOT_OURS)
        return result;
    if (command == RDMA_NLDEV_CMD_SYS_GET)
        return answer_system(query);
    return lists ? 0 : names_one ? -ENODEV : -EOPNOTSUPP;
}

void netlink_answer(const struct nlmsghdr *request, struct netlink_output *out)
{
    const struct query query = {request, (request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP,
                                .out = out};
    const struct nlmsgerr end = {dispatch(&query), *request};

    if (query.dumps && !end.error) {
        message_begin(out, request, NLMSG_DONE, NLM_F_MULTI);
        message_add(out, &end.error, sizeof(end.error));
    } else if (end.error || (request->nlmsg_flags & NLM_F_ACK)) {
        message_begin(out, request, NLMSG_ERROR, NLM_F_CAPPED);
        message_add(out, &end, sizeof(end));
    }
}
