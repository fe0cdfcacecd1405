/* Follows the memory that requests may use: registering, deregistering and unmapping. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "library/claims.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/objects.h"
#include "library/requests.h"
#include "library/sites.h"
#include "library/verbs.h"

static struct ibv_mr *add_region(struct ibv_mr *mr, void *address, size_t length, uint64_t iova,
                                 unsigned access)
{
    LOCKED();
    struct region *region =
        mr ? object_add(OBJECT_REGION, sizeof(*region), mr->context, mr, mr->lkey) : NULL;

    if (region)
        *region = (struct region){
            .object = region->object,
            .pd = mr->pd,
            .address = (uintptr_t)address,
            .iova = access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
            .length = length,
            .rkey = mr->rkey,
            .access = access,
        };
    return mr;
}

struct ibv_mr *checked_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access)
{
    return add_region(real.reg_mr(pd, address, length, access), address, length, (uintptr_t)address,
                      (unsigned)access);
}

struct ibv_mr *checked_reg_mr_iova(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                                   int access)
{
    return add_region(real.reg_mr_iova(pd, address, length, iova, access), address, length, iova,
                      (unsigned)access);
}

struct ibv_mr *checked_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
                                    unsigned access)
{
    return add_region(real.reg_mr_iova2(pd, address, length, iova, access), address, length, iova,
                      access);
}

int checked_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *address, size_t length,
                     int access)
{
    struct region *region = (struct region *)object_take(mr);
    int result = real.rereg_mr(mr, flags, pd, address, length, access);

    LOCKED();
    if (region && !result) {
        report_not_on_mana(site_here(), "ibv_rereg_mr");
        if (region->users && flags & (IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD))
            requests_lose(region, 0, 0);
        if (flags & IBV_REREG_MR_CHANGE_ACCESS)
            region->access = (uint32_t)access;
        if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
            region->address = (uintptr_t)address;
            region->iova = region->access & IBV_ACCESS_ZERO_BASED ? 0 : region->address;
            region->length = length;
        }
        region->pd = mr->pd;
        region->object.number = mr->lkey;
        region->rkey = mr->rkey;
    }
    object_settle((struct object *)region, EEXIST);
    return result;
}

int checked_dereg_mr(struct ibv_mr *mr)
{
    struct region *region = (struct region *)object_take(mr);
    int error = real.dereg_mr(mr);

    LOCKED();
    if (region && region->users && !error)
        requests_lose(region, 0, 0);
    return object_settle((struct object *)region, error);
}

void region_clear(struct region *region)
{
    if (region->users)
        requests_forget_region(region);
}

/* The provider unmaps under locks that the holder of ours may want, so this one has a deadline. */
static void note_unmapping(void *address, size_t length)
{
    if (!world_try_enter())
        return;
    length = align_up(length, (uint64_t)getpagesize());
    if (length && claims_touch(address, length)) {
        requests_lose(NULL, (uintptr_t)address, length);
        held_release_all();
    }
    world_leave(NULL);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
__attribute__((visibility("default"))) int munmap(void *address, size_t length)
{
    static int (*_Atomic next)(void *, size_t);

    if (!next)
        next = (int (*)(void *, size_t))dlsym(RTLD_NEXT, "munmap");
    if (world.services)
        note_unmapping(address, length);
    return next(address, length);
}
