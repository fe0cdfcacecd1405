/* The scripted function's PF: just enough of each command to keep a ledger of what exists. */
#include "scripted/private.h"

#include "extension/commands.h"
#include "mana/ethernet_commands.h"
#include "mana/queue.h"
#include "mana/rdma_commands.h"

#include <string.h>

#define AT(type, field) offsetof(struct type, field)
#define LEDGER_MAX 512

/* Its handle, and every id that it has, is its index times this. */
#define HANDLE_STEP 4u

struct entry {
    uint32_t made_by; /* the command's code; 0 when free */
    uint32_t eq_id;
    /* Regions only. */
    uint64_t owner;
    const struct bus_mapping *mapping;
    uint64_t next_page, end_page;
};

/* Commands that make an object: where the regions that it takes over are, and its ids go. */
static const struct creation {
    uint32_t code;
    size_t regions_at, region_count;
    size_t ids_at, id_count;
} creations[] = {
    {MANA_CMD_CREATE_ADAPTER, 0, 0, 0, 0},
    {MANA_CMD_ALLOCATE_DOORBELL, 0, 0, 0, 0},
    {MANA_CMD_CREATE_PD, 0, 0, AT(mana_create_pd_response, pd_id), 1},
    {MANA_CMD_CREATE_MR, AT(mana_create_mr_request, virt.region), 1,
     AT(mana_create_mr_response, lkey), 2},
    {MANA_CMD_CREATE_CQ, AT(mana_create_cq_request, region), 1, AT(mana_create_cq_response, id), 1},
    {MANA_CMD_CREATE_RC_QP, AT(mana_create_rc_qp_request, regions), MANA_RC_QUEUES,
     AT(mana_create_rc_qp_response, ids), MANA_RC_QUEUES},
    {MANA_CMD_CREATE_WQ, AT(mana_create_wq_request, wq_region), 2,
     AT(mana_create_wq_response, wq_id), 3},
    {EXT_CREATE_CQ, AT(ext_create_cq_request, region), 1, AT(ext_create_response, id), 1},
    {EXT_CREATE_SRQ, AT(ext_create_srq_request, region), 1, AT(ext_create_response, id), 1},
    {EXT_CREATE_QP, AT(ext_create_qp_request, sq_region), 2, AT(ext_create_response, id), 2},
};

/* Commands that destroy one, and where its handle is. */
static const struct {
    uint32_t code;
    size_t handle_at, handle_size;
} destructions[] = {
    {MANA_CMD_DESTROY_REGION, AT(mana_handle_request, handle), 8},
    {MANA_CMD_DESTROY_ADAPTER, AT(mana_handle_request, handle), 8},
    {MANA_CMD_DESTROY_PD, AT(mana_handle_request, handle), 8},
    {MANA_CMD_DESTROY_MR, AT(mana_handle_request, handle), 8},
    {MANA_CMD_FREE_DOORBELL, AT(mana_free_doorbell_request, doorbell), 4},
    {MANA_CMD_DESTROY_CQ, AT(mana_destroy_request, handle), 8},
    {MANA_CMD_DESTROY_QP, AT(mana_destroy_request, handle), 8},
    {MANA_CMD_DESTROY_WQ, AT(mana_destroy_wq_request, handle), 8},
    {EXT_DESTROY_SRQ, AT(ext_srq_request, srq), 8},
};

static struct entry ledger[LEDGER_MAX];

static uint64_t read_field(const union message *message, size_t at, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, message->bytes + at, size);
    return value;
}

static uint64_t handle_of(const struct entry *entry)
{
    return (uint64_t)(entry - ledger) * HANDLE_STEP;
}

static struct entry *find(uint64_t handle)
{
    uint64_t index = handle / HANDLE_STEP;

    return handle % HANDLE_STEP == 0 && index < LEDGER_MAX && ledger[index].made_by ? &ledger[index]
                                                                                    : NULL;
}

static struct entry *add(uint32_t code, struct reply *reply)
{
    struct entry *entry = &ledger[1];

    while (entry->made_by)
        require(++entry < ledger + LEDGER_MAX);
    *entry = (struct entry){.made_by = code};
    script.objects++;
    ((struct mana_handle_response *)&reply->message)->handle = handle_of(entry);
    return entry;
}

static void free_regions_of(uint64_t handle)
{
    for (struct entry *entry = ledger; entry < ledger + LEDGER_MAX; entry++) {
        if (entry->made_by && entry->owner == handle) {
            *entry = (struct entry){0};
            script.objects--;
        }
    }
}

