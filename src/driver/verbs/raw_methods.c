/* The methods for raw Ethernet queues. */
#include "verbs/request.h"

#include "service/json.h"

int serve_wq_create(struct verb_request *request)
{
    struct wq_spec spec;
    struct wq *wq;

    spec.pd = request_object(request, "pd", OBJECT_PD);
    spec.cq = request_object(request, "cq", OBJECT_CQ);
    spec.bytes = param_u32(request->params, "bytes");
    spec.sends = param_present(request->params, "port");
    spec.port = param_u32_or(request->params, "port", 0);
    int error = request_check(request);

    if (error || (error = wq_create(&spec, &wq, &request->why)))
        return error;
    return request_answer_created(request, &wq->object,
                                  json_pack("{sI so sI si}", "wq", (json_int_t)wq->object.handle,
                                            "queue", ring_json(&wq->ring), "cq_id",
                                            (json_int_t)wq->cq->ring.id, "vport_offset",
                                            wq->claimed ? wq->claimed->offset : 0));
}

static void read_table(struct verb_request *request, struct steering_spec *spec)
{
    const json_t *handles = json_object_get(request->params.object, "wqs");
    size_t count = json_array_size(handles);

    if (!count || count > MANA_RSS_ENTRIES) {
        param_reject(request->params, "wqs", "must list 1 to %d handles", MANA_RSS_ENTRIES);
        return;
    }
    for (spec->count = 0; spec->count < count && !request->lookup_error; spec->count++) {
        json_int_t handle = json_integer_value(json_array_get(handles, spec->count));
        struct object *wq = NULL;

        request->lookup_error = object_find(request->context, OBJECT_WQ,
                                            handle == (uint32_t)handle ? (uint32_t)handle : 0,
                                            "one of wqs", &wq, &request->why);
        spec->wqs[spec->count] = (struct wq *)wq;
    }
}

int serve_steering_create(struct verb_request *request)
{
    struct steering_spec spec = {0};
    struct steering *steering;

    spec.pd = request_object(request, "pd", OBJECT_PD);
    spec.port = param_u32(request->params, "port");
    if (param_bytes_up_to(request->params, "key", spec.key, sizeof(spec.key)) != sizeof(spec.key))
        param_reject(request->params, "key", "must have %zu bytes", sizeof(spec.key));
    read_table(request, &spec);
    int error = request_check(request);

    if (error || (error = steering_create(&spec, &steering, &request->why)))
        return error;
    json_t *ids = json_array();

    for (uint32_t i = 0; i < spec.count; i++)
        ids = json_appended(ids, json_pack("{sI sI}", "id", (json_int_t)spec.wqs[i]->ring.id,
                                           "cq_id", (json_int_t)spec.wqs[i]->cq->ring.id));
    return request_answer_created(
        request, &steering->object,
        json_pack("{sI so}", "steering", (json_int_t)steering->object.handle, "queues", ids));
}
