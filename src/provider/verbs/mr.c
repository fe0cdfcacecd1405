/* Checks or pins a range of the program's memory, and has the daemon give it keys. */
#include "base/scoped_lock.h"
#include "contract/access.h"
#include "engine/rdma/keys.h"
#include "host/faults.h"
#include "memory/watch.h"
#include "verbs/on_demand.h"
#include "verbs/persistence.h"
#include "verbs/verbs.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A window may let a peer write where the region alone would not. */
    WRITES = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC |
             IBV_ACCESS_MW_BIND,
};

struct mr {
    struct ibv_mr base;
    uint64_t iova;
    unsigned access;
    struct lease *lease; /* NULL on hardware, and for a region that is paged on demand */
    struct dm *dm;       /* that it lies in, or NULL */
    void *view; /* our mapping of the dma-buf that it lies in, from `view_start` on; or NULL */
    size_t view_start;
    struct list viewing; /* in the context's `views`, if it has one */
};

static struct mr *mr_of(struct ibv_mr *base)
{
    return container_of(base, struct mr, base);
}

/* In device memory or a dma-buf, a region's `addr` is its offset there. */
static uint8_t *first_byte(const struct mr *mr)
{
    uintptr_t offset = (uintptr_t)mr->base.addr;

    if (mr->dm)
        return mr->dm->bytes + offset;
    return mr->view ? (uint8_t *)mr->view + (offset - mr->view_start) : mr->base.addr;
}

static size_t view_length(const struct mr *mr)
{
    return (uintptr_t)mr->base.addr - mr->view_start + mr->base.length;
}

static void close_view(struct mr *mr)
{
    munmap(mr->view, view_length(mr));
    list_remove(&mr->viewing);
    mr->view = NULL;
}

/* Faults the pages in, as pinning would, which fails if any is missing or protected. */
static int check_pages(struct context *context, const struct mr *mr)
{
    uintptr_t address = (uintptr_t)first_byte(mr);
    bool writes = mr->access & WRITES;

    if (mr->view || pages_populate(first_byte(mr), mr->base.length, writes))
        return 0;
    return context_refuse(context, EFAULT, "the %zu bytes at %#" PRIxPTR " are not all mapped%s",
                          mr->base.length, address, writes ? " and writable" : " and readable");
}

static json_t *describe(const struct mr *mr, const char *name, json_t *value)
{
    const void *address = mr->dm ? mr->base.addr : first_byte(mr);

    return json_pack("{s:o,s:o,s:o,s:o}", "address", field_hex((uintptr_t)address), "length",
                     field_hex(mr->base.length), "iova", field_hex(mr->iova), name, value);
}

/* Maps the range for DMA where the daemon reserves room. Gives the mapping even if that fails. */
static int pin_pages(struct context *context, const struct mr *mr, uint32_t *mapping)
{
    struct vfio_range range = {.writable = mr->access & WRITES};
    json_t *params = describe(mr, "writable", json_boolean(range.writable));
    SCOPED_REPLY(reply);
    char reason[400];
    int error = context_call(context, "mapping.create", params, &reply);

    if (error)
        return error;
    *mapping = (uint32_t)field_number(reply.result, "mapping");
    range.address = field_number(reply.result, "address");
    range.length = field_number(reply.result, "length");
    range.iova = field_number(reply.result, "iova");
    struct vfio_space space = context->space;

    space.fd = held_fd(&context->iommu);
    error = vfio_space_map(&space, &range, reason, sizeof(reason));
    return error ? context_refuse(context, -error, "%s", reason) : 0;
}

/* Refuses what must not get as far as touching the pages. */
static int check_request(struct context *context, const struct mr *mr)
{
    bool on_demand = mr->access & IBV_ACCESS_ON_DEMAND;

    if (on_demand && !on_demand_is_offered(context))
        return context_refuse(context, EOPNOTSUPP, "access asks for on-demand paging");
    if (!on_demand && mr->base.length > context->limits.max_mr_size)
        return context_refuse(context, EINVAL, "length is %zu, but the limit is %" PRIu64,
                              mr->base.length, context->limits.max_mr_size);
    if (mr->base.length > UINTPTR_MAX - (uintptr_t)mr->base.addr)
        return context_refuse(context, EINVAL, "the %zu bytes at %p pass the end of memory",
                              mr->base.length, mr->base.addr);
    return 0;
}

/* Does for the pages what a card's driver does as it pins them. */
static int hold_pages(struct context *context, struct mr *mr, uint32_t *mapping)
{
    if (mr->access & IBV_ACCESS_ON_DEMAND)
        return 0;
    int error = 0;

    if (!mr->dm && mr->base.length)
        error = held_is_set(&context->iommu) ? pin_pages(context, mr, mapping)
                                             : check_pages(context, mr);
    if (error || mr->lease || !host_is_used(&context->host))
        return error;
    mr->lease = memory_watch(&context->host.shared, first_byte(mr), mr->base.length);
    return mr->lease ? 0 : -ENOMEM;
}

