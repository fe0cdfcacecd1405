/* For each rule, a wrong program that a plain run passes. Without `wrong` it is its corrected twin.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scene.h"

static void write_slot(int slot)
{
    post(&a, work(&a, IBV_WR_RDMA_WRITE, slot, slot, IBV_SEND_SIGNALED));
}

/* The program does `action` before a's next completion if it is wrong, and else after it. */
#define AROUND_COMPLETION(side, action)                                                            \
    do {                                                                                           \
        if (!wrong)                                                                                \
            finish(side);                                                                          \
        action;                                                                                    \
        if (wrong)                                                                                 \
            next_completion(side);                                                                 \
    } while (0)

PROGRAM(changes_a_send)
{
    set_up();
    write_slot(0);
    AROUND_COMPLETION(&a, a.slots[0][7] = 1);
}

PROGRAM(changes_a_built_send)
{
    set_up();
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, b.mr->rkey, (uintptr_t)b.slots);
    ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.slots, SLOT);
    must(!ibv_wr_complete(qp));
    AROUND_COMPLETION(&a, a.slots[0][7] = 1);
}

PROGRAM(changes_an_unsignalled_send)
{
    set_up();
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, 0));
    write_slot(1);
    AROUND_COMPLETION(&a, a.slots[0][0] = 1);
}

PROGRAM(changes_many_sends)
{
    set_up();
    for (int i = 0; i < 1000; i++) {
        write_slot(0);
        AROUND_COMPLETION(&a, a.slots[0][0]++);
    }
}

static void clear_receive_late(void)
{
    if (!wrong)
        memset(b.slots[0], '-', SLOT);
    post_receive(&b, 0);
    if (wrong)
        memset(b.slots[0], '-', SLOT);
    a.slots[0][0] = 'x';
    post(&a, work(&a, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    finish(&a);
    must(finish(&b).byte_len == SLOT && b.slots[0][0] == 'x');
}

PROGRAM(writes_a_receive)
{
    set_up();
    clear_receive_late();
}

PROGRAM(writes_a_shared_receive)
{
    must((srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}})));
    set_up();
    clear_receive_late();
}

PROGRAM(writes_a_read)
{
    set_up();
    post(&a, work(&a, IBV_WR_RDMA_READ, 0, 0, IBV_SEND_SIGNALED));
    AROUND_COMPLETION(&a, a.slots[0][0] = 1);
}

PROGRAM(deregisters_a_send)
{
    set_up();
    write_slot(0);
    AROUND_COMPLETION(&a, must(!ibv_dereg_mr(a.mr)));
    a.mr = NULL;
}

PROGRAM(deregisters_a_receive)
{
    set_up();
    post_receive(&b, 0);
    post(&a, work(&a, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    finish(&a);
    AROUND_COMPLETION(&b, must(!ibv_dereg_mr(b.mr)));
    b.mr = NULL;
}

PROGRAM(unmaps_a_send)
{
    set_up();
    write_slot(0);
    AROUND_COMPLETION(&a, must(!munmap(a.slots, SLOT)));
}

/* As free() does. The send has arrived, so the device does not notice. */
PROGRAM(unmaps_a_send_unseen)
{
    set_up();
    a.slots[0][SLOT - 1] = 1;
    write_slot(0);
    while (!*(volatile char *)&b.slots[0][SLOT - 1])
        continue;
    AROUND_COMPLETION(&a, must(!syscall(SYS_munmap, a.slots, SLOT)));
}

PROGRAM(forwards_a_read)
{
    set_up();
    b.slots[0][0] = 'x';
    post(&a, work(&a, IBV_WR_RDMA_READ, 0, 0, IBV_SEND_SIGNALED));
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 1, IBV_SEND_SIGNALED | (wrong ? 0 : IBV_SEND_FENCE)));
    finish(&a);
    finish(&a);
    must(wrong || b.slots[1][0] == 'x');
}

PROGRAM(sizes_a_cq_for_less)
{
    make_sides(wrong ? DEPTH - 1 : DEPTH);
    connect_sides();
    for (int i = 0; i < DEPTH; i++)
        write_slot(i);
    for (int i = 0; i < DEPTH; i++)
        finish(&a);
}

PROGRAM(never_signals)
{
    set_up();
    for (int i = 0; i < DEPTH - 1; i++)
        post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, 0));
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, wrong ? 0 : IBV_SEND_SIGNALED));
    if (!wrong)
        finish(&a);
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, 0));
}

