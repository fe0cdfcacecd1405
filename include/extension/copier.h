/*
 * The copier: a sleeping thread in a program, which makes one copy where the adapter needs two.
 *
 * Between two programs' ordinary memory the adapter has to read and then write. A thread inside
 * either needs one process_vm_writev() or process_vm_readv(). So for large transfers the adapter
 * checks the keys as ever, orders the requester's copier to move the bytes, and waits. The target
 * does nothing, and may be busy or stopped. If the copier does not take the order soon, the adapter
 * takes it back and copies by itself. A program need not have a copier, and only one whose memory
 * the adapter reaches by pid is given orders.
 *
 * The kernel pins each remote piece of a call, and no local one. So many small writes are staged
 * here, and the target's copier is ordered to read them from its own process into their places.
 *
 * `state` is a shared futex, and every change of it is a compare-and-swap that publishes the other
 * fields. The program may store EXT_COPIER_ABSENT at any time, to end its thread.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/uio.h>

enum ext_copier_state {
    EXT_COPIER_ABSENT,
    EXT_COPIER_IDLE,    /* at first; by the copier after an order; by the adapter to cancel one */
    EXT_COPIER_ORDERED, /* by the adapter */
    EXT_COPIER_COPYING, /* by the copier */
};

enum {
    EXT_COPIER_PIECES = 264,
    EXT_COPIER_STAGE_BYTES = 32768,
};

struct ext_copier {
    _Atomic uint32_t state;
    uint32_t thread;        /* its id, by which the adapter sees that it is stopped */
    uint64_t pid_namespace; /* the inode of /proc/self/ns/pid: pids mean nothing in another */

    /*
     * Where the program has this struct, or 0. Every copy by pid touches `anchor` there first. The
     * program maps it at an unlikely address, so the copy fails if the pid has become another
     * program's, by exec() or by reuse.
     */
    _Atomic uint64_t address;
    _Atomic uint8_t anchor; /* stays 1 */
    /*
     * An order ends by copying the source's `anchor` to the sink's `receipt`. So the kernel itself
     * tells the adapter that all is done, even if the copier is stopped as the call returns.
     */
    _Atomic uint8_t receipt;

    uint32_t pid; /* the other process */
    uint32_t writes;
    uint32_t own_count, other_count;
    int64_t result; /* the bytes moved, or a negative errno */
    /*
     * The copier passes these to the kernel where they lie. To withdraw an order that has been
     * taken, the adapter clears own[0].iov_base: a call not yet begun then fails at its first byte.
     */
    struct iovec own[EXT_COPIER_PIECES], other[EXT_COPIER_PIECES];
    uint8_t stage[EXT_COPIER_STAGE_BYTES];
};
