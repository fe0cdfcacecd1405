/* PF commands that build a DMA region from a page list, in as many messages as that takes. */
#include <errno.h>
#include <inttypes.h>

#include "firmware/firmware.h"
#include "mana/gdma_commands.h"

static bool page_type_is_supported(const struct firmware *firmware, uint32_t page_type)
{
    uint64_t largest = firmware->max_page_size;
    uint64_t sizes =
        MANA_PAGE_SIZES | (firmware_has_huge_pages(firmware) ? MANA_HUGE_PAGE_SIZES : 0);

    return page_type < 64 - MANA_PAGE_SHIFT &&
           (sizes & (2 * largest - 1) & MANA_BIT64(page_type + MANA_PAGE_SHIFT));
}

/* A message may be longer than its list: OpenVMM pads it. */
static uint32_t add_listed_pages(struct dma_region *region, const struct mana_request *request,
                                 const uint64_t *pages, uint32_t count)
{
    size_t room = request->header.size - (size_t)((const char *)pages - (const char *)request);

    if (count == 0 || count > room / sizeof(*pages))
        return command_refuse(EXT_STATUS_INVALID, "a message of %u bytes cannot list %u pages",
                              request->header.size, count);

    int error = dma_region_add_pages(region, pages, count);

    if (error == -ENOMEM)
        return command_refuse(EXT_STATUS_EXHAUSTED, "there is no memory for the page list");
    if (error)
        return command_refuse(EXT_STATUS_INVALID,
                              "%u pages are listed and %u are missing, or one is not aligned",
                              count, region->pages_missing);
    return region->pages_missing ? MANA_STATUS_MORE_ENTRIES : MANA_STATUS_OK;
}

PF_HANDLER(create_region, const struct firmware *firmware, mana_create_region_request,
           struct mana_handle_response *response)
{
    struct dma_region *region;

    if (!page_type_is_supported(firmware, request->page_type))
        return command_refuse(EXT_STATUS_INVALID, "page type %u is not supported",
                              request->page_type);

    int error =
        dma_region_create(&firmware->shared->space, request->length, request->offset,
                          request->page_type + MANA_PAGE_SHIFT, request->total_pages, &region);

    if (error)
        return command_refuse(
            error == -ENOMEM ? EXT_STATUS_EXHAUSTED : EXT_STATUS_INVALID,
            "%" PRIu64 " bytes at offset %u make no region of %u pages of type %u", request->length,
            request->offset, request->total_pages, request->page_type);

    uint32_t status =
        add_listed_pages(region, &request->request, request->pages, request->page_count);

    if (status == MANA_STATUS_OK || status == MANA_STATUS_MORE_ENTRIES) {
        response->handle = dma_regions_add(&firmware->shared->regions, region);
        if (response->handle)
            return status;
        status = command_refuse(EXT_STATUS_EXHAUSTED, "there is no room for another region");
    }
    dma_region_destroy(region);
    return status;
}

static uint32_t refuse_handle(uint64_t handle)
{
    return command_refuse(EXT_STATUS_NOT_FOUND,
                          "there is no region %#" PRIx64 ", or an object has taken it", handle);
}

PF_HANDLER(add_pages, const struct firmware *firmware, mana_add_pages_request, void *out UNUSED)
{
    struct dma_region *region = map_get(&firmware->shared->regions.by_handle, request->region);

    if (!region)
        return refuse_handle(request->region);
    return add_listed_pages(region, &request->request, request->pages, request->page_count);
}

PF_HANDLER(destroy_region, const struct firmware *firmware, mana_handle_request, void *out UNUSED)
{
    struct dma_region *region = dma_regions_take(&firmware->shared->regions, request->handle);

    if (!region)
        return refuse_handle(request->handle);
    dma_region_destroy(region);
    return MANA_STATUS_OK;
}

const struct command region_commands[] = {
    PF_COMMAND(NONE, MANA_CMD_CREATE_REGION, create_region),
    PF_COMMAND(NONE, MANA_CMD_ADD_PAGES, add_pages),
    PF_COMMAND(NONE, MANA_CMD_DESTROY_REGION, destroy_region),
    {0},
};