/* Like many, it takes any completion for a success. */
PROGRAM(sends_before_the_receive)
{
    make_sides(2 * DEPTH);
    a.attr.rnr_retry = 0;
    connect_sides();
    if (!wrong)
        post_receive(&b, 0);
    post(&a, work(&a, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    if (wrong)
        post_receive(&b, 0);
    next_completion(&a);
}

PROGRAM(sends_before_the_shared_receive)
{
    must((srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}})));
    make_sides(2 * DEPTH);
    a.attr.rnr_retry = 0;
    connect_sides();
    if (!wrong)
        post_receive(&b, 0);
    post(&a, work(&a, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    next_completion(&a);
}

PROGRAM(differs_in_mtu)
{
    make_sides(2 * DEPTH);
    b.attr.path_mtu = wrong ? IBV_MTU_512 : a.attr.path_mtu;
    connect_sides();
    write_slot(0);
    finish(&a);
}

/* The peer takes the write for a duplicate, and acknowledges it. */
PROGRAM(differs_in_psn)
{
    make_sides(2 * DEPTH);
    a.attr.sq_psn = 100;
    b.attr.rq_psn = wrong ? 101 : 100;
    connect_sides();
    write_slot(0);
    finish(&a);
}

PROGRAM(differs_in_read_resources)
{
    make_sides(2 * DEPTH);
    b.attr.max_dest_rd_atomic = wrong ? 1 : a.attr.max_rd_atomic;
    connect_sides();
    post(&a, work(&a, IBV_WR_RDMA_READ, 0, 0, IBV_SEND_SIGNALED));
    finish(&a);
}

/* A later completion rescues it. */
PROGRAM(waits_without_polling)
{
    set_up();
    write_slot(0);
    must(!ibv_req_notify_cq(a.cq, 0));
    if (!wrong)
        finish(&a);
    write_slot(1);
    take_event();
    ibv_ack_cq_events(a.cq, 1);
    finish(&a);
}

/* This one hangs in a plain run too, and `check` says why. */
PROGRAM(waits_unarmed)
{
    set_up();
    must(wrong || !ibv_req_notify_cq(a.cq, 0));
    write_slot(0);
    take_event();
    ibv_ack_cq_events(a.cq, 1);
}

static void take_one_event(void)
{
    set_up();
    must(!ibv_req_notify_cq(a.cq, 0));
    write_slot(0);
    take_event();
    finish(&a);
    if (!wrong)
        ibv_ack_cq_events(a.cq, 1);
}

PROGRAM(exits_unacknowledged)
{
    take_one_event();
    if (wrong)
        exit(0);
}

/* So does this one. */
PROGRAM(destroys_unacknowledged)
{
    take_one_event();
}

PROGRAM(exits_with_an_asynchronous_event)
{
    struct ibv_async_event event;

    set_up();
    struct ibv_send_wr *wr = work(&a, IBV_WR_RDMA_WRITE, 0, 0, IBV_SEND_SIGNALED);

    wr->wr.rdma.rkey = 0;
    post(&a, wr);
    next_completion(&a);
    must(!ibv_get_async_event(context, &event) && event.element.qp == b.qp);
    if (wrong)
        exit(0);
    ibv_ack_async_event(&event);
}

PROGRAM(reuses_on_a_reply)
{
    set_up();
    post_receive(&b, 0);
    post(&a, work(&a, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    finish(&b);
    AROUND_COMPLETION(&a, a.slots[0][0] = 1);
}

PROGRAM(asks_from_its_receive)
{
    int slot = wrong ? 0 : 1;

    set_up();
    post_receive(&a, 0);
    post_receive(&b, 0);
    a.slots[slot][0] = '?';
    post(&a, work(&a, IBV_WR_SEND, slot, 0, IBV_SEND_SIGNALED));
    finish(&a);
    finish(&b);
    post(&b, work(&b, IBV_WR_SEND, 0, 0, IBV_SEND_SIGNALED));
    finish(&b);
    finish(&a);
}

PROGRAM(posts_past_its_size)
{
    struct ibv_send_wr *bad;

    set_up();
    for (int i = 0; i < DEPTH; i++)
        write_slot(i);
    if (wrong)
        ibv_post_send(a.qp, work(&a, IBV_WR_RDMA_WRITE, 0, 0, IBV_SEND_SIGNALED), &bad);
}

PROGRAM(leaks)
{
    struct ibv_pd *another = ibv_alloc_pd(context);

    must(another && (wrong || !ibv_dealloc_pd(another)));
}

PROGRAM(needs_an_extension)
{
    set_up();
    must(!wrong || !ibv_resize_cq(a.cq, 4 * DEPTH));
}
