/* Pages a DMA region's list into as many PF messages as it needs. */
#include "gdma/region.h"

#include "base/log.h"
#include "gdma/command.h"
#include "gdma/hwc.h"
#include "mana/gdma_commands.h"
#include "mana/registers.h"

#include <inttypes.h>
#include <string.h>

union region_message {
    struct mana_create_region_request create;
    struct mana_add_pages_request add;
    uint8_t bytes[MANA_MESSAGE_MAX_SIZE];
};

/* The part of the list still to be sent. */
struct pager {
    struct gdma *gdma;
    const struct bus_mapping *mapping;
    uint64_t next, end;
};

/* Fills a message after its fixed part of `fixed` bytes, and returns how many pages that took. */
static uint32_t fill(struct pager *pager, union region_message *message, size_t fixed)
{
    uint64_t room = (hwc_max_request(pager->gdma) - fixed) / sizeof(uint64_t);
    uint32_t count = (uint32_t)MIN(room, pager->end - pager->next);

    memset(message, 0, fixed);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = bus_mapping_page(pager->mapping, pager->next++);

        memcpy(message->bytes + fixed + i * sizeof(address), &address, sizeof(address));
    }
    pager->gdma->counters->region_messages++;
    return count;
}

/* Every message that leaves pages outstanding is answered "more entries", the first one too. */
static uint32_t wanted_status(const struct pager *pager)
{
    return pager->next < pager->end ? MANA_STATUS_MORE_ENTRIES : MANA_STATUS_OK;
}

static int send_first(struct pager *pager, const struct region_pages *pages, uint64_t *handle,
                      struct refusal *why)
{
    uint32_t total = (uint32_t)(pager->end - pager->next);
    union region_message message;
    struct mana_handle_response response;
    uint32_t count = fill(pager, &message, sizeof(message.create));

    message.create.length = pages->length;
    message.create.offset = (uint32_t)pages->offset;
    message.create.page_type =
        (uint32_t)__builtin_ctzll(pager->mapping->page_size) - MANA_PAGE_SHIFT;
    message.create.total_pages = total;
    message.create.page_count = count;
    int error = gdma_call_expecting(pager->gdma, MANA_CMD_CREATE_REGION, &message,
                                    sizeof(message.create) + count * sizeof(uint64_t), &response,
                                    sizeof(response), wanted_status(pager), why);
    uint32_t status = response.response.status;

    /* With the wrong one of these two statuses the region exists all the same. */
    if (status == MANA_STATUS_OK || status == MANA_STATUS_MORE_ENTRIES)
        *handle = response.handle;
    if (!error && !*handle)
        return refuse(why, -EPROTO, "the PF gave a DMA region the invalid handle 0");
    return error;
}

static int send_more(struct pager *pager, uint64_t handle, struct refusal *why)
{
    union region_message message;
    uint32_t count = fill(pager, &message, sizeof(message.add));

    message.add.region = handle;
    message.add.page_count = count;
    return gdma_call_expecting(pager->gdma, MANA_CMD_ADD_PAGES, &message,
                               sizeof(message.add) + count * sizeof(uint64_t), NULL, 0,
                               wanted_status(pager), why);
}

int region_create(struct gdma *gdma, const struct region_pages *pages, uint64_t *handle,
                  struct refusal *why)
{
    uint64_t page_size = pages->mapping->page_size;
    uint64_t count = align_up(pages->offset + pages->length, page_size) / page_size;
    struct pager pager = {gdma, pages->mapping, pages->first_page, pages->first_page + count};

    *handle = 0;
    if (count > UINT32_MAX)
        return refuse(why, -EINVAL, "a region of %" PRIu64 " pages is over the limit of %u", count,
                      UINT32_MAX);
    int error = send_first(&pager, pages, handle, why);

    while (!error && pager.next < pager.end)
        error = send_more(&pager, *handle, why);
    if (error) {
        region_destroy(gdma, *handle);
        *handle = 0;
    }
    return error;
}

void region_destroy(struct gdma *gdma, uint64_t handle)
{
    struct mana_handle_request request = {.handle = handle};

    if (handle)
        GDMA_DESTROY(gdma, MANA_CMD_DESTROY_REGION, &request);
}

int dma_allocate(struct gdma *gdma, struct bus_context *context, uint64_t length,
                 struct bus_mapping **mapping, struct refusal *why)
{
    struct bus_outcome outcome = {.why = why};
    struct bus_mapping *allocated = NULL;
    int error = gdma_await_bus(bus_allocate(context, length, gdma_bus_done, &outcome, &allocated),
                               &outcome);

    if (error)
        dma_release(gdma, allocated);
    *mapping = error ? NULL : allocated;
    return error;
}

void dma_release(struct gdma *gdma, struct bus_mapping *mapping)
{
    struct refusal why;
    struct bus_outcome outcome = {.why = &why};

    if (!mapping)
        return;
    if (gdma->broken)
        task_wait(&gdma->quiet);
    bus_release(mapping, gdma_bus_done, &outcome);
    if (task_wait(&outcome.event))
        log_error("%s", why.text);
}
