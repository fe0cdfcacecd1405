/* Sends requests to the daemon and reads its answers. */
#include "invocation/rpc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lines.h"
#include "base/runtime.h"
#include "invocation/command.h"

enum {
    ANSWER_TIMEOUT_S = 60,
    ANSWER_BYTES_MAX = 1 << 30,
};

static struct {
    int socket;
    char path[PATH_MAX];
    struct line_reader reader;
    char reason[PATH_MAX + 256];
    bool unreachable; /* the latest failure was of the connection, and no refusal */
} rpc = {.socket = -1, .reader.limit = ANSWER_BYTES_MAX};

#define failure(error, ...) (snprintf(rpc.reason, sizeof(rpc.reason), __VA_ARGS__), (error))

static int ensure_connected(void)
{
    if (rpc.socket >= 0)
        return 0;
    int fd = runtime_connect(rpc.path);

    rpc.unreachable = fd < 0;
    if (runtime_is_absent(fd))
        return failure(fd,
                       "no daemon is running at %s; start rnicd, or use 'rnicctl run -- PROGRAM', "
                       "which brings its own",
                       rpc.path);
    if (fd < 0)
        return failure(fd, "cannot connect to %s: %s", rpc.path, strerror(-fd));
    rpc.socket = fd;
    return 0;
}

const char *rpc_reason(void)
{
    return rpc.reason;
}

bool rpc_daemon_is_leaving(int error)
{
    return error == -ESHUTDOWN || error == -ECONNRESET;
}

int rpc_report(int error)
{
    enum exit_status status = status_for_error(error);

    if (!error)
        return EXIT_DONE;
    return fail(status == EXIT_FAILED && (rpc.unreachable || error == -ESHUTDOWN) ? EXIT_NO_DAEMON
                                                                                  : status,
                "%s", rpc.reason);
}

int rpc_connect(void)
{
    return rpc_report(ensure_connected());
}

void rpc_adopt(int socket, const char *path)
{
    rpc_close();
    rpc.socket = socket;
    runtime_join(socket);
    snprintf(rpc.path, sizeof(rpc.path), "%s", path);
}

void rpc_close(void)
{
    if (rpc.socket >= 0)
        close(rpc.socket);
    rpc.socket = -1;
    line_reader_clear(&rpc.reader);
}

int rpc_socket(void)
{
    return rpc.socket;
}

const char *rpc_path(void)
{
    return rpc.path;
}

static int receive(struct line *line, uint64_t deadline_ns)
{
    int error = line_read_until(&rpc.reader, rpc.socket, line, deadline_ns);

    rpc.unreachable = error != 0;
    if (error == -ECONNRESET)
        return failure(error, "the daemon closed the connection");
    if (error == -ETIMEDOUT)
        return failure(error, "the daemon at %s does not answer", rpc.path);
    if (error)
        return failure(error, "cannot read from the daemon: %s", strerror(-error));
    descriptors_close(&line->fds);
    return 0;
}

/* One request is in flight at a time, so its id is always the same. */
static int exchange(const char *method, json_t *params, int fd, struct line *answer)
{
    uint64_t deadline_ns = clock_now_ns() + ANSWER_TIMEOUT_S * NS_PER_S;
    const struct descriptors fds = {.fd = {fd}, .count = fd >= 0};
    int error = ensure_connected();

    if (error)
        return error;
    json_t *request =
        json_pack("{ss si ss sO*}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
    char *text = json_dumps(request, JSON_COMPACT);

    error = text ? line_write_until(rpc.socket, text, &fds, deadline_ns) : -ENOMEM;
    free(text);
    json_decref(request);
    /* A daemon that has turned us away has said why. */
    if (error && error != -EPIPE && error != -ECONNRESET)
        return failure(error, "cannot write to the daemon: %s", strerror(-error));
    return receive(answer, deadline_ns);
}

/* Sets `*value`, unless that is NULL, to a member of the message, or returns the message's error.
 */
static int open_message(const struct line *line, const char *member, json_t **value)
{
    json_t *message = json_loadb(line->text, line->length, 0, NULL);
    const char *sentence = "the daemon's answer makes no sense";
    int number = EPROTO, error = 0;

    if (!json_object_get(message, member)) {
        json_unpack(message, "{s{ss s{si}}}", "error", "message", &sentence, "data", "errno",
                    &number);
        error = failure(number > 0 ? -number : -EPROTO, "%s", sentence);
    } else if (value) {
        *value = json_incref(json_object_get(message, member));
    }
    json_decref(message);
    return error;
}

int rpc_try_with_fd(const char *method, json_t *params, int fd, json_t **result)
{
    struct line answer;
    int error = exchange(method, params, fd, &answer);

    return error ? error : open_message(&answer, "result", result);
}

int rpc_try(const char *method, json_t *params, json_t **result)
{
    return rpc_try_with_fd(method, params, -1, result);
}

int rpc_call_with_fd(const char *method, json_t *params, int fd, json_t **result)
{
    return rpc_report(rpc_try_with_fd(method, params, fd, result));
}

int rpc_call(const char *method, json_t *params, json_t **result)
{
    return rpc_call_with_fd(method, params, -1, result);
}

int rpc_call_and_print(const char *method, json_t *params)
{
    static const char opening[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":";
    const size_t skip = sizeof(opening) - 1;
    struct line answer;
    int error = exchange(method, params, -1, &answer);

    if (error)
        return rpc_report(error);
    if (answer.length <= skip || memcmp(answer.text, opening, skip) != 0)
        return rpc_report(open_message(&answer, "", NULL));
    fwrite(answer.text + skip, 1, answer.length - skip - 1, stdout);
    putchar('\n');
    return EXIT_DONE;
}

int rpc_next_notification(json_t **params, uint64_t deadline_ns)
{
    struct line line;
    int error = receive(&line, deadline_ns);

    return error ? error : open_message(&line, "params", params);
}
