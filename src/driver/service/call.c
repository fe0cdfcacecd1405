/* Answers calls. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "service/connection.h"
#include "service/json.h"
#include "service/request.h"

struct client *call_client(const struct call *call)
{
    return call->client;
}

const char *call_method(const struct call *call)
{
    const char *name = json_string_value(json_object_get(call->request, "method"));

    return name ? name : "";
}

const char *call_verb(const struct call *call)
{
    const json_t *params = json_object_get(call->request, "params");
    const char *verb = json_string_value(json_object_get(params, "verb"));

    return verb && *verb && strlen(verb) < 48 ? verb : call_method(call);
}

int call_take_fd(struct call *call, size_t index)
{
    return descriptors_take(&call->fds, index);
}

static struct iovec part(const char *text)
{
    return (struct iovec){(char *)text, strlen(text)};
}

/* `member` is "result" or "error". */
static void send_answer(struct client *client, const json_t *id, const char *member,
                        struct iovec value, const struct descriptors *fds)
{
    char *id_text = json_line(id);

    if (!id_text || !value.iov_base) {
        client_disconnect(client, "no memory for its answer");
    } else {
        const struct iovec parts[] = {
            part("{\"jsonrpc\":\"2.0\",\"id\":"),
            part(id_text),
            part(",\""),
            part(member),
            part("\":"),
            value,
            part("}"),
        };

        client_connection_send_line(client, parts, ARRAY_SIZE(parts), fds);
    }
    free(id_text);
}

static void send_json(struct client *client, const json_t *id, const char *member, json_t *value,
                      const struct descriptors *fds)
{
    char *text = id ? json_line(value) : NULL;

    if (id)
        send_answer(client, id, member, text ? part(text) : (struct iovec){0}, fds);
    free(text);
    json_decref(value);
}

static json_t *error_object(enum rpc_error code, int error, const char *sentence)
{
    return json_pack("{si so s{si ss?}}", "code", code, "message", json_text(sentence), "data",
                     "errno", -error, "name", strerrorname_np(-error));
}

static void call_free(struct call *call)
{
    call->client->calls--;
    client_connection_update(call->client);
    client_unref(call->client);
    descriptors_close(&call->fds);
    json_decref(call->request);
    free(call);
}

void call_reply_fds(struct call *call, json_t *result, const int *fds, size_t count)
{
    struct descriptors passed = {0};

    if (!result || count > DESCRIPTORS_MAX) {
        json_decref(result);
        call_fail(call, -ENOMEM, "the daemon has no room for the answer");
        return;
    }
    for (; passed.count < count; passed.count++)
        passed.fd[passed.count] = fds[passed.count];
    send_json(call->client, call->id, "result", result, &passed);
    call_free(call);
}

void call_reply(struct call *call, json_t *result)
{
    call_reply_fds(call, result, NULL, 0);
}

void call_reply_text(struct call *call, const char *result, size_t length)
{
    if (call->id)
        send_answer(call->client, call->id, "result", (struct iovec){(char *)result, length}, NULL);
    call_free(call);
}

void call_done(struct call *call)
{
    call_reply(call, json_object());
}

void call_refuse(struct call *call, enum rpc_error code, int error, const char *sentence)
{
    log_debug("refused '%s' from pid %d: %s", call_method(call), call->client->identity.pid,
              sentence);
    send_json(call->client, call->id, "error", error_object(code, error, sentence), NULL);
    call_free(call);
}

void call_fail(struct call *call, int error, const char *format, ...)
{
    char sentence[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    call_refuse(call, RPC_REFUSED, error, sentence);
}

void request_refuse_stream(struct client *client, int error, const char *sentence)
{
    send_json(client, json_null(), "error", error_object(RPC_INVALID_REQUEST, error, sentence),
              NULL);
}
