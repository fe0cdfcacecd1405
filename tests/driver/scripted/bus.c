/* The bus seam for the scripted function. Every call completes at once, but for a reset. */
#include "scripted/private.h"

#include "task/task.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define DOORBELLS 0x1000u
#define WINDOW 0x40u
#define MAPPING_SHIFT 44 /* a bus address starts with its mapping's number */

struct mapping {
    struct bus_mapping seen;
    bool live;
};

struct script script;

static struct {
    struct bus_info info;
    struct bus_events events;
    void *arg;
    struct mana_window window;
    int vectors[8];
    struct mapping mappings[256];
    struct bus_grant grant;
    bus_done_fn *reset_done;
    void *reset_arg;
    bool lost;
} function;

const char *bus_reason(void)
{
    return "the scripted bus refused";
}

int bus_open(sd_event *loop, const struct bus_config *config, const struct bus_events *events,
             void *arg, struct bus **opened)
{
    if (script.absent)
        return -ENODEV;
    int fd = eventfd(0, EFD_CLOEXEC);

    (void)loop, (void)config;
    memset(&function, 0, sizeof(function));
    memset(function.vectors, -1, sizeof(function.vectors));
    function.info = (struct bus_info){.name = script.client_maps ? "type1" : "vfio-user",
                                      .address = "",
                                      .device_id = MANA_PCI_DEVICE_VF,
                                      .bar_size = 1 << 24,
                                      .vectors = script.vectors,
                                      .client_maps = script.client_maps};
    function.grant = (struct bus_grant){.arena_fd = fd, .arena_size = 1 << 30, .doorbell_fd = fd};
    function.events = *events;
    function.arg = arg;
    channel_reset();
    pf_reset();
    script.opens++;
    *opened = (struct bus *)&function;
    events->opened(arg, 0);
    return 0;
}

void bus_close(UNUSED struct bus *bus, bus_done_fn *done, void *arg)
{
    require(!script.mappings && !function.reset_done);
    close(function.grant.arena_fd);
    done(arg, 0);
}

void script_lose(void)
{
    function.lost = true;
    channel_reset();
    pf_reset();
    function.events.lost(function.arg, "the adapter died");
}

void script_request_release(void)
{
    function.events.release_requested(function.arg);
}

const struct bus_info *bus_info(UNUSED const struct bus *bus)
{
    return &function.info;
}

int bus_read(UNUSED struct bus *bus, uint64_t offset, unsigned width, bus_read_fn *done, void *arg)
{
    uint64_t value = 0;

    if (offset == MANA_REG_DOORBELL_OFFSET || offset == MANA_REG_DOORBELL_STRIDE)
        value = DOORBELLS;
    else if (offset == MANA_REG_WINDOW_OFFSET)
        value = WINDOW;
    else if (offset == WINDOW + offsetof(struct mana_window, header))
        value = function.window.header;
    done(arg, 0, script.reads_all_ones ? UINT64_MAX >> (64 - 8 * width) : value);
    return 0;
}

int bus_write32(UNUSED struct bus *bus, uint64_t offset, uint32_t value)
{
    memcpy((char *)&function.window + (offset - WINDOW), &value, sizeof(value));
    if (offset != WINDOW + offsetof(struct mana_window, header))
        return 0;
    function.window.header |= script.keeps_window ? MANA_WINDOW_DEVICE_OWNS : MANA_WINDOW_RESPONSE;
    channel_reset();
    if (value == MANA_WINDOW_ESTABLISH && !script.keeps_window)
        channel_establish(&function.window);
    return 0;
}

int bus_write64(UNUSED struct bus *bus, uint64_t offset, uint64_t value)
{
    require(offset >= DOORBELLS && offset < function.info.bar_size);
    channel_ring(offset % MANA_PAGE_SIZE, value);
    return 0;
}

int bus_set_interrupt(UNUSED struct bus *bus, uint32_t vector, int eventfd)
{
    require(vector < script.vectors);
    function.vectors[vector] = eventfd;
    return 0;
}

void raise_vector(uint32_t vector)
{
    if (!script.loses_interrupts && function.vectors[vector] >= 0)
        eventfd_write(function.vectors[vector], 1);
}

static int finish_reset(sd_event_source *source, UNUSED uint64_t now, UNUSED void *unused)
{
    bus_done_fn *done = function.reset_done;

    sd_event_source_unref(source);
    function.window.header = 0;
    function.reset_done = NULL;
    channel_reset();
    pf_reset();
    done(function.reset_arg, 0);
    return 0;
}

