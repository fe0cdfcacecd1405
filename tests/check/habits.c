/* Programs that count on what no device promises, and right ones that look as if they were wrong.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scene.h"

static void send_slot(const struct side *side, int slot)
{
    post(side, work(side, IBV_WR_SEND, slot, 0, IBV_SEND_SIGNALED));
}

static void deliver(void)
{
    a.slots[0][0] = 'x';
    post_receive(&b, 0);
    send_slot(&a, 0);
    finish(&a);
}

/* Each of these fails on an awkward device. */

PROGRAM(reads_before_the_completion)
{
    set_up();
    deliver();
    must(b.slots[0][0] == 'x');
}

PROGRAM(polls_once)
{
    struct ibv_wc wc;

    set_up();
    deliver();
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 1, 1, IBV_SEND_SIGNALED));
    finish(&a);
    must(ibv_poll_cq(b.cq, 1, &wc) == 1);
}

PROGRAM(counts_on_rounding_up)
{
    set_up();
    for (int i = 0; i <= DEPTH; i++)
        post_receive(&b, i);
}

PROGRAM(reads_a_failure_s_opcode)
{
    set_up();
    post_receive(&b, 3);
    must(!ibv_modify_qp(b.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
    struct ibv_wc wc = next_completion(&b);

    if (wc.status != IBV_WC_WR_FLUSH_ERR || wc.wr_id != 3 || wc.qp_num != b.qp->qp_num)
        exit(3);
    must(wc.opcode == IBV_WC_RECV);
}

PROGRAM(expects_a_completion_for_each_event)
{
    struct ibv_wc wc;

    set_up();
    deliver();
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 1, 1, IBV_SEND_SIGNALED));
    finish(&a);
    must(!ibv_req_notify_cq(b.cq, 0));
    finish(&b);
    must(!ibv_poll_cq(b.cq, 1, &wc));
    must(!fcntl(channel->fd, F_SETFL, O_NONBLOCK));
    bool raised = !ibv_get_cq_event(channel, &(struct ibv_cq *){0}, &(void *){0});

    ibv_ack_cq_events(b.cq, raised);
    must(!raised);
}

/* Prints the order in which one CQ gives completions that two queue pairs made in turn. */
PROGRAM(prints_the_order)
{
    set_up();
    struct ibv_qp_init_attr init = {
        .send_cq = a.cq, .recv_cq = a.cq, .cap = {1, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct side sides[2] = {a, a};

    for (int i = 0; i < 2; i++) {
        must((sides[i].qp = ibv_create_qp(pd, &init)));
        must(!ibv_modify_qp(sides[i].qp,
                            &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
                            IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
        for (int slot = 0; slot < 4; slot++)
            post_receive(&sides[i], 4 * i + slot);
        must(!ibv_modify_qp(sides[i].qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
                            IBV_QP_STATE));
    }
    for (int i = 0; i < 8; i++)
        printf("%d", (int)next_completion(&a).wr_id);
    must(!ibv_destroy_qp(sides[0].qp) && !ibv_destroy_qp(sides[1].qp));
}

/* Each of these is right. */

PROGRAM(shares_one_buffer)
{
    set_up();
    for (int i = 0; i < DEPTH; i++)
        post_receive(&b, 0);
    for (int i = 1; i <= DEPTH; i++) {
        a.slots[0][0] = (char)i;
        b.slots[0][0] = '-';
        send_slot(&a, 0);
        finish(&a);
        finish(&b);
        must(b.slots[0][0] == i);
    }
}

/* The first of its two receives has a shadow, and the second is too large to follow it. */
PROGRAM(writes_to_a_large_shared_buffer)
{
    static char buffer[32 << 10];

    set_up();
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
    struct ibv_sge sge = {(uintptr_t)buffer, sizeof(buffer), mr->lkey};
    struct ibv_recv_wr *bad;

    for (int i = 0; i < 2; i++)
        must(!ibv_post_recv(b.qp, &(struct ibv_recv_wr){i, NULL, &sge, 1}, &bad));
    for (int i = 1; i <= 2; i++) {
        a.slots[0][0] = (char)i;
        buffer[0] = '-';
        send_slot(&a, 0);
        finish(&a);
        finish(&b);
        must(buffer[0] == i);
    }
    must(!ibv_dereg_mr(mr));
}

static void *wait_for_an_event(void *argument)
{
    take_event();
    ibv_ack_cq_events(b.cq, 1);
    return argument;
}

static void *arm_and_wait(void *argument)
{
    must(!ibv_req_notify_cq(b.cq, 0));
    return wait_for_an_event(argument);
}

static void *arm_late(void *argument)
{
    usleep(1200000); /* longer than the checker waits for an arming */
    must(!ibv_req_notify_cq(b.cq, 0));
    deliver();
    return argument;
}

PROGRAM(is_armed_late_by_another_thread)
{
    pthread_t thread;

    set_up();
    must(!pthread_create(&thread, NULL, arm_late, NULL));
    wait_for_an_event(NULL);
    pthread_join(thread, NULL);
    finish(&b);
}

PROGRAM(polls_while_another_thread_waits)
{
    pthread_t thread;

    set_up();
    deliver();
    finish(&b);
    deliver();
    must(!pthread_create(&thread, NULL, arm_and_wait, NULL));
    do {
        usleep(10000);
        finish(&b);
        deliver();
    } while (pthread_tryjoin_np(thread, NULL));
    finish(&b);
}

PROGRAM(is_written_by_its_peer)
{
    set_up();
    post_receive(&b, 0);
    a.slots[1][0] = 'x';
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 1, 0, 0));
    send_slot(&a, 0);
    finish(&a);
    finish(&b);
}

PROGRAM(scatters_a_short_message)
{
    set_up();
    struct ibv_sge sges[] = {{(uintptr_t)b.slots[2], 10, b.mr->lkey},
                             {(uintptr_t)b.slots[0], 2 * SLOT, b.mr->lkey}};
    struct ibv_recv_wr *bad;

    memset(b.slots, '-', 3 * SLOT);
    memset(a.slots, 'x', SLOT);
    must(!ibv_post_recv(b.qp, &(struct ibv_recv_wr){7, NULL, sges, 2}, &bad));
    b.slots[0][SLOT - 1] = '+'; /* where the message does not reach */
    send_slot(&a, 0);
    finish(&a);
    must(finish(&b).wr_id == 7 && b.slots[0][SLOT - 1] == '+');
    must(!memcmp(&b.slots[2][9], "x-", 2) && !memcmp(&b.slots[0][SLOT - 11], "x-", 2));
}

PROGRAM(spins_on_its_memory)
{
    set_up();
    a.slots[0][SLOT - 1] = 1;
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, 0));
    while (!*(volatile char *)&b.slots[0][SLOT - 1])
        continue;
}

