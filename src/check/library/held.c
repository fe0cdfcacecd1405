/* A held send goes after a few polls, or from a thread of ours if the program makes none. */
#include "library/held.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "library/dice.h"
#include "library/requests.h"

enum {
    MOST_POLLS = 4,
    LONGEST_HOLD_US = 1000,
};

struct held_send {
    struct list link;
    struct request *request;
    struct ibv_send_wr wr;
    struct ibv_sge sges[]; /* and after them any inline data */
};

static enum {
    ABSENT,
    ASLEEP,
    TIMING
} timer;
static sem_t wanted;

static void release(struct qp *qp, bool called)
{
    list_for_each_safe (held, &qp->held, struct held_send, link) {
        struct ibv_send_wr *bad;

        if (called) /* else its completion finds a change, where the program has a stack to show */
            request_verify(held->request);
        held->request->held = false;
        int error = qp->object.context->real.context.ops.post_send(qp->verbs, &held->wr, &bad);

        if (error)
            fprintf(stderr, "rnicctl check: QP %u refused a send that had been accepted: %s\n",
                    qp->object.number, strerror(error));
        free(held);
    }
    list_init(&qp->held);
    list_remove(&qp->held_link);
}

static void release_all(bool called)
{
    list_for_each_safe (qp, &world.holding, struct qp, held_link)
        release(qp, called);
}

static void *keep_time(void *argument UNUSED)
{
    sigset_t faults;

    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    for (;;) {
        sem_wait(&wanted);
        usleep(LONGEST_HOLD_US);
        LOCKED();
        release_all(false);
        timer = ASLEEP;
    }
    return NULL;
}

static bool start_timer(void)
{
    pthread_t thread;

    if (timer == ABSENT &&
        (sem_init(&wanted, 0, 0) || thread_start(&thread, "rnic-check", keep_time, NULL)))
        return false;
    if (timer != TIMING)
        sem_post(&wanted);
    timer = TIMING;
    return true;
}

void held_add(struct qp *qp, struct request *request, const struct ibv_send_wr *wr)
{
    size_t sge_bytes = (size_t)wr->num_sge * sizeof(struct ibv_sge);
    bool is_inline = (wr->send_flags & IBV_SEND_INLINE) && request->kind != REQUEST_READ;
    struct held_send *held =
        must_allocate(sizeof(*held) + sge_bytes + (is_inline ? qp->cap.max_inline_data : 0));
    uint8_t *data = (uint8_t *)held->sges + sge_bytes;

    held->request = request;
    held->wr = *wr;
    held->wr.next = NULL;
    held->wr.sg_list = held->sges;
    for (int i = 0; i < wr->num_sge; i++) {
        held->sges[i] = wr->sg_list[i];
        if (is_inline && wr->sg_list[i].length) {
            held->sges[i].addr = (uintptr_t)data;
            data = mempcpy(data, pointer_to(wr->sg_list[i].addr), wr->sg_list[i].length);
        }
    }
    if (list_is_empty(&qp->held)) {
        qp->held_polls = 1 + dice_roll(&qp->object, MOST_POLLS);
        /* First or last, so that queue pairs pass each other. */
        list_append(dice_roll(&qp->object, 2) ? &world.holding : world.holding.next,
                    &qp->held_link);
    }
    list_append(&qp->held, &held->link);
    request->held = true;
    if (!start_timer())
        release(qp, true);
}

void held_release(struct qp *qp)
{
    release(qp, true);
}

void held_release_all(void)
{
    release_all(true);
}

void held_note_poll(void)
{
    list_for_each_safe (qp, &world.holding, struct qp, held_link) {
        if (!--qp->held_polls)
            release(qp, true);
    }
}

void held_forget(void)
{
    timer = ABSENT;
}
