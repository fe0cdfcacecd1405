/* Checks a line as a JSON-RPC 2.0 request, and hands it to its method. */
#include "service/request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "service/connection.h"
#include "service/method.h"
#include "service/service.h"

static size_t deepest_nesting(const struct line *line)
{
    size_t depth = 0, deepest = 0;
    bool in_string = false;

    for (size_t i = 0; i < line->length; i++) {
        char c = line->text[i];

        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if (c == '{' || c == '[')
            depth++;
        else if ((c == '}' || c == ']') && depth)
            depth--;
        deepest = MAX(deepest, depth);
    }
    return deepest;
}

/* Returns what keeps this JSON from being a request, or NULL. */
static const char *envelope_fault(const json_t *request)
{
    const char *version = json_string_value(json_object_get(request, "jsonrpc"));
    const json_t *id = json_object_get(request, "id");
    const json_t *params = json_object_get(request, "params");

    if (!json_is_object(request))
        return "a request is one JSON object; send a batch as one request a line";
    if (!version || strcmp(version, "2.0") != 0)
        return "a request needs \"jsonrpc\": \"2.0\"";
    if (id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id))
        return "\"id\" must be a number or a string";
    if (!json_is_string(json_object_get(request, "method")))
        return "a request needs \"method\", a string";
    if (params && !json_is_object(params))
        return "\"params\" must be an object: parameters go by name";
    return NULL;
}

static void refuse_for_memory(struct client *client)
{
    if (client->output_count ||
        !client_connection_refuse(client->socket, -ENOMEM,
                                  "the daemon has no memory for the request"))
        client_disconnect(client, "no memory for its request");
}

/* Fills in the call's request and id, or refuses it and returns false. */
static bool parse(struct call *call, const struct line *line)
{
    uint64_t nesting = service_limits()->nesting;
    char sentence[256];
    json_error_t error;

    call->id = json_null();
    if (deepest_nesting(line) > nesting) {
        snprintf(sentence, sizeof(sentence),
                 "the request is nested deeper than max_nesting, %" PRIu64, nesting);
        call_refuse(call, RPC_INVALID_REQUEST, -E2BIG, sentence);
        return false;
    }
    call->request = json_parse(line->text, line->length, JSON_REJECT_DUPLICATES, &error);
    if (!call->request && errno == ENOMEM) {
        refuse_for_memory(call->client);
        call->id = NULL; /* it has had its answer */
        call_reply_text(call, "", 0);
        return false;
    }
    if (!call->request) {
        snprintf(sentence, sizeof(sentence), "not JSON, at byte %d: %s", error.position,
                 error.text);
        call_refuse(call, RPC_PARSE_ERROR, -EINVAL, sentence);
        return false;
    }
    json_t *id = json_object_get(call->request, "id");
    const char *fault = envelope_fault(call->request);

    if (!fault || json_is_string(id) || json_is_number(id))
        call->id = id;
    if (fault)
        call_refuse(call, RPC_INVALID_REQUEST, -EINVAL, fault);
    return !fault;
}

static void route(struct call *call)
{
    const struct method *method = method_find(call_method(call));
    char sentence[160];

    if (service_is_stranger(call->client) && strcmp(call_method(call), "run.join") != 0) {
        call_fail(call, -EPERM, SERVICE_NOT_FOR_STRANGERS);
    } else if (!method) {
        snprintf(sentence, sizeof(sentence),
                 "there is no method '%.64s'; daemon.methods lists them", call_method(call));
        call_refuse(call, RPC_METHOD_NOT_FOUND, -EOPNOTSUPP, sentence);
    } else if (method->access == METHOD_ADMIN && !client_is_admin(call->client)) {
        call_fail(call, -EPERM, "only root and the daemon's own user may call %s", method->name);
    } else if (descriptors_lost(&call->fds)) {
        call_fail(call, -EMFILE, "the daemon has no room for the request's descriptors");
    } else {
        method->handle(call);
    }
}

void request_dispatch(struct client *client, struct line *line)
{
    bool blank = strspn(line->text, " \t\r") == line->length;
    struct call *call = blank ? NULL : calloc(1, sizeof(*call));

    if (!call) {
        descriptors_close(&line->fds);
        if (!blank)
            refuse_for_memory(client);
        return;
    }
    call->client = client_ref(client);
    call->fds = line->fds;
    client->calls++;
    if (parse(call, line))
        route(call);
}
