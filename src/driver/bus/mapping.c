/* Mappings: their bus addresses, their page lists, and the order in which they come and go. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "bus/backend.h"

enum {
    QUEUE_PAGE_SIZE = 4096
};

static struct mapping *mapping_of(const struct bus_mapping *seen)
{
    return container_of(seen, struct mapping, seen);
}

static uint64_t host_page_size(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

static void set_page_size(struct mapping *mapping, uint64_t page_size, uint64_t first_byte)
{
    mapping->seen.page_size = page_size;
    mapping->seen.page_offset = first_byte % page_size;
    mapping->seen.page_count = pages_count(page_size, first_byte, mapping->seen.length);
}

static int new_mapping(struct bus_context *context, const struct bus_range *range,
                       struct mapping **result)
{
    int error = bus_check_running(context->bus);

    if (error)
        return error;
    if (!range->length || !range_contains(0, 1ULL << 63, range->address, range->length))
        return bus_fail(-EINVAL, "%" PRIu64 " bytes at %#" PRIx64 " are not a range of memory",
                        range->length, range->address);
    struct mapping *mapping = malloc(sizeof(*mapping));

    if (!mapping)
        return bus_fail_errno("cannot record a mapping");
    *mapping = (struct mapping){.seen.length = range->length, .context = context, .range = *range};
    list_append(&context->mappings, &mapping->link);
    context->bus->info.mappings++;
    context->bus->info.mapped_bytes += range->length;
    *result = mapping;
    return 0;
}

void mapping_free(struct mapping *mapping)
{
    struct bus_info *info = &mapping->context->bus->info;

    info->mappings--;
    info->mapped_bytes -= mapping->seen.length;
    list_remove(&mapping->link);
    free(mapping->pages);
    free(mapping);
}

/* Sets whole pages aside, so that no page in the list covers a neighbour's memory. */
static int reserve_iova(struct mapping *mapping)
{
    struct bus_range *range = &mapping->range;
    struct bus_mapping *seen = &mapping->seen;
    uint64_t host_page = host_page_size();

    /* No mapping can move a byte within a host page, so such a key has no say in the page size. */
    if ((range->key_address ^ range->address) % host_page)
        range->key_address = range->address;
    uint64_t page_size = pages_choose_size(range->page_sizes, range->key_address, range->length);

    if (!page_size)
        return bus_fail(-EINVAL, "the adapter accepts no page size");
    uint64_t grain = MAX(page_size, host_page);
    uint64_t offset = range->key_address % grain;
    uint64_t length = align_up(offset + range->length, grain);
    int error = ranges_take(&mapping->context->bus->iova, length, &mapping->reserved_start);

    if (error)
        return bus_fail(-ENOMEM, "no %s for %" PRIu64 " more bytes; deregister some memory",
                        error == -ENOSPC ? "bus addresses are left"
                                         : "memory is left to record them",
                        range->length);
    mapping->reserved_length = length;
    mapping->iova = mapping->reserved_start + offset;
    set_page_size(mapping, page_size, mapping->iova);
    seen->map_address = align_down(range->address, host_page);
    seen->map_length = align_up(range->address + range->length, host_page) - seen->map_address;
    seen->map_iova = align_down(mapping->iova, host_page);
    return 0;
}

int mapping_scatter(struct mapping *mapping, const struct page_run *runs, size_t run_count)
{
    const struct bus_range *range = &mapping->range;
    uint64_t sizes = pages_usable_sizes(range->page_sizes, range->key_address, runs, run_count);
    uint64_t page_size = pages_choose_size(sizes, range->key_address, range->length);

    if (!page_size)
        return bus_fail(-EINVAL, "no page size that the adapter accepts suits this memory");
    set_page_size(mapping, page_size, runs[0].address);
    mapping->pages = calloc(mapping->seen.page_count, sizeof(*mapping->pages));
    if (!mapping->pages)
        return bus_fail_errno("cannot list %" PRIu64 " pages", mapping->seen.page_count);
    pages_list(page_size, runs, run_count, mapping->pages);
    return 0;
}

uint64_t bus_mapping_page(const struct bus_mapping *mapping, uint64_t index)
{
    const struct mapping *record = mapping_of(mapping);

    if (record->pages)
        return record->pages[index];
    return record->iova - mapping->page_offset + index * mapping->page_size;
}

uint64_t bus_mapping_address(const struct bus_mapping *mapping, uint64_t offset)
{
    offset += mapping->page_offset;
    return bus_mapping_page(mapping, offset / mapping->page_size) + offset % mapping->page_size;
}

