/* Sends a request line and waits, with a deadline, for the reply to it. */
#include "control/connection.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/runtime.h"
#include "control/fields.h"
#include "control/verb.h"

enum {
    REPLY_BYTES_MAX = 1 << 20,
    RESERVE_BYTES = 32 << 10, /* more than any reply takes to parse */
    ERRNO_MAX = 4095,
    /* Longer than the daemon takes to give up on an adapter command and reset the function. */
    CALL_SECONDS = 120,
};

__attribute__((constructor)) static void open_log(void)
{
    const char *debug = secure_getenv("RNIC_DEBUG");

    if (debug && *debug && strcmp(debug, "0") != 0)
        log_open("rnic", LOG_LEVEL_DEBUG);
}

int connection_open(struct connection *connection)
{
    char path[PATH_MAX];
    int fd = runtime_connect(path);

    if (fd < 0) {
        log_warning("cannot reach rnicd at %s: %s", path, strerror(-fd));
        return fd;
    }
    *connection =
        (struct connection){.reader.limit = REPLY_BYTES_MAX, .score.span_ns = LINGER_CALL_NS};
    return held_adopt(&connection->socket, fd);
}

void connection_close(struct connection *connection)
{
    line_reader_clear(&connection->reader);
    free(connection->reserve);
    connection->reserve = NULL;
    held_close(&connection->socket);
    connection->broken = true;
}

static int exchange(struct connection *connection, const char *request, struct line *line)
{
    uint64_t deadline = clock_now_ns() + CALL_SECONDS * NS_PER_S;
    int error =
        line_write_until(held_fd(&connection->socket), request, connection->enclosed, deadline);

    /* A daemon that has turned the connection away has left its reason. */
    if (error && error != -EPIPE)
        return error;
    struct lingering linger = {.source = &connection->score};
    struct pollfd input = {connection->socket.number, POLLIN, 0};

    do {
        int timeout = clock_ms_until(deadline);
        bool ready = connection->reader.scanned < connection->reader.end;

        while (!ready && linger_continues(&linger, clock_now_ns()))
            ready = poll(&input, 1, 0);
        if (!ready)
            poll(&input, 1, MIN(timeout, HELD_POLL_MS));
        error = line_read(&connection->reader, held_fd(&connection->socket), line);
        if (error == -EAGAIN && !timeout)
            return -ETIMEDOUT;
    } while (error == -EAGAIN);
    linger_paid(&linger);
    return error;
}

static int lose_daemon(struct connection *connection, const char *method, int error)
{
    log_error("%s: lost rnicd: %s", method, strerror(-error));
    /* This makes a daemon that is still there release what the connection holds. */
    shutdown(held_fd(&connection->socket), SHUT_RDWR);
    connection->broken = true;
    return error == -ETIMEDOUT || is_shortage(error) ? error : -EIO;
}

static int refusal_errno(const char *method, const json_t *error)
{
    uint64_t number = field_number(json_object_get(error, "data"), "errno");
    const char *reason =
        error ? field_text(error, "message") : "the reply has neither result nor error";

    log_warning("%s: %s", method, reason);
    snprintf(current_verb.reason, sizeof(current_verb.reason), "%s", reason);
    return number > 0 && number <= ERRNO_MAX ? -(int)number : -EPROTO;
}

static int call(struct connection *connection, const char *method, const char *request,
                struct reply *reply)
{
    /* What the daemon has done cannot be undone unread, so memory to read it is set aside first. */
    if (!connection->reserve && !(connection->reserve = malloc(RESERVE_BYTES)))
        return -ENOMEM;
    struct line line;
    int error = exchange(connection, request, &line);

    if (error)
        return lose_daemon(connection, method, error);
    json_t *message = json_parse(line.text, line.length, 0, NULL);

    reply->fds = line.fds;
    if (!message) {
        free(connection->reserve);
        connection->reserve = NULL;
        if (!(message = json_parse(line.text, line.length, 0, NULL)) && errno == ENOMEM)
            return -ENOMEM;
    }
    json_t *id = json_object_get(message, "id");

    /* An error has no id if the daemon did not read the request. */
    if (json_is_null(id) || json_integer_value(id) == connection->last_id) {
        reply->result = json_incref(json_object_get(message, "result"));
        error = reply->result ? 0 : refusal_errno(method, json_object_get(message, "error"));
    } else {
        error = lose_daemon(connection, method, -EPROTO);
    }
    json_decref(message);
    return error;
}

int connection_call(struct connection *connection, const char *method, json_t *params,
                    struct reply *reply)
{
    if (current_verb.name)
        params = field_add(params, "verb", json_string_nocheck(current_verb.name));
    json_t *request = json_pack("{s:s,s:I,s:s,s:o}", "jsonrpc", "2.0", "id", ++connection->last_id,
                                "method", method, "params", params);
    char *text = json_line(request);
    struct reply answer = {0};
    int error = text ? -EIO : -ENOMEM;
    int cancel_state;

    /* A thread cancelled between request and reply would leave the stream out of step. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (text && !connection->broken)
        error = call(connection, method, text, &answer);
    if (error || !reply)
        reply_clear(&answer);
    if (reply)
        *reply = answer;
    pthread_setcancelstate(cancel_state, NULL);
    free(text);
    json_decref(request);
    return error;
}

int reply_take_descriptor(struct reply *reply, const char *name)
{
    json_t *names = json_object_get(reply->result, "descriptors");

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *given = json_string_value(json_array_get(names, i));

        if (given && strcmp(given, name) == 0) {
            int fd = descriptors_take(&reply->fds, i);

            return fd < 0 ? -EMFILE : fd;
        }
    }
    return -EPROTO;
}

void reply_clear(struct reply *reply)
{
    json_decref(reply->result);
    reply->result = NULL;
    descriptors_close(&reply->fds);
}
