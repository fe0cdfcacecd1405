/* Cuts slabs into runs of pages. One that gains room goes first, and one that lacks it last. */
#include "rdma/slabs.h"

#include "gdma/region.h"
#include "mana/registers.h"
#include "rdma/usage.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLAB_PAGES = 64,
    SLAB_BYTES = SLAB_PAGES * MANA_PAGE_SIZE,
    LARGEST_PIECE = SLAB_BYTES / 4,
    SLABS_TRIED = 4, /* so that a context's ten thousandth queue costs no more than its first */
};

struct slab {
    struct list link;
    struct bus_mapping *mapping;
    uint64_t taken; /* a bit for each page */
};

static uint64_t page_bits(uint64_t offset, uint64_t length)
{
    return ((1ULL << align_up(length, MANA_PAGE_SIZE) / MANA_PAGE_SIZE) - 1)
           << offset / MANA_PAGE_SIZE;
}

static bool cut(struct slab *slab, uint64_t length, struct ring_memory *memory)
{
    for (uint64_t at = 0; at + length <= slab->mapping->length; at += MANA_PAGE_SIZE) {
        if (slab->taken & page_bits(at, length))
            continue;
        slab->taken |= page_bits(at, length);
        *memory = (struct ring_memory){slab->mapping, slab, at, length};
        memset(ring_memory_host(memory), 0, align_up(length, MANA_PAGE_SIZE));
        return true;
    }
    return false;
}

/* The user is charged for the whole of a mapping, since the kernel may pin it all. */
static int map(struct context *context, uint64_t length, struct bus_mapping **mapping,
               struct refusal *why)
{
    int error = usage_charge(context->usage, USAGE_QUEUE_BYTES, length, why);

    if (error)
        return error;
    error = dma_allocate(&context->device->gdma, context->bus, length, mapping, why);
    if (error)
        usage_credit(context->usage, USAGE_QUEUE_BYTES, length);
    return error;
}

static void unmap(struct context *context, uint64_t length, struct bus_mapping *mapping)
{
    usage_credit(context->usage, USAGE_QUEUE_BYTES, length);
    dma_release(&context->device->gdma, mapping);
}

static void put_first(struct context *context, struct slab *slab)
{
    list_append(context->slabs.next, &slab->link);
}

static int take_piece(struct context *context, uint64_t length, struct ring_memory *memory,
                      struct refusal *why)
{
    for (int tried = 0; tried < SLABS_TRIED && !list_is_empty(&context->slabs); tried++) {
        struct slab *first = list_first(&context->slabs, struct slab, link);

        if (cut(first, length, memory))
            return 0;
        list_remove(&first->link);
        list_append(&context->slabs, &first->link);
    }
    struct slab *slab = calloc(1, sizeof(*slab));
    int error = slab ? map(context, SLAB_BYTES, &slab->mapping, why) : refuse_no_memory(why);

    if (error) {
        free(slab);
        return error;
    }
    put_first(context, slab);
    cut(slab, length, memory);
    return 0;
}

int slabs_take(struct context *context, uint64_t length, struct ring_memory *memory,
               struct refusal *why)
{
    *memory = (struct ring_memory){0};
    if (bus_info(context->device->gdma.bus)->client_maps && length <= LARGEST_PIECE)
        return take_piece(context, length, memory, why);
    memory->length = length;
    return map(context, length, &memory->mapping, why);
}

static void release(struct context *context, struct slab *slab)
{
    list_remove(&slab->link);
    unmap(context, SLAB_BYTES, slab->mapping);
    free(slab);
}

void slabs_give(struct context *context, const struct ring_memory *memory)
{
    struct slab *slab = memory->slab;

    if (!memory->mapping)
        return;
    if (!slab) {
        unmap(context, memory->length, memory->mapping);
        return;
    }
    slab->taken &= ~page_bits(memory->offset, memory->length);
    /* Only the first may be empty. It stays, for a program that makes and destroys in turn. */
    struct slab *first = container_of(context->slabs.next, struct slab, link);

    list_remove(&slab->link);
    put_first(context, slab);
    if (first != slab && !first->taken)
        release(context, first);
}

void slabs_clear(struct context *context)
{
    list_for_each_safe (slab, &context->slabs, struct slab, link)
        release(context, slab);
}
