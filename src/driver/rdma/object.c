/* What all objects have in common: a handle, a place in the limits, and one way to be released. */
#include "rdma/limits.h"
#include "rdma/private.h"
#include "rdma/usage.h"
#include "service/service.h"

#include <stdlib.h>

#define LIMIT(field) #field, offsetof(struct device_capabilities, field)

static const struct {
    const char *name;
    void (*release)(struct object *object);
    const char *limit; /* in the device's capabilities */
    size_t limit_at;
} kinds[OBJECT_KINDS] = {
    [OBJECT_STEERING] = {"steering", steering_release, LIMIT(max_qp)},
    [OBJECT_WQ] = {"wq", wq_release, LIMIT(max_cq)},
    [OBJECT_DM] = {"dm", dm_release, LIMIT(max_dm)},
    [OBJECT_QP] = {"qp", qp_release, LIMIT(max_qp)},
    [OBJECT_SRQ] = {"srq", srq_release, LIMIT(max_srq)},
    [OBJECT_XRCD] = {"xrcd", xrcd_release, LIMIT(max_pd)},
    [OBJECT_MW] = {"mw", mw_release, "max_mw", offsetof(struct device_capabilities, max_mw_held)},
    [OBJECT_MR] = {"mr", mr_release, LIMIT(max_mr)},
    [OBJECT_MAPPING] = {"mapping", reservation_release, LIMIT(max_mr)},
    [OBJECT_CQ] = {"cq", cq_release, LIMIT(max_cq)},
    [OBJECT_CHANNEL] = {"channel", channel_release, LIMIT(max_cq)},
    [OBJECT_PD] = {"pd", pd_release, LIMIT(max_pd)},
};

const char *object_kind_name(enum object_kind kind)
{
    return kinds[kind].name;
}

static uint32_t held_by_user(const struct device *device, uid_t uid, enum object_kind kind)
{
    uint32_t held = 0;

    list_for_each (context, &device->contexts, struct context, link)
        if (context->owner.uid == uid)
            held += context->counts[kind];
    return held;
}

static int check_device_limit(const struct context *context, enum object_kind kind,
                              struct refusal *why)
{
    const struct device *device = context->device;
    uint32_t count = device->rdma->counts[context->ethernet][kind];
    uint32_t limit =
        *(const uint32_t *)((const char *)context_capabilities(context) + kinds[kind].limit_at);

    if (count >= limit)
        return refuse(why, -ENOMEM, "%s has %u objects of kind %s, and its %s is %u", device->name,
                      count, kinds[kind].name, kinds[kind].limit, limit);
    if (service_is_private() || limit - count > limit / RESERVE_DIVISOR)
        return 0;
    uint32_t held = held_by_user(device, context->owner.uid, kind);

    if (held <= limit / SHARE_DIVISOR)
        return 0;
    return refuse(why, -ENOMEM,
                  "user %u holds %u objects of kind %s, and %s keeps the last %u of its %s of %u "
                  "for users who hold few",
                  context->owner.uid, held, kinds[kind].name, device->name, limit / RESERVE_DIVISOR,
                  kinds[kind].limit, limit);
}

/* Handles count up, so that a stale one, or an event on its way, names no new object. */
static uint32_t next_handle(struct context *context)
{
    while (!++context->last_handle || map_get(&context->handles, context->last_handle))
        continue;
    return context->last_handle;
}

void *object_new(struct context *context, enum object_kind kind, size_t size, struct refusal *why)
{
    if (check_device_limit(context, kind, why) ||
        usage_charge(context->usage, USAGE_OBJECTS, 1, why))
        return NULL;
    struct object *object = calloc(1, size);
    uint32_t handle = next_handle(context);

    if (!object || map_add(&context->handles, handle, object)) {
        usage_credit(context->usage, USAGE_OBJECTS, 1);
        free(object);
        (void)refuse_no_memory(why);
        return NULL;
    }
    *object = (struct object){.context = context, .kind = kind, .handle = handle};
    list_init(&object->link);
    context->device->rdma->counts[context->ethernet][kind]++;
    return object;
}

int object_finish(struct object *object, int error)
{
    if (error) {
        object_release(object);
        return error;
    }
    list_append(&object->context->objects[object->kind], &object->link);
    object->context->counts[object->kind]++;
    return 0;
}

void object_release(struct object *object)
{
    struct context *context = object->context;

    /* Off the list first, so that operators never see half an object. */
    context->counts[object->kind] -= !list_is_empty(&object->link);
    list_remove(&object->link);
    kinds[object->kind].release(object);
    map_remove(&context->handles, object->handle);
    context->device->rdma->counts[context->ethernet][object->kind]--;
    usage_credit(context->usage, USAGE_OBJECTS, 1);
    free(object);
}

int object_find(struct context *context, enum object_kind kind, uint32_t handle, const char *field,
                struct object **out, struct refusal *why)
{
    struct object *object = map_get(&context->handles, handle);

    /* As in Linux, a handle of another kind is invalid, not unknown. */
    if (!object || object->kind != kind)
        return refuse(why, object ? -EINVAL : -ENOENT, "%s is %u, and this context has no such %s",
                      field, handle, kinds[kind].name);
    *out = object;
    return 0;
}

int object_destroy(struct object *object, struct refusal *why)
{
    if (object->users)
        return refuse(why, -EBUSY, "%s %u is still in use (users: %u)", kinds[object->kind].name,
                      object->handle, object->users);
    int error = object->kind == OBJECT_MR ? mr_revoke((struct mr *)object, why) : 0;

    if (!error)
        object_release(object);
    return error;
}

int object_index(struct object *object, struct map *map, uint32_t number, struct refusal *why)
{
    int error = map_add(map, number, object);

    if (error != -EEXIST)
        return error ? refuse_no_memory(why) : 0;
    refusal_set(why, "the PF gave a new %s the number %u, which is in use",
                kinds[object->kind].name, number);
    gdma_fail(object_gdma(object), "%s", why->text);
    return -EPROTO;
}

void object_unindex(struct object *object, struct map *map, uint32_t number)
{
    if (map_get(map, number) == object)
        map_remove(map, number);
}
