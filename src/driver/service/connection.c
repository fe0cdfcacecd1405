/*
 * Moves one client's lines in and out without ever waiting for it.
 *
 * A client that does not read its answers is not read from, so it fills only its own socket.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "service/connection.h"
#include "service/json.h"
#include "service/request.h"
#include "service/service.h"

enum {
    LINES_PER_TURN = 8,      /* then other clients have their turn */
    PAUSE_BYTES = 256 << 10, /* of waiting output, at which reading stops */
};

struct outgoing {
    struct list link;
    struct descriptors fds;
    size_t length, sent;
    char text[];
};

static void outgoing_free(struct client *client, struct outgoing *line)
{
    client->output_bytes -= line->length;
    client->output_count--;
    client->account->unread_bytes -= line->length;
    list_remove(&line->link);
    descriptors_close(&line->fds);
    free(line);
}

static void close_soon(struct client *client)
{
    client->closing = true;
    sd_event_source_set_enabled(client->resume, SD_EVENT_ONESHOT);
}

void client_disconnect(struct client *client, const char *reason)
{
    if (client->gone || client->closing)
        return;
    log_warning("disconnecting %s (pid %d): %s", client->identity.command, client->identity.pid,
                reason);
    close_soon(client);
}

static void flush(struct client *client)
{
    list_for_each_safe (line, &client->output, struct outgoing, link) {
        struct iovec rest = {line->text + line->sent, line->length - line->sent};
        ssize_t sent = descriptors_send(client->socket, &rest, 1, &line->fds);

        /* The kernel counts descriptors in flight against our limit too. */
        if (sent == -ETOOMANYREFS) {
            descriptors_close(&line->fds);
            sent = descriptors_send(client->socket, &rest, 1, NULL);
        }
        if (sent == -EPIPE || sent == -ECONNRESET)
            close_soon(client);
        else if (sent < 0 && sent != -EAGAIN)
            client_disconnect(client, strerror((int)-sent));
        if (sent < 0)
            return;
        descriptors_close(&line->fds);
        line->sent += sent;
        if (line->sent < line->length)
            return;
        outgoing_free(client, line);
    }
}

static bool wants_input(const struct client *client)
{
    return !client->input_ended && !client->closing && client->calls < SERVICE_CALLS_MAX &&
           client->output_count < SERVICE_CALLS_MAX && client->output_bytes < PAUSE_BYTES;
}

void client_connection_update(struct client *client)
{
    if (client->gone)
        return;
    bool reading = wants_input(client);
    bool writing = !list_is_empty(&client->output);

    sd_event_source_set_io_events(client->traffic,
                                  (reading ? EPOLLIN : 0) | (writing ? EPOLLOUT : 0));
    /* The socket does not announce lines that are in the buffer already. */
    if (reading && client->reader.scanned < client->reader.end)
        sd_event_source_set_enabled(client->resume, SD_EVENT_ONESHOT);
    if (client->input_ended && !writing && !client->calls && list_is_empty(&client->attachments))
        close_soon(client);
}

static struct outgoing *outgoing_new(const struct iovec *parts, size_t count)
{
    size_t length = 1;

    for (size_t i = 0; i < count; i++)
        length += parts[i].iov_len;
    struct outgoing *line = malloc(sizeof(*line) + length);

    if (!line)
        return NULL;
    *line = (struct outgoing){.length = length};
    char *at = line->text;

    for (size_t i = 0; i < count; i++)
        at = mempcpy(at, parts[i].iov_base, parts[i].iov_len);
    *at = '\n';
    return line;
}

void client_connection_send_line(struct client *client, const struct iovec *parts, size_t count,
                                 const struct descriptors *fds)
{
    if (client->gone || client->closing)
        return;
    struct outgoing *line = outgoing_new(parts, count);

    if (!line) {
        client_disconnect(client, "no memory for its answer");
        return;
    }
    list_append(&client->output, &line->link);
    client->output_bytes += line->length;
    client->output_count++;
    client->account->unread_bytes += line->length;
    for (size_t i = 0; fds && i < fds->count; i++) {
        int copy = fcntl(fds->fd[i], F_DUPFD_CLOEXEC, 0);

        if (copy < 0)
            break; /* the client misses it, and undoes the call */
        line->fds.fd[line->fds.count++] = copy;
    }
    if (client->output_count == 1)
        flush(client);
    if (client->output_bytes && client->account->unread_bytes > service_limits()->unread_bytes)
        client_disconnect(client, "its user has left more unread than max_unread_bytes");
    client_connection_update(client);
}

