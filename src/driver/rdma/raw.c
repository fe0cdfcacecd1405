/* Raw Ethernet queues, which a program such as DPDK posts to and polls by itself. */
#include "gdma/region.h"
#include "rdma/checks.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

#include <string.h>

#define NO_ID MANA_CQE_QUEUE

int raw_ring_allocate(struct context *context, uint32_t bytes, struct ring_memory *memory,
                      struct ring *ring, struct refusal *why)
{
    int error = ring_check_size("bytes", bytes, why);

    if (error || (error = slabs_take(context, bytes, memory, why)))
        return error;
    *ring = (struct ring){.id = NO_ID, .bytes = bytes};
    ring_place(memory, 0, bytes, ring);
    return 0;
}

static int claim(const struct pd *pd, uint32_t port, struct vport **claimed, struct refusal *why)
{
    struct context *context = pd->object.context;
    struct device *device = context->device;
    int error = check_limit("port", port, 1, "phys_port_cnt", device->vport_count, why);

    if (!error)
        error = vport_claim(device, &device->vports[port - 1], pd->id, context->doorbell_page, why);
    if (!error)
        *claimed = &device->vports[port - 1];
    return error;
}

/* A queue may be started again, and its CQ then has to be empty again. */
static int start(struct wq *wq, const struct vport *vport, struct refusal *why)
{
    struct device *device = wq->object.context->device;
    struct cq *cq = wq->cq;
    const struct region_pages rings[] = {ring_place(&wq->memory, 0, wq->ring.bytes, &wq->ring),
                                         ring_place(&cq->memory, 0, cq->ring.bytes, &cq->ring)};

    memset(ring_memory_host(&cq->memory), 0, cq->ring.bytes);
    int error = vport_create_queue(device, vport, rings, cq_eq_id(cq), &wq->made, why);

    if (error)
        return error;
    wq->ring.id = wq->made.id;
    cq->ring.id = wq->made.cq_id;
    return object_index(&cq->object, &device->rdma->cqs, cq->ring.id, why);
}

static void stop(struct wq *wq)
{
    struct device *device = wq->object.context->device;

    object_unindex(&wq->cq->object, &device->rdma->cqs, wq->cq->ring.id);
    vport_destroy_queue(device, &wq->made);
    wq->ring.id = wq->cq->ring.id = NO_ID;
}

int wq_create(const struct wq_spec *spec, struct wq **out, struct refusal *why)
{
    struct context *context = spec->pd->object.context;

    if (spec->cq->object.users)
        return refuse(why, -EINVAL,
                      "cq %u has a work queue, and each raw queue needs a CQ of its own",
                      spec->cq->object.handle);
    struct wq *wq = object_new(context, OBJECT_WQ, sizeof(*wq), why);

    if (!wq)
        return -ENOMEM;
    wq->pd = spec->pd;
    wq->cq = spec->cq;
    wq->pd->object.users++;
    wq->cq->object.users++;
    wq->made.type = spec->sends ? MANA_QUEUE_SQ : MANA_QUEUE_RQ;
    int error = raw_ring_allocate(context, spec->bytes, &wq->memory, &wq->ring, why);

    if (!error && spec->sends && !(error = claim(spec->pd, spec->port, &wq->claimed, why)))
        error = start(wq, wq->claimed, why);
    if (!error)
        *out = wq;
    return object_finish(&wq->object, error);
}

void wq_release(struct object *object)
{
    struct wq *wq = (struct wq *)object;

    stop(wq);
    if (wq->claimed)
        vport_release(object->context->device, wq->claimed);
    slabs_give(object->context, &wq->memory);
    wq->cq->object.users--;
    wq->pd->object.users--;
}

/* A table may name a queue many times. */
static int enlist(struct steering *steering, struct wq *wq, struct refusal *why)
{
    for (uint32_t i = 0; i < steering->count; i++)
        if (steering->wqs[i] == wq)
            return 0;
    if (wq->made.type != MANA_QUEUE_RQ || wq->pd != steering->pd)
        return refuse(why, -EINVAL, "wq %u is not a receive queue of pd %u", wq->object.handle,
                      steering->pd->object.handle);
    if (wq->object.users)
        return refuse(why, -EBUSY, "wq %u receives for another port", wq->object.handle);
    wq->object.users++;
    steering->wqs[steering->count++] = wq;
    return start(wq, steering->claimed, why);
}

static int steer(struct steering *steering, const struct steering_spec *spec, struct refusal *why)
{
    struct vport_steering table = {.count = spec->count, .coalesce = true};
    int error = claim(spec->pd, spec->port, &steering->claimed, why);

    if (error)
        return error;
    if (steering->claimed->steered)
        return refuse(why, -EBUSY, "port %u has an RSS queue pair already", spec->port);
    for (uint32_t i = 0; !error && i < spec->count; i++) {
        error = enlist(steering, spec->wqs[i], why);
        table.rqs[i] = spec->wqs[i]->made.handle;
    }
    if (error)
        return error;
    memcpy(table.key, spec->key, sizeof(table.key));
    steering->started = true;
    return vport_steer(steering->object.context->device, steering->claimed, &table, why);
}

int steering_create(const struct steering_spec *spec, struct steering **out, struct refusal *why)
{
    if (!is_power_of_two(spec->count))
        return refuse(why, -EINVAL, "the table has %u entries, which is no power of two",
                      spec->count);
    struct steering *steering =
        object_new(spec->pd->object.context, OBJECT_STEERING, sizeof(*steering), why);

    if (!steering)
        return -ENOMEM;
    steering->pd = spec->pd;
    steering->pd->object.users++;
    int error = steer(steering, spec, why);

    if (!error)
        *out = steering;
    return object_finish(&steering->object, error);
}

void steering_release(struct object *object)
{
    struct steering *steering = (struct steering *)object;
    struct device *device = object->context->device;

    if (steering->started)
        vport_stop_receiving(device, steering->claimed);
    for (uint32_t i = 0; i < steering->count; i++) {
        stop(steering->wqs[i]);
        steering->wqs[i]->object.users--;
    }
    if (steering->claimed)
        vport_release(device, steering->claimed);
    steering->pd->object.users--;
}