/* Registers `mr` as it is described, and sets its keys. `changes` is 0 for a new region. */
static int register_range(struct context *context, struct mr *mr, int changes)
{
    uint32_t mapping = 0;
    SCOPED_REPLY(reply);

    mr->access &= ~(unsigned)IBV_ACCESS_OPTIONAL_RANGE;
    if (mr->access & IBV_ACCESS_ZERO_BASED)
        mr->iova = 0;
    int error = check_request(context, mr);

    if (!error)
        error = hold_pages(context, mr, &mapping);
    if (!error)
        error = persistence_check(context, first_byte(mr), mr->base.length, mr->access);
    if (!error) {
        json_t *params = describe(mr, "access", json_integer(mr->access));

        params = field_add(params, "pd", json_integer(mr->base.pd->handle));
        if (mapping)
            params = field_add(params, "mapping", json_integer(mapping));
        if (mr->dm)
            params = field_add(params, "dm", json_integer(mr->dm->base.handle));
        if (changes) {
            params = field_add(params, "mr", json_integer(mr->base.handle));
            params = field_add(params, "flags", json_integer(changes));
        }
        error = context_call(context, changes ? "mr.modify" : "mr.create", params, &reply);
    }
    if (error) {
        context_destroy_handle(context, "mapping", mapping);
        return error;
    }
    if (!changes)
        mr->base.handle = (uint32_t)field_number(reply.result, "mr");
    mr->base.lkey = (uint32_t)field_number(reply.result, "lkey");
    mr->base.rkey = (uint32_t)field_number(reply.result, "rkey");
    return 0;
}

static int refuse_bound(struct context *context, const struct ibv_mr *base)
{
    return context_refuse(context, EBUSY, "the region with lkey %#x still has a window bound to it",
                          base->lkey);
}

/* Gives the engines the region, in place of any that has its key. */
static int host_region(struct context *context, const struct mr *mr)
{
    const struct key_spec spec = {
        .value = mr->base.lkey,
        .kind = mr->access & IBV_ACCESS_ZERO_BASED ? MANA_MR_ZERO_BASED : MANA_MR_VIRTUAL,
        .pd = mr->base.pd->handle,
        .access = contract_region_access(mr->access),
        .address = mr->iova,
        .length = mr->base.length,
        .memory.base = host_is_used(&context->host) ? first_byte(mr) : NULL,
        .memory.lease = mr->lease,
    };
    int error = 0;

    /* Where we were loaded late, the program's calls that set a handler do not pass through us. */
    if (host_is_used(&context->host))
        faults_claim();
    with_engines (context)
        error = engine_key_set(&host->shared, &spec);
    return error;
}

static struct ibv_mr *create(const struct mr *wanted)
{
    struct context *context = context_of(wanted->base.context);
    struct mr *mr = context_allocate(context, sizeof(*mr));

    if (!mr)
        return fail_with(-ENOMEM);
    *mr = *wanted;
    int error = register_range(context, mr, 0);

    if (error || (error = host_region(context, mr))) {
        context_destroy_handle(context, "mr", mr->base.handle);
        memory_unwatch(mr->lease);
        context_free(context, mr);
        return fail_with(error);
    }
    pd_of(mr->base.pd)->users++;
    if (mr->view) {
        SCOPED_LOCK(&context->lock);
        list_append(&context->views, &mr->viewing);
    }
    return &mr->base;
}

static struct mr region_at(struct ibv_pd *pd, uint64_t address, size_t length, uint64_t iova,
                           unsigned access)
{
    void *start = (void *)address; // NOLINT(performance-no-int-to-ptr): it may be an offset

    return (struct mr){{pd->context, pd, start, .length = length}, iova, .access = access};
}

struct ibv_mr *mr_create(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                         unsigned access)
{
    struct mr wanted = region_at(pd, (uintptr_t)address, length, iova, access);

    return create(&wanted);
}

struct ibv_mr *mr_create_in_dm(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
                               unsigned access)
{
    struct mr wanted = region_at(pd, offset, length, 0, access);

    if (dm->context != pd->context)
        return fail_with(
            context_refuse(context_of(pd->context), EINVAL, "the dm is another context's"));
    wanted.dm = container_of(dm, struct dm, base);
    struct ibv_mr *made = create(&wanted);

    wanted.dm->users += made != NULL;
    return made;
}