int bus_reserve(struct bus_context *context, const struct bus_range *range,
                struct bus_mapping **mapping)
{
    struct mapping *record = NULL;
    int error = new_mapping(context, range, &record);

    if (!record)
        return error;
    error = reserve_iova(record);
    if (error) {
        mapping_free(record);
        return error;
    }
    *mapping = &record->seen;
    return 0;
}

static void deliver_mapping(struct bus_call *call)
{
    container_of(call, struct mapping, call)->mapped = !call->error;
    if (call->done)
        call->done(call->arg, call->error);
}

int bus_map(struct bus_mapping *mapping, bus_done_fn *done, void *arg)
{
    struct mapping *record = mapping_of(mapping);
    struct bus *bus = record->context->bus;
    int error = bus_check_running(bus);

    if (error)
        return error;
    record->call =
        (struct bus_call){.bus = bus, .deliver = deliver_mapping, .done = done, .arg = arg};
    if (record->reserved_length)
        return bus->backend->map(record);
    bus_call_end(&record->call, 0); /* its whole arena is mapped */
    return 0;
}

static uint64_t arena_length(const struct mapping *mapping)
{
    return align_up(mapping->seen.length, host_page_size());
}

static int place_in_arena(struct mapping *mapping)
{
    struct bus_context *context = mapping->context;
    struct bus_mapping *seen = &mapping->seen;

    if (ranges_take(&context->arena_offsets, arena_length(mapping), &seen->arena_offset))
        return bus_fail(-ENOMEM,
                        "no room for a queue of %" PRIu64 " bytes in the context's %" PRIu64
                        "-byte arena",
                        seen->length, context->grant.arena_size);
    seen->host = arena_reach(&context->arena, context->grant.arena_fd, seen->arena_offset,
                             arena_length(mapping));
    if (!seen->host) {
        int error =
            bus_fail_errno("cannot map a queue of %" PRIu64 " bytes (see ulimit -v)", seen->length);

        ranges_give(&context->arena_offsets, seen->arena_offset, arena_length(mapping));
        return error;
    }
    mapping->range.address = mapping->range.key_address = (uintptr_t)seen->host;
    if (!context->arena_iova)
        return reserve_iova(mapping);
    mapping->iova = context->arena_iova + seen->arena_offset;
    set_page_size(mapping, QUEUE_PAGE_SIZE, mapping->iova);
    return 0;
}

static void give_back(struct mapping *mapping)
{
    struct bus_context *context = mapping->context;

    if (mapping->reserved_length)
        ranges_give(&context->bus->iova, mapping->reserved_start, mapping->reserved_length);
    /* The hole frees the pages, and reads as zeros for the next queue. */
    if (mapping->seen.host && !context->keeps_arena &&
        !fallocate(context->grant.arena_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   (off_t)mapping->seen.arena_offset, (off_t)arena_length(mapping)))
        ranges_give(&context->arena_offsets, mapping->seen.arena_offset, arena_length(mapping));
}

int bus_allocate(struct bus_context *context, uint64_t length, bus_done_fn *done, void *arg,
                 struct bus_mapping **mapping)
{
    struct bus_range range = {.length = length, .page_sizes = QUEUE_PAGE_SIZE, .writable = true};
    struct mapping *record = NULL;
    int error = new_mapping(context, &range, &record);

    if (!record)
        return error;
    error = place_in_arena(record);
    if (!error)
        error = bus_map(&record->seen, done, arg);
    if (error) {
        give_back(record);
        mapping_free(record);
        return error;
    }
    *mapping = &record->seen;
    return 0;
}

static void deliver_release(struct bus_call *ended)
{
    struct mapping *mapping = container_of(ended, struct mapping, call);
    struct bus_context *context = mapping->context;
    struct bus_call call = *ended;

    if (call.error == -ENODEV)
        call.error = 0; /* a function that has gone does no DMA */
    if (!call.error)
        give_back(mapping);
    else if (call.error != -ECANCELED)
        log_error("%s", bus_reason());
    mapping_free(mapping);

    bool was_last = context->detached && list_is_empty(&context->mappings);

    if (call.done)
        call.done(call.arg, call.error);
    if (was_last)
        context_finish_closing(context);
}

void bus_release(struct bus_mapping *mapping, bus_done_fn *done, void *arg)
{
    struct mapping *record = mapping_of(mapping);
    struct bus *bus = record->context->bus;
    int error = bus_check_running(bus);

    record->releasing = true;
    record->call =
        (struct bus_call){.bus = bus, .deliver = deliver_release, .done = done, .arg = arg};
    if (!error && record->reserved_length) {
        error = bus->backend->unmap(record);
        if (!error)
            return;
    }
    bus_call_end(&record->call, error);
}