static uint32_t destroy(uint64_t handle)
{
    struct entry *entry = find(handle);

    if (!entry || entry->owner) {
        require(script.lies);
        return EXT_STATUS_NOT_FOUND;
    }
    if (entry->eq_id)
        channel_remove_eq(entry->eq_id);
    free_regions_of(handle);
    *entry = (struct entry){0};
    script.objects--;
    return 0;
}

static void take_over(uint64_t region, uint64_t owner)
{
    struct entry *entry = find(region);
    bool sound = entry && entry->mapping && !entry->owner && entry->next_page == entry->end_page;

    require(sound || script.lies);
    if (sound)
        entry->owner = owner;
}

/* Each page must be the next one of its mapping. */
static uint32_t take_pages(struct entry *region, const uint64_t *pages, uint32_t count)
{
    if (!region || !region->mapping || count > region->end_page - region->next_page) {
        require(script.lies);
        return EXT_STATUS_INVALID;
    }
    for (uint32_t i = 0; i < count; i++)
        require(pages[i] == bus_mapping_page(region->mapping, region->next_page++) || script.lies);
    return region->next_page < region->end_page ? MANA_STATUS_MORE_ENTRIES : 0;
}

static uint32_t create_region(const struct mana_create_region_request *request, struct reply *reply)
{
    struct entry *region = add(MANA_CMD_CREATE_REGION, reply);
    const struct bus_mapping *mapping = mapping_at(request->pages[0]);

    require((uint64_t)MANA_PAGE_SIZE << request->page_type == mapping->page_size);
    region->mapping = mapping;
    region->next_page = (request->pages[0] - bus_mapping_page(mapping, 0)) / mapping->page_size / 2;
    region->end_page = region->next_page + request->total_pages;
    return take_pages(region, request->pages, request->page_count);
}

static void create(const struct creation *creation, const union message *request,
                   struct reply *reply)
{
    uint32_t handle = (uint32_t)handle_of(add(creation->code, reply));

    for (size_t i = 0; i < creation->region_count; i++) {
        uint64_t region = read_field(request, creation->regions_at + 8 * i, 8);

        if (region)
            take_over(region, handle);
    }
    for (size_t i = 0; i < creation->id_count; i++)
        memcpy(reply->message.bytes + creation->ids_at + 4 * i, &handle, sizeof(handle));
    if (creation->code == MANA_CMD_CREATE_ADAPTER)
        script.fatal_eq = ((const struct mana_create_adapter_request *)request)->fatal_eq_id;
}

static uint32_t create_eq(const struct mana_create_queue_request *request, struct reply *reply)
{
    const struct entry *region = find(request->region);

    if (!region || !region->mapping || !region->mapping->host || region->owner ||
        region->mapping->length < request->size)
        return EXT_STATUS_NOT_FOUND;
    char *end = (char *)region->mapping->host + region->end_page * MANA_PAGE_SIZE;
    uint32_t id = channel_add_eq(end - request->size, request->size, request->vector);

    if (!id)
        return EXT_STATUS_EXHAUSTED;
    struct entry *eq = add(MANA_CMD_CREATE_QUEUE, reply);

    take_over(request->region, handle_of(eq));
    ((struct mana_create_queue_response *)&reply->message)->id = eq->eq_id = id;
    return 0;
}

static uint32_t destroy_eq(uint32_t id)
{
    for (struct entry *entry = ledger; entry < ledger + LEDGER_MAX; entry++)
        if (entry->made_by && entry->eq_id == id)
            return destroy(handle_of(entry));
    return destroy(0);
}

