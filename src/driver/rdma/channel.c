/*
 * Completion channels: each is a ring of events in the client's arena, and an eventfd. While the
 * function has EQs and vectors to spare, the ring is an EQ that interrupts the client itself.
 */
#include "base/eventfd.h"
#include "gdma/eq.h"
#include "gdma/region.h"
#include "gdma/vectors.h"
#include "rdma/private.h"
#include "rdma/slabs.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define CHANNEL_ENTRIES (MANA_EQ_SIZE / (uint32_t)sizeof(struct mana_eqe))

static int create_eq(struct channel *channel, uint32_t vector, struct refusal *why)
{
    struct gdma *gdma = object_gdma(&channel->object);
    struct region_pages pages = ring_place(&channel->memory, 0, MANA_EQ_SIZE, &channel->ring);
    struct eq_layout layout = {context_gdma_device(channel->object.context), .size = MANA_EQ_SIZE,
                               .vector = vector};
    int error = region_create(gdma, &pages, &layout.region, why);

    if (!error)
        error = eq_create(gdma, &layout, &channel->ring.id, why);
    if (error)
        region_destroy(gdma, layout.region);
    return error;
}

static void prepare_relay(void)
{
    static bool can_signal;

    if (!can_signal)
        eventfd_signal_start();
    can_signal = true;
}

static int build(struct channel *channel, struct refusal *why)
{
    struct gdma *gdma = object_gdma(&channel->object);
    uint32_t vector;

    channel->fd = eventfd(0, EFD_CLOEXEC);
    int error = channel->fd < 0 ? -errno : 0;

    if (error)
        return refuse(why, error, "the daemon cannot make an eventfd: %s", strerror(-error));
    error = slabs_take(channel->object.context, MANA_EQ_SIZE, &channel->memory, why);
    if (error || (error = vector_take(gdma, channel->fd, &vector, why)))
        return error;
    channel->ring.bytes = MANA_EQ_SIZE;
    ring_place(&channel->memory, 0, MANA_EQ_SIZE, &channel->ring);
    if (!vector)
        prepare_relay();
    else if ((error = create_eq(channel, vector, why)))
        vector_give(gdma, vector);
    else
        channel->vector = vector;
    return error;
}

int channel_create(struct context *context, struct channel **out, struct refusal *why)
{
    struct channel *channel = object_new(context, OBJECT_CHANNEL, sizeof(*channel), why);

    if (!channel)
        return -ENOMEM;
    int error = build(channel, why);

    if (!error)
        *out = channel;
    return object_finish(&channel->object, error);
}

void channel_relay(const struct cq *cq)
{
    struct channel *channel = cq ? cq->channel : NULL;

    if (!channel || channel->vector)
        return;
    struct mana_eqe *ring = (void *)ring_memory_host(&channel->memory);
    uint32_t counter = CHANNEL_ENTRIES + channel->relayed++;
    struct mana_eqe *eqe = &ring[counter % CHANNEL_ENTRIES];

    eqe->data[0] = cq->ring.id;
    /* Pairs with the client's acquiring load of the owner bits. */
    atomic_store_explicit((_Atomic uint32_t *)&eqe->info,
                          MANA_EQE_COMPLETION |
                              MANA_PUT(MANA_ENTRY_OWNER, mana_owner(counter, CHANNEL_ENTRIES)),
                          memory_order_release);
    eventfd_signal(channel->fd);
}

void channel_release(struct object *object)
{
    struct channel *channel = (struct channel *)object;

    if (channel->vector)
        eq_destroy(object_gdma(object), context_gdma_device(object->context)->id, channel->ring.id);
    vector_give(object_gdma(object), channel->vector);
    if (channel->fd >= 0)
        close(channel->fd);
    slabs_give(object->context, &channel->memory);
}
