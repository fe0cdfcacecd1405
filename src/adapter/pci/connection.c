/* Frames vfio-user messages on a stream socket, without ever blocking. */
#include "pci/connection.h"

#include <errno.h>
#include <unistd.h>

enum {
    MESSAGES_PER_WAKE = 64
};

static int send_reply(struct connection *connection)
{
    while (connection->unsent) {
        const struct iovec rest = {(uint8_t *)&connection->out + connection->out.header.size -
                                       connection->unsent,
                                   connection->unsent};
        ssize_t sent = descriptors_send(connection->watch.fd, &rest, 1, NULL);

        if (sent < 0)
            return (int)sent;
        connection->unsent -= (uint32_t)sent;
    }
    return 0;
}

/* Never reads past the message, so that descriptors stay with the one that they came with. */
static int receive_until(struct connection *connection, uint32_t size)
{
    while (connection->received < size) {
        ssize_t got = descriptors_receive(connection->watch.fd,
                                          (uint8_t *)&connection->in + connection->received,
                                          size - connection->received, &connection->fds);

        if (got <= 0)
            return got ? (int)got : -ECONNRESET;
        connection->received += (uint32_t)got;
    }
    return 0;
}

static int receive_request(struct connection *connection)
{
    const struct vfio_user_header *header = &connection->in.header;
    int error = receive_until(connection, sizeof(*header));

    if (error)
        return error;
    if (header->size < sizeof(*header) || header->size > sizeof(connection->in))
        return -EMSGSIZE;
    if ((header->flags & VFIO_USER_TYPE_MASK) != VFIO_USER_TYPE_COMMAND)
        return -EPROTO;
    return receive_until(connection, header->size);
}

static void serve_request(struct connection *connection)
{
    const struct vfio_user_header *header = &connection->in.header;
    struct exchange exchange = {
        .command = header->command,
        .request = connection->in.payload,
        .request_size = header->size - (uint32_t)sizeof(*header),
        .fds = connection->fds,
        .reply = connection->out.payload,
    };

    connection->fds.count = 0;
    connection->received = 0;

    int error =
        descriptors_lost(&exchange.fds) ? -EMFILE : connection->serve(connection, &exchange);

    descriptors_close(&exchange.fds);
    connection->out.header = (struct vfio_user_header){
        .id = header->id,
        .command = header->command,
        .size = (uint32_t)sizeof(*header) + (error ? 0 : exchange.reply_size),
        .flags = VFIO_USER_TYPE_REPLY | (error ? VFIO_USER_FLAG_ERROR : 0),
        .error = (uint32_t)-error,
    };
    if (!(header->flags & VFIO_USER_FLAG_NO_REPLY))
        connection->unsent = connection->out.header.size;
}

static void ready(struct loop_watch *watch, uint32_t events UNUSED)
{
    struct connection *connection = container_of(watch, struct connection, watch);
    bool was_blocked = connection->unsent;
    int error = send_reply(connection);

    for (int i = 0; !error && i < MESSAGES_PER_WAKE; i++) {
        error = receive_request(connection);
        if (!error) {
            serve_request(connection);
            error = send_reply(connection);
        }
    }
    if (error == -EAGAIN)
        error = 0;
    if (!error && was_blocked != (connection->unsent != 0))
        error = loop_watch(connection->loop, watch, connection->unsent ? EPOLLOUT : EPOLLIN);
    if (error)
        connection->ended(connection, error == -EPIPE ? -ECONNRESET : error);
}

int connection_open(struct connection *connection, int fd)
{
    connection->watch = (struct loop_watch){fd, ready};
    connection->fds.count = connection->received = connection->unsent = 0;
    return loop_watch(connection->loop, &connection->watch, EPOLLIN);
}

void connection_close(struct connection *connection)
{
    loop_unwatch(connection->loop, &connection->watch);
    close(connection->watch.fd);
    descriptors_close(&connection->fds);
}
