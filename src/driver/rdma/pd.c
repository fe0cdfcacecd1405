/* Protection domains, memory windows and device memory. */
#include "gdma/command.h"
#include "mana/memory_commands.h"
#include "rdma/checks.h"
#include "rdma/private.h"

static void destroy_by_handle(struct object *object, uint32_t code, uint64_t handle)
{
    struct mana_handle_request request = {.handle = handle};

    if (handle)
        GDMA_DESTROY(object_gdma(object), code, &request);
}

int pd_create(struct context *context, struct pd **out, struct refusal *why)
{
    struct pd *pd = object_new(context, OBJECT_PD, sizeof(*pd), why);
    struct mana_create_pd_request request = {0};
    struct mana_create_pd_response response;

    if (!pd)
        return -ENOMEM;
    int error = GDMA_CALL(&context->device->gdma, MANA_CMD_CREATE_PD, &request, &response, why);

    if (!error) {
        pd->adapter_handle = response.handle;
        pd->id = response.pd_id;
        *out = pd;
    }
    return object_finish(&pd->object, error);
}

void pd_release(struct object *object)
{
    destroy_by_handle(object, MANA_CMD_DESTROY_PD, ((struct pd *)object)->adapter_handle);
}

int mw_create(struct pd *pd, uint32_t type, struct mw **out, struct refusal *why)
{
    struct context *context = pd->object.context;

    if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
        return refuse(why, -EINVAL, "type is %u, and a window is of type 1 or 2", type);
    struct mw *mw = object_new(context, OBJECT_MW, sizeof(*mw), why);
    struct mana_create_mr_request request = {
        .pd = pd->adapter_handle,
        .kind = type == IBV_MW_TYPE_1 ? MANA_MR_WINDOW_1 : MANA_MR_WINDOW_2,
    };
    struct mana_create_mr_response response;

    if (!mw)
        return -ENOMEM;
    mw->pd = pd;
    pd->object.users++;
    int error = GDMA_CALL(&context->device->gdma, MANA_CMD_CREATE_MR, &request, &response, why);

    if (!error) {
        mw->adapter_handle = response.handle;
        mw->type = type;
        mw->rkey = response.rkey;
        *out = mw;
    }
    return object_finish(&mw->object, error);
}

void mw_release(struct object *object)
{
    struct mw *mw = (struct mw *)object;

    destroy_by_handle(object, MANA_CMD_DESTROY_MR, mw->adapter_handle);
    mw->pd->object.users--;
}

int dm_create(struct context *context, uint64_t length, uint32_t log_alignment, struct dm **out,
              struct refusal *why)
{
    struct mana_allocate_dm_request request = {.length = length, .alignment = log_alignment};
    struct mana_handle_response response;
    int error = check_limit("length", length, 1, "max_mr_size", context->limits.max_mr_size, why);

    if (error)
        return error;
    struct dm *dm = object_new(context, OBJECT_DM, sizeof(*dm), why);

    if (!dm)
        return -ENOMEM;
    error = GDMA_CALL(&context->device->gdma, MANA_CMD_ALLOCATE_DM, &request, &response, why);
    if (!error) {
        dm->adapter_handle = response.handle;
        dm->length = length;
        *out = dm;
    }
    return object_finish(&dm->object, error);
}

void dm_release(struct object *object)
{
    destroy_by_handle(object, MANA_CMD_DESTROY_DM, ((struct dm *)object)->adapter_handle);
}
