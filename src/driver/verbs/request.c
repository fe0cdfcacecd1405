/* Reads the handles in a request, and holds its answer. */
#include "verbs/request.h"

void *request_object(struct verb_request *request, const char *field, enum object_kind kind)
{
    uint32_t handle = param_u32(request->params, field);
    struct object *object = NULL;

    if (!request->lookup_error)
        request->lookup_error =
            object_find(request->context, kind, handle, field, &object, &request->why);
    return object;
}

void *request_optional_object(struct verb_request *request, const char *field,
                              enum object_kind kind)
{
    return param_present(request->params, field) ? request_object(request, field, kind) : NULL;
}

int request_check(struct verb_request *request)
{
    request->answered = call_refuse_bad_params(request->call);
    return request->answered ? -EINVAL : request->lookup_error;
}

int request_answer(struct verb_request *request, json_t *result)
{
    request->result = result;
    return result ? 0 : refuse_no_memory(&request->why);
}

int request_answer_created(struct verb_request *request, struct object *object, json_t *result)
{
    if (!result)
        object_destroy(object, NULL);
    return request_answer(request, result);
}

json_t *ring_json(const struct ring *ring)
{
    if (!ring->bytes)
        return NULL;
    return json_pack("{sI sI sI}", "id", (json_int_t)ring->id, "offset", (json_int_t)ring->offset,
                     "bytes", (json_int_t)ring->bytes);
}
