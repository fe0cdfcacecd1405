/* Frames vfio-user messages on a socket that is never waited for. */
#include "bus/vfio_user/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "bus/backend.h"

/* Far below the 65,536 message ids, and few enough that a deadline is not spent queueing. */
#define UNANSWERED_MAX 1024

struct user_message {
    struct list link;
    struct user_request request; /* with descriptors of its own, and no payload */
    uint64_t deadline_ns;        /* 0 until its turn to be sent */
    struct vfio_user_header header;
    char payload[];
};

static void end_message(struct user_message *message, const struct user_reply *reply)
{
    list_remove(&message->link);
    descriptors_close(&message->request.fds);
    if (message->request.on_reply)
        message->request.on_reply(message->request.arg, reply);
    free(message);
}

static void give_up(struct user_connection *connection, bool hung_up)
{
    user_connection_hang_up(connection);
    connection->broken(connection, hung_up);
}

static void arm_timer(struct user_connection *connection)
{
    const struct user_message *oldest =
        list_first(&connection->unanswered, struct user_message, link);

    if (!oldest)
        oldest = list_first(&connection->unsent, struct user_message, link);
    /* Deadlines only rise, so a timer that is running is early enough. */
    if (!oldest || sd_event_source_get_enabled(connection->timer, NULL))
        return;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a message leaves its list before it is freed
    sd_event_source_set_time(connection->timer, oldest->deadline_ns / NS_PER_US + 1);
    sd_event_source_set_enabled(connection->timer, SD_EVENT_ONESHOT);
}

/* Returns 0 once all of it is sent, -EBUSY if it must wait for replies, or the socket's error. */
static int send_message(struct user_connection *connection, struct user_message *message)
{
    if (!message->deadline_ns)
        message->deadline_ns = clock_now_ns() + connection->timeout_ns;
    if (!connection->head_sent) {
        if (connection->by_id.count >= UNANSWERED_MAX)
            return -EBUSY;
        while (map_get(&connection->by_id, connection->next_id))
            connection->next_id++;
        message->header.id = connection->next_id++;
    }
    while (connection->head_sent < message->header.size) {
        struct iovec rest = {(char *)&message->header + connection->head_sent,
                             message->header.size - connection->head_sent};
        ssize_t sent = descriptors_send(connection->socket, &rest, 1, &message->request.fds);

        if (sent < 0)
            return (int)sent;
        descriptors_close(&message->request.fds);
        connection->head_sent += (size_t)sent;
    }
    if (message->request.on_reply && map_add(&connection->by_id, message->header.id, message))
        return -ENOMEM;
    connection->head_sent = 0;
    return 0;
}

/* Sends what the socket takes. After an error it asks to be woken, and is then called again. */
static int flush(struct user_connection *connection)
{
    int error = 0;

    list_for_each_safe (message, &connection->unsent, struct user_message, link) {
        error = send_message(connection, message);
        if (error)
            break;
        list_remove(&message->link);
        if (message->request.on_reply)
            list_append(&connection->unanswered, &message->link);
        else
            free(message);
    }
    sd_event_source_set_io_events(connection->io,
                                  error && error != -EBUSY ? EPOLLIN | EPOLLOUT : EPOLLIN);
    arm_timer(connection);
    return error == -EAGAIN || error == -EBUSY ? 0 : error;
}

static int take_reply(struct user_connection *connection, const struct vfio_user_header *header)
{
    struct user_message *message = map_get(&connection->by_id, header->id);
    struct user_reply reply = {.payload = header + 1, .size = header->size - sizeof(*header)};

    if ((header->flags & VFIO_USER_TYPE_MASK) != VFIO_USER_TYPE_REPLY || !message ||
        message->header.command != header->command)
        return bus_fail(-EPROTO, "the adapter sent command %u with id %u, which answers nothing",
                        header->command, header->id);
    if (header->flags & VFIO_USER_FLAG_ERROR)
        reply.error = header->error && header->error < 256 ? -(int)header->error : -EIO;
    else if (reply.size < message->request.reply_size)
        return bus_fail(-EPROTO, "the adapter's reply to command %u has %zu bytes, and needs %zu",
                        header->command, reply.size, message->request.reply_size);
    map_remove(&connection->by_id, header->id);
    end_message(message, &reply);
    return 0;
}

/* Reads the rest of one message, and nothing of the next, which keeps every payload aligned. */
static int receive_message(struct user_connection *connection)
{
    const struct vfio_user_header *header = (const void *)connection->input;

    for (;;) {
        size_t wanted = connection->received < sizeof(*header) ? sizeof(*header) : header->size;

        if (wanted < sizeof(*header) || wanted > sizeof(connection->input))
            return bus_fail(-EPROTO, "the adapter sent a message of %zu bytes", wanted);
        if (connection->received == wanted) {
            connection->received = 0;
            return take_reply(connection, header);
        }
        /* A plain read has the kernel close any descriptor that came along: we use none. */
        ssize_t got = read(connection->socket, connection->input + connection->received,
                           wanted - connection->received);

        if (got < 0 && errno == EAGAIN)
            return -EAGAIN;
        if (got <= 0)
            return bus_fail(-ECONNRESET, "the adapter closed its connection");
        connection->received += (size_t)got;
    }
}