static void describe(uint32_t code, void *response)
{
    static const struct mana_capabilities_response capabilities = {
        .max_qps = 8,
        .max_cqs = 8,
        .max_mrs = 8,
        .max_pds = 8,
        .max_mws = 8,
        .max_inbound_reads = 16,
        .max_outbound_reads = 16,
        .max_requester_sq_size = 1 << 20,
        .max_requester_rq_size = 1 << 20,
        .max_send_sges = 8,
        .max_receive_sges = 8,
    };
    static const struct ext_capabilities_response extensions = {
        .features = UINT64_MAX,
        .max_cq_entries = 4096,
        .max_queue_wqes = 2048,
        .max_send_sges = 8,
        .max_receive_sges = 8,
        .max_inline_bytes = 64,
        .max_srqs = 8,
    };
    static const struct mana_list_devices_response devices = {
        .count = 2,
        .devices = {{MANA_DEVICE_ETHERNET, 0}, {0, 0}, {MANA_DEVICE_RDMA, 7}},
    };
    struct mana_verify_version_response *version = response;

    switch (code) {
    case MANA_CMD_VERIFY_VERSION:
        version->protocol = MANA_PROTOCOL_VERSION;
        version->pf_flags[3] = script.extended ? EXT_SIGNATURE : 0;
        break;
    case MANA_CMD_LIST_DEVICES:
        memcpy(response, &devices, sizeof(devices));
        ((struct mana_list_devices_response *)response)->count -= script.no_rdma;
        break;
    case MANA_CMD_QUERY_RESOURCES:
        ((struct mana_query_resources_response *)response)->max_vectors = script.vectors;
        ((struct mana_query_resources_response *)response)->max_eqs = script.eqs;
        ((struct mana_query_resources_response *)response)->max_sqs = 8;
        ((struct mana_query_resources_response *)response)->max_rqs = 8;
        ((struct mana_query_resources_response *)response)->max_cqs = 8;
        break;
    case MANA_CMD_QUERY_ETHERNET:
        ((struct mana_query_ethernet_response *)response)->vports = 2;
        break;
    case MANA_CMD_QUERY_CAPABILITIES:
        memcpy(response, &capabilities, sizeof(capabilities));
        break;
    case EXT_QUERY_CAPABILITIES:
        memcpy(response, &extensions, sizeof(extensions));
        break;
    default:
        break;
    }
}

static uint32_t replace_mr(const struct ext_replace_mr_request *request)
{
    if (!find(request->mr) || !find(request->replacement) || request->mr == request->replacement)
        return EXT_STATUS_NOT_FOUND;
    free_regions_of(request->mr);
    for (struct entry *entry = ledger; entry < ledger + LEDGER_MAX; entry++)
        if (entry->owner == request->replacement)
            entry->owner = request->mr;
    return destroy(request->replacement);
}

static uint32_t carry_out(const union message *request, struct reply *reply)
{
    const struct mana_add_pages_request *more = (const void *)request;
    const struct ext_resize_cq_request *resize = (const void *)request;
    uint32_t code = request->request.header.code;

    for (size_t i = 0; i < ARRAY_SIZE(destructions); i++)
        if (destructions[i].code == code)
            return destroy(
                read_field(request, destructions[i].handle_at, destructions[i].handle_size));
    for (size_t i = 0; i < ARRAY_SIZE(creations); i++)
        if (creations[i].code == code)
            create(&creations[i], request, reply);
    switch (code) {
    case MANA_CMD_CREATE_REGION:
        return create_region((const void *)request, reply);
    case MANA_CMD_ADD_PAGES:
        return take_pages(find(more->region), more->pages, more->page_count);
    case MANA_CMD_CREATE_QUEUE:
        return create_eq((const void *)request, reply);
    case MANA_CMD_DISABLE_QUEUE:
        return destroy_eq(((const struct mana_disable_queue_request *)request)->id);
    case MANA_CMD_TEST_EQ:
        script_event(((const struct mana_test_eq_request *)request)->eq_id, MANA_EQE_TEST, 0, 0);
        return 0;
    case EXT_REPLACE_MR:
        return replace_mr((const void *)request);
    case EXT_RESIZE_CQ:
        if (!find(resize->cq))
            return EXT_STATUS_NOT_FOUND;
        free_regions_of(resize->cq);
        take_over(resize->region, resize->cq);
        return 0;
    default:
        describe(code, &reply->message);
        return 0;
    }
}

void pf_serve(const union message *request, struct reply *reply)
{
    uint32_t status = script.before ? script.before(request) : 0;

    if (!status)
        status = carry_out(request, reply);
    reply->length = request->request.wanted.size;
    reply->message.response = (struct mana_response){
        .header = request->request.wanted,
        .device = request->request.device,
        .activity = request->request.activity,
        .status = status,
    };
    reply->message.response.header.slot = request->request.header.slot;
}

bool pf_uses(const struct bus_mapping *mapping)
{
    for (const struct entry *entry = ledger; entry < ledger + LEDGER_MAX; entry++)
        if (entry->made_by && entry->mapping == mapping)
            return true;
    return false;
}

void pf_reset(void)
{
    memset(ledger, 0, sizeof(ledger));
    script.objects = 0;
}
