/* Runs coroutines, each on a stack of its own, from the default event loop. */
#include "task/task.h"

#include "base/list.h"

#include <assert.h>
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <systemd/sd-event.h>
#include <ucontext.h>

/* AddressSanitizer has to be told of each change of stack. Without it these are NULL. */
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __asan_unpoison_memory_region

enum {
    STACK_BYTES = 256 << 10, /* address space: only the pages in use cost memory */
    GUARD_BYTES = 64 << 10,  /* a whole page on every architecture */
    SPARE_TASKS = 16,
};

struct stack {
    ucontext_t registers;
    const void *bottom;
    size_t size;
};

struct task {
    struct task *next; /* a task is in one queue at most: ready, spare, or waiting for something */
    struct stack stack;
    char *memory;
    void (*body)(void *argument);
    void *argument;
    bool ended;
    sd_event_source *timer;
    struct task_event *timed;
};

static struct {
    sd_event_source *runner;
    struct stack stack; /* the event loop's */
    struct task *running;
    struct task *ready;
    struct task *spare;
    unsigned int spare_count;
    unsigned int count;
} loop;

/* A queue is a ring of tasks, held by its last member. */
static void enqueue(struct task **queue, struct task *task)
{
    task->next = *queue ? (*queue)->next : task;
    if (*queue)
        (*queue)->next = task;
    *queue = task;
}

static struct task *dequeue(struct task **queue)
{
    struct task *last = *queue;

    if (!last)
        return NULL;
    struct task *first = last->next;

    last->next = first->next;
    if (first == last)
        *queue = NULL;
    return first;
}

static void arrived(void *sanitizer_state)
{
    const void *bottom;
    size_t size;

    if (!__sanitizer_finish_switch_fiber)
        return;
    __sanitizer_finish_switch_fiber(sanitizer_state, &bottom, &size);
    if (loop.running && bottom != loop.running->stack.bottom) {
        loop.stack.bottom = bottom;
        loop.stack.size = size;
    }
}

/* swapcontext() in two halves, because AddressSanitizer warns of every program that calls it. */
static void switch_stack(struct stack *from, struct stack *to)
{
    void *sanitizer_state = NULL;
    volatile bool returned = false;

    getcontext(&from->registers);
    if (returned) {
        arrived(sanitizer_state);
        return;
    }
    returned = true;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&sanitizer_state, to->bottom, to->size);
    setcontext(&to->registers);
}

static void suspend(void)
{
    switch_stack(&loop.running->stack, &loop.stack);
}

static void task_main(void)
{
    struct task *task = loop.running;

    arrived(NULL);
    for (;;) {
        task->body(task->argument);
        task->ended = true;
        suspend();
    }
}

static void task_free(struct task *task)
{
    sd_event_source_disable_unref(task->timer);
    /* Its last frames never return, and their red zones would pass to the next mapping here. */
    if (task->stack.size && __asan_unpoison_memory_region)
        __asan_unpoison_memory_region(task->stack.bottom, task->stack.size);
    if (task->memory != MAP_FAILED)
        munmap(task->memory, GUARD_BYTES + STACK_BYTES);
    free(task);
}

static void retire(struct task *task)
{
    loop.count--;
    if (loop.spare_count == SPARE_TASKS) {
        task_free(task);
        return;
    }
    enqueue(&loop.spare, task);
    loop.spare_count++;
}

/* Tasks that become ready meanwhile wait for the next turn, so that sockets are served between. */
static int run_ready(UNUSED sd_event_source *source, UNUSED void *unused)
{
    struct task *batch = loop.ready;

    loop.ready = NULL;
    while ((loop.running = dequeue(&batch))) {
        switch_stack(&loop.stack, &loop.running->stack);
        if (loop.running->ended)
            retire(loop.running);
    }
    return 0;
}

static void make_ready(struct task *task)
{
    enqueue(&loop.ready, task);
    sd_event_source_set_enabled(loop.runner, SD_EVENT_ONESHOT);
}

static int expire(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    struct task *task = userdata;

    if (task->timed)
        task_signal(task->timed, -ETIMEDOUT);
    return 0;
}

static void prepare_stack(struct stack *stack, void *bottom)
{
    stack->bottom = bottom;
    stack->size = STACK_BYTES;
    getcontext(&stack->registers);
    stack->registers.uc_stack = (stack_t){.ss_sp = bottom, .ss_size = STACK_BYTES};
    makecontext(&stack->registers, task_main, 0);
}

/* Everything that waiting needs is made here, so that a wait cannot fail. */
static struct task *task_new(void)
{
    struct task *task = calloc(1, sizeof(*task));

    if (!task)
        return NULL;
    task->memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (task->memory == MAP_FAILED || mprotect(task->memory, GUARD_BYTES, PROT_NONE) ||
        sd_event_add_time(sd_event_source_get_event(loop.runner), &task->timer, CLOCK_MONOTONIC,
                          UINT64_MAX, 1, expire, task) < 0) {
        task_free(task);
        return NULL;
    }
    prepare_stack(&task->stack, task->memory + GUARD_BYTES);
    return task;
}

static int add_runner(void)
{
    sd_event *event;
    int error = sd_event_default(&event);

    if (error < 0)
        return error;
    error = sd_event_add_defer(event, &loop.runner, run_ready, NULL);
    sd_event_unref(event);
    return error;
}

int task_start(void (*body)(void *argument), void *argument)
{
    int error = loop.runner ? 0 : add_runner();

    if (error < 0)
        return error;
    struct task *task = dequeue(&loop.spare);

    if (task)
        loop.spare_count--;
    else if (!(task = task_new()))
        return -ENOMEM;
    task->body = body;
    task->argument = argument;
    task->ended = false;
    loop.count++;
    make_ready(task);
    return 0;
}

int task_wait(struct task_event *event)
{
    assert(loop.running);
    if (!event->happened) {
        enqueue(&event->waiting, loop.running);
        suspend();
    }
    return event->result;
}

void task_signal(struct task_event *event, int result)
{
    if (event->happened)
        return;
    event->happened = true;
    event->result = result;
    for (struct task *task; (task = dequeue(&event->waiting));)
        make_ready(task);
}

void task_signal_callback(void *event, int result)
{
    task_signal(event, result);
}

int task_wait_for(struct task_event *event, uint32_t ms)
{
    struct task *task = loop.running;

    assert(task);
    task->timed = event;
    sd_event_source_set_time_relative(task->timer, ms * 1000ULL);
    sd_event_source_set_enabled(task->timer, SD_EVENT_ONESHOT);
    int result = task_wait(event);

    task->timed = NULL;
    sd_event_source_set_enabled(task->timer, SD_EVENT_OFF);
    return result;
}

void task_sleep(uint32_t ms)
{
    struct task_event never = {0};

    task_wait_for(&never, ms);
}

void task_lock(struct task_lock *lock)
{
    assert(loop.running);
    if (lock->held) {
        enqueue(&lock->waiting, loop.running);
        suspend();
    }
    lock->held = true;
}

void task_unlock(struct task_lock *lock)
{
    struct task *next = dequeue(&lock->waiting);

    if (next)
        make_ready(next);
    else
        lock->held = false;
}

unsigned int task_count(void)
{
    return loop.count;
}

void tasks_release(void)
{
    assert(!loop.count);
    for (struct task *task; (task = dequeue(&loop.spare));)
        task_free(task);
    loop.spare_count = 0;
    loop.runner = sd_event_source_disable_unref(loop.runner);
}