/* User space can give VFIO only what it can map, so the exporter has to allow that. */
struct ibv_mr *mr_create_in_file(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    struct context *context = context_of(pd->context);
    struct mr wanted = region_at(pd, offset, length, iova, (unsigned)access);
    struct stat file;

    if (fstat(fd, &file) < 0)
        return NULL;
    if (!length || !range_contains(0, (uint64_t)file.st_size, offset, length))
        return fail_with(context_refuse(
            context, EINVAL, "%zu bytes at offset %" PRIu64 " are not in a dma-buf of %jd", length,
            offset, (intmax_t)file.st_size));
    wanted.view_start = align_down(offset, (uint64_t)getpagesize());
    wanted.view = mmap(NULL, view_length(&wanted), PROT_READ | (access & WRITES ? PROT_WRITE : 0),
                       MAP_SHARED | MAP_POPULATE, fd, (off_t)wanted.view_start);
    if (wanted.view == MAP_FAILED)
        return fail_with(context_refuse(context,
                                        errno == EACCES || errno == ENOMEM ? errno : EOPNOTSUPP,
                                        "the dma-buf cannot be mapped: %s", strerror(errno)));
    struct ibv_mr *made = create(&wanted);
    int error = errno;

    if (made)
        return made;
    munmap(wanted.view, view_length(&wanted));
    return fail_with(-error);
}

static bool is_valid_change(const struct ibv_mr *base, int flags, const struct ibv_pd *pd,
                            const void *address, size_t length, unsigned access)
{
    const struct mr *mr = container_of(base, const struct mr, base);

    return !mr->dm && !mr->view && flags && !(flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) &&
           (!(flags & IBV_REREG_MR_CHANGE_TRANSLATION) || (address && length)) &&
           (!(flags & IBV_REREG_MR_CHANGE_PD) || (pd && pd->context == base->context)) &&
           ((flags & IBV_REREG_MR_CHANGE_ACCESS) || !access);
}

int mr_modify(struct ibv_mr *base, int flags, struct ibv_pd *pd, void *address, size_t length,
              unsigned access)
{
    struct context *context = context_of(base->context);
    struct mr *mr = mr_of(base);
    struct mr changed = *mr;

    if (!is_valid_change(base, flags, pd, address, length, access)) {
        errno = EINVAL;
        return IBV_REREG_MR_ERR_INPUT;
    }
    if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
        changed.base.addr = address;
        changed.base.length = length;
        changed.iova = (uintptr_t)address;
    }
    if (flags & IBV_REREG_MR_CHANGE_PD)
        changed.base.pd = pd;
    if (flags & IBV_REREG_MR_CHANGE_ACCESS)
        changed.access = access;
    /* With the same translation it keeps its pages, and does not regain those that it has lost. */
    if (flags & IBV_REREG_MR_CHANGE_TRANSLATION || changed.access & IBV_ACCESS_ON_DEMAND)
        changed.lease = NULL;
    bool bound = false;

    with_engines (context)
        bound = engine_key_is_busy(&host->shared, base->lkey);
    int error = bound ? refuse_bound(context, base) : register_range(context, &changed, flags);

    if (!error)
        error = host_region(context, &changed);
    if (changed.lease != mr->lease)
        memory_unwatch(error ? changed.lease : mr->lease);
    if (as_errno(error))
        return IBV_REREG_MR_ERR_CMD;
    pd_of(base->pd)->users--;
    *mr = changed;
    pd_of(base->pd)->users++;
    return 0;
}

/* A host that has stopped keeps its keys until it is cleared, but not a lease that is ending. */
static int remove_key(struct host *host, uint32_t value)
{
    if (host->running)
        return engine_key_remove(&host->shared, value);
    struct engine_key *key = key_find(&host->shared, value);

    if (key)
        key->spec.memory.lease = NULL;
    return 0;
}

int mr_destroy(struct ibv_mr *base)
{
    struct context *context = context_of(base->context);
    int error = 0;

    /* First, as the firmware may give the key to another region at once. */
    with_engines (context)
        error = remove_key(host, base->lkey);
    if (error)
        error = refuse_bound(context, base);
    else if ((error = context_destroy_handle(context, "mr", base->handle)))
        host_region(context, mr_of(base));
    if (error)
        return as_errno(error);
    pd_of(base->pd)->users--;
    memory_unwatch(mr_of(base)->lease);
    if (mr_of(base)->dm)
        mr_of(base)->dm->users--;
    if (mr_of(base)->view) {
        SCOPED_LOCK(&context->lock);
        close_view(mr_of(base));
    }
    context_free(context, mr_of(base));
    return 0;
}

void mr_close_views(struct context *context)
{
    list_for_each_safe (mr, &context->views, struct mr, viewing)
        close_view(mr);
}
