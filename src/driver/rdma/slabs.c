/* Cuts slabs into runs of pages. A context keeps those that lately had room at the list's front. */
#include "rdma/slabs.h"

#include "gdma/region.h"
#include "mana/registers.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLAB_PAGES = 64,
    LARGEST_PIECE = SLAB_PAGES / 4 * MANA_PAGE_SIZE,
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

static void put_first(struct context *context, struct slab *slab)
{
    list_append(context->slabs.next, &slab->link);
}

static int take_piece(struct context *context, uint64_t length, struct ring_memory *memory,
                      struct refusal *why)
{
    unsigned int tried = 0;

    list_for_each (slab, &context->slabs, struct slab, link) {
        if (cut(slab, length, memory))
            return 0;
        if (++tried == SLABS_TRIED)
            break;
    }
    struct slab *slab = calloc(1, sizeof(*slab));
    int error = slab ? dma_allocate(&context->device->gdma, context->bus,
                                    (uint64_t)SLAB_PAGES * MANA_PAGE_SIZE, &slab->mapping, why)
                     : refuse_no_memory(why);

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
    struct gdma *gdma = &context->device->gdma;

    *memory = (struct ring_memory){0};
    if (bus_info(gdma->bus)->client_maps && length <= LARGEST_PIECE)
        return take_piece(context, length, memory, why);
    memory->length = length;
    return dma_allocate(gdma, context->bus, length, &memory->mapping, why);
}

static void release(struct context *context, struct slab *slab)
{
    list_remove(&slab->link);
    dma_release(&context->device->gdma, slab->mapping);
    free(slab);
}

void slabs_give(struct context *context, const struct ring_memory *memory)
{
    struct slab *slab = memory->slab;

    if (!slab) {
        dma_release(&context->device->gdma, memory->mapping);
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
