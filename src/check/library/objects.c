/* The records' life, and the verbs for the objects of which we keep nothing else. */
#include "library/objects.h"

#include <stdlib.h>

#include "library/findings.h"
#include "library/held.h"
#include "library/shadows.h"
#include "library/sites.h"
#include "library/verbs.h"

/* The context's table that has the object by its number, if one does. */
static struct map *numbers_of(const struct object *object)
{
    return object->kind == OBJECT_QP       ? &object->context->qps
           : object->kind == OBJECT_REGION ? &object->context->regions
                                           : NULL;
}

static void enter(struct object *object)
{
    must_add(&world.objects, (uintptr_t)object->handle, object);
    if (numbers_of(object))
        must_add(numbers_of(object), object->number, object);
}

static void leave(struct object *object)
{
    if (record_of(object->handle) == object)
        map_remove(&world.objects, (uintptr_t)object->handle);
    if (numbers_of(object) && map_get(numbers_of(object), object->number) == object)
        map_remove(numbers_of(object), object->number);
}

void *object_add(enum object_kind kind, size_t size, struct ibv_context *context, void *handle,
                 uint32_t number)
{
    struct context *owner = record_of(context);

    if (!owner && kind != OBJECT_CONTEXT)
        return NULL;
    struct object *object = must_allocate(size);

    *object = (struct object){
        kind,        handle,
        number,      owner,
        site_here(), .dice = world.seed * 0xd1342543de82ef95ULL ^ ++world.objects_made << 32};
    list_append(owner ? &owner->objects : &world.contexts, &object->link);
    enter(object);
    return object;
}

void *object_find(const void *handle)
{
    LOCKED();
    return record_of(handle);
}

const struct verbs_context *object_operations(struct ibv_context *context)
{
    return &((const struct context *)object_find(context))->real;
}

struct object *object_take(const void *handle)
{
    LOCKED();
    struct object *object = record_of(handle);

    held_release_all(); /* they may need it */
    if (object)
        leave(object);
    return object;
}

void object_free(struct object *object)
{
    leave(object);
    if (object->kind == OBJECT_QP)
        qp_clear((struct qp *)object);
    else if (object->kind == OBJECT_SRQ)
        srq_clear((struct srq *)object);
    else if (object->kind == OBJECT_CQ)
        cq_clear((struct cq *)object);
    else if (object->kind == OBJECT_REGION)
        region_clear((struct region *)object);
    else if (object->kind == OBJECT_PD)
        shadows_clear((struct pd *)object, false);
    list_remove(&object->link);
    free(object);
}

int object_settle(struct object *object, int error)
{
    LOCKED();
    if (object && error)
        enter(object);
    else if (object)
        object_free(object);
    return error;
}

static struct ibv_pd *add_pd(struct ibv_pd *pd)
{
    LOCKED();
    if (pd)
        object_add(OBJECT_PD, sizeof(struct pd), pd->context, pd, pd->handle);
    return pd;
}

struct ibv_pd *checked_alloc_pd(struct ibv_context *context)
{
    return add_pd(real.alloc_pd(context));
}

struct ibv_pd *checked_alloc_parent_domain(struct ibv_context *verbs,
                                           struct ibv_parent_domain_init_attr *attr)
{
    return add_pd(object_operations(verbs)->alloc_parent_domain(verbs, attr));
}

int checked_dealloc_pd(struct ibv_pd *verbs)
{
    struct pd *pd = (struct pd *)object_take(verbs);

    if (pd) {
        LOCKED();
        if (!pd->shadows_used) /* else a queue keeps it busy anyway */
            shadows_clear(pd, true);
    }
    return object_settle((struct object *)pd, real.dealloc_pd(verbs));
}

struct ibv_ah *checked_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct ibv_ah *ah = real.create_ah(pd, attr);

    LOCKED();
    if (ah)
        object_add(OBJECT_AH, sizeof(struct object), pd->context, ah, ah->handle);
    return ah;
}

int checked_destroy_ah(struct ibv_ah *ah)
{
    struct object *object = object_take(ah);

    return object_settle(object, real.destroy_ah(ah));
}

struct ibv_mw *checked_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    struct ibv_mw *mw = object_operations(pd->context)->context.ops.alloc_mw(pd, type);

    LOCKED();
    if (mw) {
        struct object *object = object_add(OBJECT_MW, sizeof(*object), pd->context, mw, mw->handle);

        report_not_on_mana(object->created, "memory windows");
    }
    return mw;
}

int checked_dealloc_mw(struct ibv_mw *mw)
{
    struct object *object = object_take(mw);

    return object_settle(object, object_operations(mw->context)->context.ops.dealloc_mw(mw));
}