PROGRAM(fills_its_queue_once)
{
    set_up();
    for (int i = 0; i < DEPTH; i++)
        post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, 0));
}

PROGRAM(takes_one_completion_for_each_event)
{
    struct ibv_wc wc;

    set_up();
    must(!ibv_req_notify_cq(a.cq, 0));
    for (int i = 0; i < 10; i++) {
        post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, IBV_SEND_SIGNALED));
        take_event();
        ibv_ack_cq_events(a.cq, 1);
        must(!ibv_req_notify_cq(a.cq, 0) && ibv_poll_cq(a.cq, 1, &wc) == 1);
    }
}

PROGRAM(ends_with_receives_posted)
{
    set_up();
    post_receive(&b, 0);
    must(!ibv_dereg_mr(b.mr));
    b.mr = NULL;
}

PROGRAM(forks)
{
    int status;

    set_up();
    post(&a, work(&a, IBV_WR_RDMA_WRITE, 0, 0, IBV_SEND_SIGNALED));
    if (!fork()) {
        a.slots[0][0] = 1;
        exit(ibv_destroy_qp(a.qp));
    }
    must(wait(&status) > 0 && !status);
    finish(&a);
}

enum {
    MESSAGES = 2000
};

static void *receive_by_events(void *argument)
{
    struct ibv_wc wc;

    for (int next = 0; next < MESSAGES;) {
        take_event();
        ibv_ack_cq_events(b.cq, 1);
        must(!ibv_req_notify_cq(b.cq, 0));
        for (; ibv_poll_cq(b.cq, 1, &wc) == 1; next++) {
            must(!wc.status && b.slots[wc.wr_id][0] == (char)next);
            post_receive(&b, (int)wc.wr_id);
        }
    }
    return argument;
}

PROGRAM(streams_to_a_thread)
{
    pthread_t receiver;

    set_up();
    for (int i = 0; i < DEPTH; i++)
        post_receive(&b, i);
    must(!ibv_req_notify_cq(b.cq, 0) && !pthread_create(&receiver, NULL, receive_by_events, NULL));
    for (int i = 0; i < MESSAGES + DEPTH; i++) {
        if (i >= DEPTH)
            must(finish(&a).wr_id == (uint64_t)(i % DEPTH));
        a.slots[i % DEPTH][0] = (char)i;
        if (i < MESSAGES)
            send_slot(&a, i % DEPTH);
    }
    pthread_join(receiver, NULL);
}