bool client_connection_refuse(int socket, int error, const char *sentence)
{
    char text[512];
    int length = snprintf(text, sizeof(text),
                          "{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":%d,"
                          "\"message\":\"%.256s\",\"data\":{\"errno\":%d,\"name\":\"%s\"}}}\n",
                          RPC_INVALID_REQUEST, sentence, -error, strerrorname_np(-error));

    return descriptors_send(socket, &(struct iovec){text, (size_t)length}, 1, NULL) == length;
}

static void end_input(struct client *client, int error)
{
    char sentence[128];

    client->input_ended = true;
    if (error == -ECONNRESET) {
        if (client->reader.start < client->reader.end)
            request_refuse_stream(client, -EINVAL, "a request must end with a newline");
        return;
    }
    if (error == -EMSGSIZE)
        snprintf(sentence, sizeof(sentence), "the request is longer than max_message_bytes, %zu",
                 client->reader.limit);
    else
        snprintf(sentence, sizeof(sentence), "cannot read the request: %s", strerror(-error));
    request_refuse_stream(client, error, sentence);
    client_disconnect(client, sentence);
}

static void serve(struct client *client, bool hung_up)
{
    for (int turn = 0; turn < LINES_PER_TURN && wants_input(client); turn++) {
        struct line line;
        int error = line_read(&client->reader, client->socket, &line);

        if (error == -EAGAIN)
            break;
        if (error)
            end_input(client, error);
        else
            request_dispatch(client, &line);
        /* Most clients now wait for their answer, and the socket announces any that does not. */
        if (!hung_up && client->reader.scanned == client->reader.end)
            break;
    }
    client_connection_update(client);
}

static int on_traffic(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *arg)
{
    struct client *client = arg;
    bool hung_up = events & (EPOLLHUP | EPOLLERR);

    if (events & EPOLLOUT && !client->closing)
        flush(client);
    serve(client, hung_up);
    if (client->closing || hung_up)
        service_drop(client);
    return 0;
}

static int on_resume(sd_event_source *source, void *client)
{
    return on_traffic(source, -1, 0, client);
}

static int on_death(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                    void *client)
{
    service_drop(client);
    return 0;
}

int client_connection_start(struct client *client)
{
    int pidfd = client->identity.pidfd;
    sd_event *loop;
    int error = sd_event_default(&loop);

    if (error < 0)
        return error;
    client->reader.limit = service_limits()->message_bytes;
    error = sd_event_add_io(loop, &client->traffic, client->socket, EPOLLIN, on_traffic, client);
    if (error >= 0)
        error = sd_event_add_defer(loop, &client->resume, on_resume, client);
    if (error >= 0 && pidfd >= 0)
        error = sd_event_add_io(loop, &client->death, pidfd, EPOLLIN, on_death, client);
    sd_event_unref(loop);
    return MIN(error, 0);
}

void client_connection_stop(struct client *client)
{
    client->traffic = sd_event_source_disable_unref(client->traffic);
    client->resume = sd_event_source_disable_unref(client->resume);
    client->death = sd_event_source_disable_unref(client->death);
    list_for_each_safe (line, &client->output, struct outgoing, link)
        outgoing_free(client, line);
    line_reader_clear(&client->reader);
    close(client->socket);
}

void client_notify(struct client *client, const char *method, json_t *params)
{
    json_t *message = json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params);
    char *text = json_line(message);

    if (!text)
        client_disconnect(client, "no memory for a notification");
    else if (client->output_bytes > SERVICE_NOTIFY_BYTES)
        client_disconnect(client, "it does not read its notifications");
    else
        client_connection_send_line(client, &(struct iovec){text, strlen(text)}, 1, NULL);
    free(text);
    json_decref(message);
}