/* It takes a while, so that memory released too early is caught. */
int bus_reset(UNUSED struct bus *bus, bus_done_fn *done, void *arg)
{
    sd_event_source *timer;
    sd_event *loop;

    if (function.lost)
        return -ENODEV;
    script.resets++;
    function.reset_done = done;
    function.reset_arg = arg;
    require(sd_event_default(&loop) >= 0);
    require(sd_event_add_time_relative(loop, &timer, CLOCK_MONOTONIC, 1000, 1, finish_reset,
                                       NULL) >= 0);
    sd_event_unref(loop);
    return 0;
}

struct bus_context *bus_daemon_context(UNUSED struct bus *bus)
{
    return (struct bus_context *)&function;
}

int bus_context_open(struct bus *bus, UNUSED const struct bus_client *client, bus_done_fn *done,
                     void *arg, struct bus_context **context)
{
    script.mappings++;
    *context = bus_daemon_context(bus);
    done(arg, 0);
    return 0;
}

int bus_context_take_socket(UNUSED struct bus_context *context)
{
    return -1;
}

void bus_context_keep_arena(UNUSED struct bus_context *context)
{
}

void bus_context_close(UNUSED struct bus_context *context, bus_done_fn *done, void *arg)
{
    script.mappings--;
    done(arg, 0);
}

const struct bus_grant *bus_context_grant(UNUSED const struct bus_context *context)
{
    return &function.grant;
}

static struct bus_mapping *add_mapping(uint64_t length, uint64_t page_size, uint64_t address)
{
    for (size_t i = 1; i < ARRAY_SIZE(function.mappings); i++) {
        struct mapping *mapping = &function.mappings[i];

        if (mapping->live)
            continue;
        *mapping = (struct mapping){
            .seen = {.length = length, .page_size = page_size, .page_offset = address % page_size},
            .live = true,
        };
        mapping->seen.page_count = align_up(address % page_size + length, page_size) / page_size;
        script.mappings++;
        return &mapping->seen;
    }
    return NULL;
}

uint64_t bus_mapping_page(const struct bus_mapping *mapping, uint64_t index)
{
    uint64_t number = (uint64_t)((const struct mapping *)mapping - function.mappings);

    require(index < mapping->page_count);
    return (number << MAPPING_SHIFT) + 2 * index * mapping->page_size;
}

struct bus_mapping *mapping_at(uint64_t address)
{
    struct mapping *mapping = &function.mappings[address >> MAPPING_SHIFT];

    require(mapping->live);
    return &mapping->seen;
}

void *host_at(uint64_t address)
{
    return (char *)mapping_at(address)->host + address % (1ULL << MAPPING_SHIFT) / 2;
}

int bus_allocate(UNUSED struct bus_context *context, uint64_t length, bus_done_fn *done, void *arg,
                 struct bus_mapping **mapping)
{
    *mapping = add_mapping(length, MANA_PAGE_SIZE, 0);
    if (!*mapping)
        return -ENOMEM;
    (*mapping)->host = mmap(NULL, length, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require((*mapping)->host != MAP_FAILED);
    done(arg, 0);
    return 0;
}

int bus_reserve(UNUSED struct bus_context *context, const struct bus_range *range,
                struct bus_mapping **mapping)
{
    *mapping = add_mapping(range->length, script.page_size, range->address);
    return *mapping ? 0 : -ENOMEM;
}

/* Every outcome here comes from the loop, as a slow function's does. */
void bus_hasten(UNUSED struct bus *bus, UNUSED const void *arg)
{
}

int bus_map(UNUSED struct bus_mapping *mapping, bus_done_fn *done, void *arg)
{
    done(arg, 0);
    return 0;
}

void bus_release(struct bus_mapping *mapping, bus_done_fn *done, void *arg)
{
    require(((struct mapping *)mapping)->live);
    if (pf_uses(mapping)) {
        require(script.lies);
        channel_reset();
        pf_reset();
    }
    if (mapping->host)
        munmap(mapping->host, mapping->length);
    ((struct mapping *)mapping)->live = false;
    script.mappings--;
    done(arg, 0);
}

int bus_control(UNUSED struct bus *bus, UNUSED const json_t *request, UNUSED int fd,
                UNUSED bus_control_fn *done, UNUSED void *arg)
{
    return -EOPNOTSUPP;
}
