/* Pages a DMA region's list into as many PF messages as it needs. */
#include "gdma/region.h"

#include "base/log.h"
#include "gdma/command.h"
#include "gdma/hwc.h"
#include "mana/gdma_commands.h"
#include "mana/registers.h"

#include <inttypes.h>
#include <string.h>

/* Half of the channel, so that other clients' commands find a slot. */
#define PAGE_MESSAGES_IN_FLIGHT 8u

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
    struct gdma_command creation;
    struct mana_handle_response created;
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

static uint64_t page_count(const struct region_pages *pages)
{
    uint64_t page_size = pages->mapping->page_size;

    return align_up(pages->offset + pages->length, page_size) / page_size;
}

static void begin_first(struct pager *pager, struct gdma *gdma, const struct region_pages *pages)
{
    uint32_t total = (uint32_t)page_count(pages);
    union region_message message;

    *pager = (struct pager){
        .gdma = gdma,
        .mapping = pages->mapping,
        .next = pages->first_page,
        .end = pages->first_page + total,
    };
    uint32_t count = fill(pager, &message, sizeof(message.create));

    message.create.length = pages->length;
    message.create.offset = (uint32_t)pages->offset;
    message.create.page_type =
        (uint32_t)__builtin_ctzll(pager->mapping->page_size) - MANA_PAGE_SHIFT;
    message.create.total_pages = total;
    message.create.page_count = count;
    gdma_begin(gdma, &pager->creation, MANA_CMD_CREATE_REGION, &message,
               sizeof(message.create) + count * sizeof(uint64_t), &pager->created,
               sizeof(pager->created));
}

static int finish_first(struct pager *pager, uint64_t *handle, struct refusal *why)
{
    int error = gdma_finish(pager->gdma, &pager->creation, wanted_status(pager), why);
    uint32_t status = pager->created.response.status;

    /* With the wrong one of these two statuses the region exists all the same. */
    if (status == MANA_STATUS_OK || status == MANA_STATUS_MORE_ENTRIES)
        *handle = pager->created.handle;
    if (!error && !*handle)
        return refuse(why, -EPROTO, "the PF gave a DMA region the invalid handle 0");
    return error;
}

static void begin_more(struct pager *pager, uint64_t handle, struct gdma_command *command)
{
    union region_message message;
    uint32_t count = fill(pager, &message, sizeof(message.add));

    message.add.region = handle;
    message.add.page_count = count;
    gdma_begin(pager->gdma, command, MANA_CMD_ADD_PAGES, &message,
               sizeof(message.add) + count * sizeof(uint64_t), NULL, 0);
}

/* Only its order says where a message's pages go, and MANA's PF does not promise to keep that. */
static int send_rest(struct pager *pager, uint64_t handle, struct refusal *why)
{
    struct gdma_command commands[PAGE_MESSAGES_IN_FLIGHT];
    uint32_t window = pager->gdma->ordered ? PAGE_MESSAGES_IN_FLIGHT : 1;
    uint32_t begun = 0, finished = 0;
    int error = 0;

    for (;;) {
        while (!error && pager->next < pager->end && begun - finished < window)
            begin_more(pager, handle, &commands[begun++ % window]);
        if (finished == begun)
            return error;
        struct gdma_command *oldest = &commands[finished++ % window];
        uint32_t wanted = finished < begun ? MANA_STATUS_MORE_ENTRIES : wanted_status(pager);
        int outcome = gdma_finish(pager->gdma, oldest, wanted, error ? NULL : why);

        error = error ? error : outcome;
    }
}

static int finish_all(struct pager *pagers, size_t count, uint64_t *handles, struct refusal *why)
{
    int error = 0;

    for (size_t i = 0; i < count; i++) {
        int outcome =
            pagers[i].gdma ? finish_first(&pagers[i], &handles[i], error ? NULL : why) : 0;

        error = error ? error : outcome;
    }
    for (size_t i = 0; !error && i < count; i++)
        if (pagers[i].gdma)
            error = send_rest(&pagers[i], handles[i], why);
    return error;
}

int regions_create(struct gdma *gdma, const struct region_pages *pages, size_t count,
                   uint64_t *handles, struct refusal *why)
{
    struct pager pagers[REGIONS_AT_ONCE] = {0};

    memset(handles, 0, count * sizeof(*handles));
    for (size_t i = 0; i < count; i++)
        if (page_count(&pages[i]) > UINT32_MAX)
            return refuse(why, -EINVAL, "a region of %" PRIu64 " pages is over the limit of %u",
                          page_count(&pages[i]), UINT32_MAX);
    for (size_t i = 0; i < count; i++)
        if (pages[i].length)
            begin_first(&pagers[i], gdma, &pages[i]);
    int error = finish_all(pagers, count, handles, why);

    for (size_t i = 0; error && i < count; i++) {
        region_destroy(gdma, handles[i]);
        handles[i] = 0;
    }
    return error;
}

int region_create(struct gdma *gdma, const struct region_pages *pages, uint64_t *handle,
                  struct refusal *why)
{
    return regions_create(gdma, pages, 1, handle, why);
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
    int error = gdma_await_bus(
        gdma, bus_allocate(context, length, gdma_bus_done, &outcome, &allocated), &outcome);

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
    if (gdma_await_bus(gdma, 0, &outcome))
        log_error("%s", why.text);
}
