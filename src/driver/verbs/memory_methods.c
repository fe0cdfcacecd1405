/* The methods for protection domains, mappings, regions, windows and device memory. */
#include "verbs/request.h"

#include "service/json.h"

int serve_pd_create(struct verb_request *request)
{
    struct pd *pd;
    int error = pd_create(request->context, &pd, &request->why);

    return error ? error
                 : request_answer_created(request, &pd->object,
                                          json_pack("{sI}", "pd", (json_int_t)pd->object.handle));
}

static struct mr_spec read_range(struct params params)
{
    struct mr_spec spec = {.address = param_u64(params, "address")};

    spec.length = param_u64(params, "length");
    spec.iova = param_u64_or(params, "iova", spec.address);
    return spec;
}

int serve_mapping_create(struct verb_request *request)
{
    struct mr_spec spec = read_range(request->params);
    struct reservation *reservation;

    spec.access = param_flag(request->params, "writable") ? IBV_ACCESS_LOCAL_WRITE : 0;
    int error = request_check(request);

    if (!error)
        error = reservation_create(request->context, &spec, &reservation, &request->why);
    if (error)
        return error;
    const struct bus_mapping *memory = reservation->memory;

    return request_answer_created(
        request, &reservation->object,
        json_pack("{sI so so so}", "mapping", (json_int_t)reservation->object.handle, "address",
                  json_hex(memory->map_address), "length", json_hex(memory->map_length), "iova",
                  json_hex(memory->map_iova)));
}

static int read_region(struct verb_request *request, struct mr_spec *spec)
{
    *spec = read_range(request->params);
    spec->access = param_u32(request->params, "access");
    spec->pd = request_object(request, "pd", OBJECT_PD);
    spec->reservation = request_optional_object(request, "mapping", OBJECT_MAPPING);
    spec->dm = request_optional_object(request, "dm", OBJECT_DM);
    return request_check(request);
}

static json_t *region_json(const struct mr *mr)
{
    return json_pack("{sI so so}", "mr", (json_int_t)mr->object.handle, "lkey", json_hex(mr->lkey),
                     "rkey", json_hex(mr->rkey));
}

int serve_mr_create(struct verb_request *request)
{
    struct mr_spec spec;
    struct mr *mr;
    int error = read_region(request, &spec);

    if (!error)
        error = mr_create(&spec, &mr, &request->why);
    return error ? error : request_answer_created(request, &mr->object, region_json(mr));
}

int serve_mr_modify(struct verb_request *request)
{
    struct mr *mr = request_object(request, "mr", OBJECT_MR);
    struct mr_spec spec;
    int error = read_region(request, &spec);

    if (!error)
        error = mr_modify(mr, &spec, &request->why);
    return error ? error : request_answer(request, region_json(mr));
}

int serve_mw_create(struct verb_request *request)
{
    struct pd *pd = request_object(request, "pd", OBJECT_PD);
    uint32_t type = param_u32(request->params, "type");
    struct mw *mw;
    int error = request_check(request);

    if (!error)
        error = mw_create(pd, type, &mw, &request->why);
    if (error)
        return error;
    return request_answer_created(
        request, &mw->object,
        json_pack("{sI so}", "mw", (json_int_t)mw->object.handle, "rkey", json_hex(mw->rkey)));
}

int serve_dm_create(struct verb_request *request)
{
    uint64_t length = param_u64(request->params, "length");
    uint32_t log_alignment = param_u32_or(request->params, "log_align_req", 0);
    struct dm *dm;
    int error = request_check(request);

    if (error || (error = dm_create(request->context, length, log_alignment, &dm, &request->why)))
        return error;
    return request_answer_created(request, &dm->object,
                                  json_pack("{sI}", "dm", (json_int_t)dm->object.handle));
}
