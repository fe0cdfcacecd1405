/* Completion channels: each is an EQ in the client's arena, with a way to interrupt the client. */
#include "gdma/eq.h"
#include "gdma/region.h"
#include "gdma/vectors.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

#define CHANNEL_BYTES (32u << 10) /* 2,048 events, as Linux gives a completion vector */

static int create_eq(struct channel *channel, uint64_t region, struct refusal *why)
{
    struct gdma *gdma = object_gdma(&channel->object);
    int error = interrupt_open(gdma, ring_memory_host(&channel->memory), CHANNEL_BYTES,
                               &channel->interrupt, why);

    if (error)
        return error;
    struct eq_layout layout = {
        .region = region,
        .size = CHANNEL_BYTES,
        .doorbell_page = channel->object.context->doorbell_page,
        .vector = channel->interrupt->vector,
    };

    return eq_create(gdma, &layout, &channel->ring.id, why);
}

int channel_create(struct context *context, struct channel **out, struct refusal *why)
{
    struct channel *channel = object_new(context, OBJECT_CHANNEL, sizeof(*channel), why);
    uint64_t region = 0;

    if (!channel)
        return -ENOMEM;
    int error =
        ring_create(context, CHANNEL_BYTES, 0, &channel->memory, &channel->ring, &region, why);

    if (!error)
        error = create_eq(channel, region, why);
    if (error) {
        region_destroy(&context->device->gdma, region);
    } else {
        channel->created = true;
        *out = channel;
    }
    return object_finish(&channel->object, error);
}

void channel_release(struct object *object)
{
    struct channel *channel = (struct channel *)object;

    if (channel->created)
        eq_destroy(object_gdma(object), channel->ring.id);
    interrupt_close(channel->interrupt);
    slabs_give(object->context, &channel->memory);
}
