/* The process's records of its contexts, which a child disowns as it starts, and an exit waits for.
 */
#include <stdlib.h>
#include <unistd.h>

#include "memory/watch.h"
#include "verbs/device.h"
#include "verbs/verbs.h"

enum {
    SECOND_EXIT_SECONDS = 5
};

static pthread_t exiting;
static pthread_once_t registered = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list contexts = {&contexts, &contexts};

static void hold_list(void)
{
    pthread_mutex_lock(&lock);
}

static void release_list(void)
{
    pthread_mutex_unlock(&lock);
}

static void disown(struct context *context)
{
    context->disowned = true;
    context_disconnect_doorbells(context);
    host_disown(&context->host);
    arena_disown(&context->arena);
    context_close_descriptors(context);
    /* Threads that held these do not exist here. */
    pthread_mutex_init(&context->lock, NULL);
    pthread_mutex_init(&context->numbers_lock, NULL);
}

static void start_child(void)
{
    memory_disown();
    /* They stay listed, and so reachable: a leak checker in the child has nothing to report. */
    list_for_each (context, &contexts, struct context, link) {
        if (!context->disowned)
            disown(context);
    }
    if (!list_is_empty(&contexts))
        devices_renew();
    release_list();
}

static void register_handlers(void)
{
    pthread_atfork(hold_list, release_list, start_child);
}

void fork_guard(struct context *context)
{
    pthread_once(&registered, register_handlers);
    SCOPED_LOCK(&lock);
    list_append(&contexts, &context->link);
}

/*
 * Our waits let the program's other threads run on, perhaps over what it has freed. Before glibc
 * 2.41, an exit() of theirs would overtake the first with its own status, but it meets this.
 */
static void hold_second_exit(int status UNUSED, void *argument UNUSED)
{
    if (!pthread_equal(pthread_self(), exiting))
        sleep(SECOND_EXIT_SECONDS);
}

/* A program may exit as soon as it polls an error, which the daemon has yet to hear of. */
__attribute__((destructor)) static void finish_reports(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    exiting = pthread_self();
    if (!list_is_empty(&contexts))
        on_exit(hold_second_exit, NULL);
    list_for_each (context, &contexts, struct context, link) {
        if (context->disowned)
            continue;
        host_finish(&context->host);
        watch_finish(context);
    }
    release_list();
}

void fork_forget(struct context *context)
{
    memory_unwatch_host(&context->host.shared);
    SCOPED_LOCK(&lock);
    list_remove(&context->link);
}
