/*
 * Says which pages each call takes away. Those are revoked before it, so that no copy is under way
 * as it runs. The pages that it newly maps are revoked after it: a lease on those has lost its own
 * to a call that we did not see.
 */
#include "memory/calls.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "memory/kernel.h"
#include "memory/leases.h"
#include "memory/mappings.h"

/* These are newer than the oldest supported headers. */
enum {
    ADVICE_DONTNEED_LOCKED = 24,
    ADVICE_GUARD_INSTALL = 102,
};

static const struct range nothing;

/* Makes a call that takes two ranges away, unless it fails. */
static long take_away(long number, const long arguments[6], struct range one, struct range other)
{
    uint64_t first = leases_revoke(one), second = leases_revoke(other);
    long result = kernel_call_with(number, arguments);

    /* madvise() does what it can of a range with gaps, and then reports them. */
    if (result < 0 && !(number == SYS_madvise && result == -ENOMEM)) {
        leases_restore(other, second);
        leases_restore(one, first);
    }
    return result;
}

static long note_mapped(long address, size_t length)
{
    if (address >= 0)
        leases_revoke(leases_pages(address, length));
    return address;
}

static long map(const long arguments[6])
{
    bool replaces = (arguments[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;

    if (replaces)
        return take_away(SYS_mmap, arguments, leases_pages(arguments[0], arguments[1]), nothing);
    return note_mapped(kernel_call_with(SYS_mmap, arguments), arguments[1]);
}

static long remap(const long arguments[6])
{
    struct range old = leases_pages(arguments[0], arguments[1]);
    struct range resized = leases_pages(arguments[0], arguments[2]);
    long flags = arguments[3];

    if (!(flags & ~MREMAP_MAYMOVE)) {
        /* The kernel moves only what it cannot resize in place. Asking first tells us in time. */
        const long in_place[6] = {arguments[0], arguments[1], arguments[2]};
        long result =
            take_away(SYS_mremap, in_place, (struct range){resized.end, old.end}, nothing);

        if (result >= 0)
            leases_revoke((struct range){old.end, resized.end});
        if (result != -ENOMEM || !flags)
            return result;
    }
    struct range target = flags & MREMAP_FIXED ? leases_pages(arguments[4], arguments[2]) : nothing;

    return note_mapped(take_away(SYS_mremap, arguments, old, target), arguments[2]);
}

/* It returns the break, moved or not. */
static long move_break(const long arguments[6])
{
    uintptr_t old = leases_pages(kernel_call(SYS_brk, 0), 0).end;
    struct range lost = {arguments[0] ? leases_pages(arguments[0], 0).end : old, old};
    uint64_t change = leases_revoke(lost);
    long result = kernel_call_with(SYS_brk, arguments);

    if (result != arguments[0])
        leases_restore(lost, change);
    leases_revoke((struct range){old, leases_pages(result, 0).end});
    return result;
}

/* A shared mapping finds the same pages again after MADV_DONTNEED. */
static long advise(const long arguments[6])
{
    struct range range = leases_pages(arguments[0], arguments[1]);
    int advice = (int)arguments[2];
    bool drops = advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED ||
                 advice == ADVICE_GUARD_INSTALL;
    bool loses =
        advice == MADV_REMOVE || (drops && leases_overlap(range) && !mappings_are_shared(range));

    return take_away(SYS_madvise, arguments, loses ? range : nothing, nothing);
}

static long attach_segment(const long arguments[6])
{
    struct shmid_ds segment;

    segment.shm_segsz = 0;
    kernel_call(SYS_shmctl, arguments[0], IPC_STAT, (long)&segment);
    if (!(arguments[2] & SHM_REMAP))
        return note_mapped(kernel_call_with(SYS_shmat, arguments), segment.shm_segsz);
    return take_away(SYS_shmat, arguments,
                     leases_pages(leases_pages(arguments[1], 0).start, segment.shm_segsz), nothing);
}

long calls_make(long number, const long arguments[6])
{
    switch (leases_exist() ? number : -1) {
    case SYS_munmap:
    case SYS_remap_file_pages:
        return take_away(number, arguments, leases_pages(arguments[0], arguments[1]), nothing);
    case SYS_mmap:
        return map(arguments);
    case SYS_mremap:
        return remap(arguments);
    case SYS_brk:
        return move_break(arguments);
    case SYS_madvise:
        return advise(arguments);
    case SYS_shmat:
        return attach_segment(arguments);
    case SYS_shmdt:
        return take_away(number, arguments, mappings_find_segment(arguments[0]), nothing);
    default:
        return kernel_call_with(number, arguments);
    }
}
