/* Runs calls in order on one thread, and hands their outcomes back to the event loop. */
#include "bus/vfio/worker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *run_worker(void *arg)
{
    struct worker *worker = arg;

    pthread_mutex_lock(&worker->lock);
    while (!worker->quitting) {
        struct bus_call *call = list_first(&worker->waiting, struct bus_call, link);

        if (!call) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        list_remove(&call->link);
        worker->busy = true;
        pthread_mutex_unlock(&worker->lock);
        bus_call_record(call, call->work(call));
        pthread_mutex_lock(&worker->lock);
        worker->busy = false;
        list_append(&worker->finished, &call->link);
        pthread_cond_broadcast(&worker->changed);
        eventfd_write(worker->finished_fd, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void end_all(struct list *calls, int error)
{
    list_for_each_safe (call, calls, struct bus_call, link) {
        list_remove(&call->link);
        bus_call_end(call, error);
    }
}

static int on_finished(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *arg)
{
    struct worker *worker = arg;
    eventfd_t count;

    eventfd_read(fd, &count);
    pthread_mutex_lock(&worker->lock);
    end_all(&worker->finished, 0);
    pthread_mutex_unlock(&worker->lock);
    return 0;
}

/* Signals are the loop's, so the thread starts with all of them blocked. */
static int start_thread(struct worker *worker)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(&worker->thread, NULL, run_worker, worker);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

int worker_start(struct worker *worker, sd_event *loop)
{
    *worker = (struct worker){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (worker->finished_fd < 0)
        return bus_fail_errno("cannot make an eventfd");
    list_init(&worker->waiting);
    list_init(&worker->finished);

    int error =
        sd_event_add_io(loop, &worker->source, worker->finished_fd, EPOLLIN, on_finished, worker);

    if (error >= 0)
        error = start_thread(worker);
    if (error) {
        sd_event_source_disable_unref(worker->source);
        close(worker->finished_fd);
        return bus_fail(error, "cannot start a thread for VFIO: %s", strerror(-error));
    }
    worker->started = true;
    return 0;
}

void worker_submit(struct worker *worker, struct bus_call *call, int (*work)(struct bus_call *))
{
    call->work = work;
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->waiting, &call->link);
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void worker_cancel(struct worker *worker)
{
    struct list unstarted;

    list_init(&unstarted);
    pthread_mutex_lock(&worker->lock);
    list_splice(&unstarted, &worker->waiting);
    while (worker->busy)
        pthread_cond_wait(&worker->changed, &worker->lock);
    list_splice(&worker->finished, &unstarted);
    end_all(&worker->finished, bus_fail(-ECANCELED, "the device is being closed"));
    pthread_mutex_unlock(&worker->lock);
}

void worker_stop(struct worker *worker)
{
    if (!worker->started)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->quitting = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    sd_event_source_disable_unref(worker->source);
    close(worker->finished_fd);
}