/* Returns false if the connection is no longer usable. */
static bool exchange(struct user_connection *connection)
{
    int error = 0;

    for (int i = 0; i < UNANSWERED_MAX && !error && connection->usable; i++)
        error = receive_message(connection);
    if (!connection->usable)
        return false;
    if (!error || error == -EAGAIN) {
        error = flush(connection);
        if (error)
            bus_fail(error, "cannot send to the adapter: %s", strerror(-error));
    }
    if (error)
        give_up(connection, error == -ECONNRESET || error == -EPIPE);
    return !error;
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                    void *arg)
{
    exchange(arg);
    return 0;
}

static void give_up_waiting(struct user_connection *connection, const struct user_message *message)
{
    bus_fail(-ETIMEDOUT, "the adapter did not answer vfio-user command %u within %g s",
             message->header.command, (double)connection->timeout_ns / NS_PER_S);
    give_up(connection, false);
}

static int on_deadline(sd_event_source *source, UNUSED uint64_t usec, void *arg)
{
    struct user_connection *connection = arg;

    /* It may be this process that was held up, with the reply waiting. */
    if (!exchange(connection))
        return 0;
    uint64_t now = clock_now_ns();

    const struct user_message *oldest =
        list_first(&connection->unanswered, struct user_message, link);

    if (oldest && oldest->deadline_ns <= now) {
        give_up_waiting(connection, oldest);
        return 0;
    }
    const struct user_message *head = list_first(&connection->unsent, struct user_message, link);

    if (head && head->deadline_ns && head->deadline_ns <= now) {
        give_up_waiting(connection, head);
        return 0;
    }
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    arm_timer(connection);
    return 0;
}

void user_connection_init(struct user_connection *connection, uint64_t timeout_ns,
                          void (*broken)(struct user_connection *, bool))
{
    connection->timeout_ns = timeout_ns;
    connection->broken = broken;
    connection->socket = -1;
    list_init(&connection->unsent);
    list_init(&connection->unanswered);
}

int user_connection_open(struct user_connection *connection, sd_event *loop, int socket)
{
    connection->socket = socket;
    fcntl(socket, F_SETFL, O_NONBLOCK);

    int error = sd_event_add_io(loop, &connection->io, socket, EPOLLIN, on_ready, connection);

    if (error >= 0)
        error = sd_event_add_time(loop, &connection->timer, CLOCK_MONOTONIC, 0, 0, on_deadline,
                                  connection);
    if (error < 0)
        return bus_fail(error, "cannot watch the adapter's socket: %s", strerror(-error));
    sd_event_source_set_enabled(connection->timer, SD_EVENT_OFF);
    connection->usable = true;
    return 0;
}

int user_connection_send(struct user_connection *connection, const struct user_request *request)
{
    size_t size = sizeof(struct vfio_user_header) + request->size;

    if (size > CONNECTION_MESSAGE_MAX)
        return bus_fail(-EMSGSIZE, "a request to the adapter may have %d bytes, not %zu",
                        CONNECTION_MESSAGE_MAX, size);
    struct user_message *message = calloc(1, sizeof(*message) + request->size);

    if (!message)
        return bus_fail_errno("cannot queue a request to the adapter");
    message->request = *request;
    message->header.command = request->command;
    message->header.size = (uint32_t)size;
    message->header.flags = request->on_reply ? 0 : VFIO_USER_FLAG_NO_REPLY;
    if (request->size)
        memcpy(message->payload, request->payload, request->size);

    struct descriptors *fds = &message->request.fds;

    for (fds->count = 0; fds->count < request->fds.count; fds->count++) {
        fds->fd[fds->count] = fcntl(request->fds.fd[fds->count], F_DUPFD_CLOEXEC, 0);
        if (fds->fd[fds->count] < 0) {
            int error = bus_fail_errno("cannot pass a descriptor to the adapter");

            descriptors_close(fds);
            free(message);
            return error;
        }
    }
    bool is_first = list_is_empty(&connection->unsent);

    list_append(&connection->unsent, &message->link);
    if (is_first && connection->usable)
        flush(connection);
    return 0;
}

void user_connection_hang_up(struct user_connection *connection)
{
    connection->usable = false;
    connection->io = sd_event_source_disable_unref(connection->io);
    connection->timer = sd_event_source_disable_unref(connection->timer);
    if (connection->socket >= 0)
        close(connection->socket);
    connection->socket = -1;
}

void user_connection_close(struct user_connection *connection, int error)
{
    const struct user_reply reply = {.error = error, .aborted = true};
    size_t cursor = 0;

    user_connection_hang_up(connection);
    for (struct user_message *late; (late = map_next(&connection->by_id, &cursor));)
        if (list_is_empty(&late->link))
            free(late);
    map_clear(&connection->by_id);
    list_splice(&connection->unanswered, &connection->unsent);
    list_for_each_safe (message, &connection->unanswered, struct user_message, link)
        end_message(message, &reply);
}
