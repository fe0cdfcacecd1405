/* What a thread that runs often and briefly asks of the scheduler. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * From Linux 6.12 a thread with a shorter time slice preempts a busy one as it wakes. It gets no
 * larger share, so this needs no privilege. Older kernels ignore it. Ours is just under the least
 * default, 700 us: on a shorter one a polling program takes the core back in the middle of a burst.
 */
static inline void scheduler_ask_for_short_slices(void)
{
    struct { /* the first version of struct sched_attr, which older C libraries lack */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0 || attributes.policy)
        return;
    attributes.runtime_ns = 600000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
