/* Sends a request line and waits, with a deadline, for the reply to it. */
#include "control/connection.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/runtime.h"

enum {
    REPLY_BYTES_MAX = 1 << 20,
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

int connection_sysfs_path(char *path, size_t size, const char *rest)
{
    const char *socket_path = secure_getenv("RNIC_SOCKET");
    char system_path[PATH_MAX];

    if (!socket_path || !*socket_path) {
        runtime_system_socket(system_path);
        socket_path = system_path;
    }
    return (size_t)snprintf(path, size, "%s.sysfs%s", socket_path, rest) < size ? 0 : -ENAMETOOLONG;
}

int connection_open(struct connection *connection)
{
    char path[PATH_MAX];
    int fd = runtime_connect(path);

    if (fd < 0) {
        log_warning("cannot reach rnicd at %s: %s", path, strerror(-fd));
        return fd;
    }
    *connection = (struct connection){.fd = fd, .reader.limit = REPLY_BYTES_MAX};
    return 0;
}

void connection_close(struct connection *connection)
{
    line_reader_clear(&connection->reader);
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
    connection->broken = true;
}

/* Sends `request` and gives the message that answers it. Any failure spoils the stream. */
static int exchange(struct connection *connection, const char *request,
                    const struct descriptors *fds, json_t **message, struct descriptors *received)
{
    uint64_t deadline = clock_now_ns() + CALL_SECONDS * NS_PER_S;
    struct line line;
    int error = line_write_until(connection->fd, request, fds, deadline);

    if (!error)
        error = line_read_until(&connection->reader, connection->fd, &line, deadline);
    if (error)
        return error;
    *received = line.fds;
    *message = json_loadb(line.text, line.length, 0, NULL);
    json_t *id = json_object_get(*message, "id");

    /* A connection that is turned away gets an error with no id. */
    return json_is_null(id) || json_integer_value(id) == connection->last_id ? 0 : -EPROTO;
}

static int refusal_errno(const char *method, json_t *message)
{
    const char *sentence = "the reply has neither result nor error";
    int number = 0;

    json_unpack(message, "{s:{s:s,s?{s?i}}}", "error", "message", &sentence, "data", "errno",
                &number);
    log_warning("%s: %s", method, sentence);
    return number > 0 && number <= ERRNO_MAX ? -number : -EPROTO;
}

static int call(struct connection *connection, const char *method, const char *request,
                const struct descriptors *fds, struct reply *reply)
{
    json_t *message = NULL;
    int error = exchange(connection, request, fds, &message, &reply->fds);

    if (error) {
        log_error("%s: lost rnicd: %s", method, strerror(-error));
        /* This makes a daemon that is still there release what the connection holds. */
        shutdown(connection->fd, SHUT_RDWR);
        connection->broken = true;
        error = error == -ETIMEDOUT ? error : -EIO;
    } else {
        reply->result = json_incref(json_object_get(message, "result"));
        error = reply->result ? 0 : refusal_errno(method, message);
    }
    json_decref(message);
    return error;
}

int connection_call(struct connection *connection, const char *method, json_t *params,
                    const struct descriptors *fds, struct reply *reply)
{
    json_t *request = json_pack("{s:s,s:I,s:s,s:o}", "jsonrpc", "2.0", "id", ++connection->last_id,
                                "method", method, "params", params);
    char *text = request ? json_dumps(request, JSON_COMPACT) : NULL;
    struct reply answer = {0};
    int error = text ? -EIO : -ENOMEM;
    int cancel_state;

    /* A thread cancelled between request and reply would leave the stream out of step. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (text && !connection->broken)
        error = call(connection, method, text, fds, &answer);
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

        if (given && strcmp(given, name) == 0)
            return descriptors_take(&reply->fds, i);
    }
    return -EBADF;
}

void reply_clear(struct reply *reply)
{
    json_decref(reply->result);
    reply->result = NULL;
    descriptors_close(&reply->fds);
}
