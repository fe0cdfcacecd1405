/*
 * Unwinding takes microseconds. So each stack is remembered with the places of its return
 * addresses, and is known again when the stack pointer is the same and those places hold the same
 * addresses.
 */
#include "library/sites.h"

#include <link.h>
#include <stdlib.h>
#include <unwind.h>

enum {
    OWN_FRAMES = 8,
    WALK_FRAMES = TRACE_FRAMES + OWN_FRAMES,
    WALKS_AT_ONE_DEPTH = 32,
    DEPTHS_KEPT = 4096,
};

struct walk {
    struct walk *next; /* with the same stack pointer */
    struct site *site;
    uintptr_t floor; /* the last frame's top */
    bool placed;     /* every address was found on the stack */
    unsigned count;
    struct {
        const uintptr_t *place;
        uintptr_t address;
    } frames[WALK_FRAMES];
};

struct search {
    uintptr_t address, base;
    const char *name;
};

static struct map walks; /* by stack pointer */
static struct map sites; /* by a hash of a walk, and by one of their trace */

__attribute__((no_sanitize("address", "thread"))) static _Unwind_Reason_Code
add_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    uintptr_t address = _Unwind_GetIP(context), top = _Unwind_GetCFA(context);

    if (!address || walk->count == WALK_FRAMES)
        return _URC_END_OF_STACK;
    if (top <= walk->floor && !walk->count)
        return _URC_NO_REASON; /* inside site_here() */
    const uintptr_t *place = pointer_to(top - sizeof(uintptr_t));

    /* x86 keeps it at the top of the callee's frame, and others lower. A signal may change stacks.
     */
    if (top <= walk->floor || top - walk->floor > 1 << 20)
        walk->placed = false;
    while (walk->placed && *place != address)
        walk->placed = (uintptr_t)--place >= walk->floor;
    walk->frames[walk->count].place = place;
    walk->frames[walk->count++].address = address;
    walk->floor = top;
    return _URC_NO_REASON;
}

__attribute__((no_sanitize("address", "thread"))) static bool is_current(const struct walk *walk)
{
    for (unsigned i = 0; i < walk->count; i++) {
        if (*walk->frames[i].place != walk->frames[i].address)
            return false;
    }
    return true;
}

static int holds_address(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct search *search = argument;

    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->base = module->dlpi_addr;
            search->name = module->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr(), whose lock is held around constructors, which may call verbs. */
static struct search find_module(uintptr_t address)
{
    struct search search = {.address = address};

    dl_iterate_phdr(holds_address, &search);
    return search;
}

/* Returns a module's index on the board plus 1, or 0. Two processes may both add one. */
static uint64_t module_number(const char *name)
{
    struct board *board = world.board;
    char path[PATH_MAX];

    if (!name || !realpath(*name ? name : "/proc/self/exe", path))
        return 0;
    for (unsigned i = 0; i < MIN(board->module_count, BOARD_MODULES); i++) {
        if (board->modules[i].written && !strncmp(board->modules[i].path, path, PATH_MAX))
            return i + 1;
    }
    unsigned index = board->module_count++;

    if (index >= BOARD_MODULES)
        return 0;
    memcpy(board->modules[index].path, path, strlen(path) + 1);
    board->modules[index].written = true;
    return index + 1;
}

/* Leaves out the frames of the checker and the provider. */
static void make_trace(const struct walk *walk, struct trace *trace)
{
    const char *checker = find_module((uintptr_t)site_here).name;
    const char *provider = find_module((uintptr_t)world.services->guard).name;
    const char *last = NULL;
    uint64_t number = 0;

    for (unsigned i = 0, count = 0; i < walk->count && count < TRACE_FRAMES; i++) {
        struct search found = find_module(walk->frames[i].address);
        uint64_t offset = (found.address - found.base) & ((1ULL << FRAME_MODULE_SHIFT) - 1);

        if (found.name == checker || found.name == provider)
            continue;
        if (found.name != last)
            number = module_number(last = found.name);
        trace->frames[count++] = number << FRAME_MODULE_SHIFT | offset;
    }
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15ULL;
}

/* Walks that differ only inside the checker have one site. */
static struct site *site_of(const struct walk *walk)
{
    uint64_t raw = 0, resolved = 1;
    struct trace trace = {0};

    for (unsigned i = 0; i < walk->count; i++)
        raw = mix(raw, walk->frames[i].address);
    struct site *site = map_get(&sites, raw);

    if (site)
        return site;
    make_trace(walk, &trace);
    for (unsigned i = 0; i < TRACE_FRAMES; i++)
        resolved = mix(resolved, trace.frames[i]);
    if (!(site = map_get(&sites, resolved))) {
        site = must_allocate(sizeof(*site));
        site->trace = trace;
        must_add(&sites, resolved, site);
    }
    must_add(&sites, raw, site);
    return site;
}

static void free_walks(struct walk *walk)
{
    for (struct walk *next; walk; walk = next) {
        next = walk->next;
        free(walk);
    }
}

static void remember(uintptr_t key, const struct walk *walk)
{
    struct walk *kept = must_allocate(sizeof(*kept));

    if (walks.count == DEPTHS_KEPT) {
        struct walk *first;

        for (size_t cursor = 0; (first = map_next(&walks, &cursor));)
            free_walks(first);
        map_clear(&walks);
    }
    *kept = *walk;
    kept->next = map_remove(&walks, key);
    must_add(&walks, key, kept);
    for (unsigned count = 1; kept->next && count < WALKS_AT_ONE_DEPTH; count++)
        kept = kept->next;
    free_walks(kept->next);
    kept->next = NULL;
}

__attribute__((noinline)) struct site *site_here(void)
{
    uintptr_t key = (uintptr_t)__builtin_frame_address(0);

    for (const struct walk *known = map_get(&walks, key); known; known = known->next) {
        if (is_current(known))
            return known->site;
    }
    struct walk walk = {.floor = key, .placed = true};
    int saved = errno;

    _Unwind_Backtrace(add_frame, &walk);
    walk.site = site_of(&walk);
    if (walk.placed)
        remember(key, &walk);
    errno = saved;
    return walk.site;
}
