/* Puts the checker's operations into each context, and looks at what is left when one ends. */
#include <stdlib.h>

#include "library/claims.h"
#include "library/completions.h"
#include "library/events.h"
#include "library/findings.h"
#include "library/held.h"
#include "library/objects.h"
#include "library/posts.h"
#include "library/verbs.h"

// clang-format off
#define EACH_OPERATION(X)                                                                          \
    X(context.ops., post_send) X(context.ops., post_recv) X(context.ops., post_srq_recv)           \
    X(context.ops., poll_cq) X(context.ops., req_notify_cq)                                        \
    X(context.ops., alloc_mw) X(context.ops., dealloc_mw)                                          \
    X(, alloc_parent_domain) X(, create_cq_ex) X(, create_srq_ex) X(, create_qp_ex)
// clang-format on

static struct verbs_context *verbs_of(const struct context *context)
{
    return container_of(context->object.handle, struct verbs_context, context);
}

static void install_operations(struct context *context)
{
    struct verbs_context *verbs = verbs_of(context);

#define INSTALL(table, name)                                                                       \
    if ((context->real.table name = verbs->table name))                                            \
        verbs->table name = checked_##name;
    EACH_OPERATION(INSTALL)
}

static void restore_operations(const struct context *context)
{
#define RESTORE(table, name) verbs_of(context)->table name = context->real.table name;
    EACH_OPERATION(RESTORE)
}

static void before_fork(void)
{
    world_enter();
}

static void after_fork_in_parent(void)
{
    world_leave(NULL);
}

/* The child cannot use its parent's objects, so it is left to the provider's refusals. */
static void after_fork_in_child(void)
{
    list_for_each (context, &world.contexts, struct context, object.link)
        restore_operations(context);
    world = (struct world){EMPTY_WORLD, .board = world.board, .services = world.services,
                           .seed = world.seed};
    world_depth = 0;
    claims_forget();
    held_forget();
}

static void report_leftovers(struct context *context, const char *when)
{
    events_at_end(context);
    list_for_each (object, &context->objects, struct object, link)
        report(RULE_LEAK, object->created, NULL, OBJECT_FORMAT " was not destroyed before %s",
               OBJECT_WORDS(object), when);
}

/* librdmacm never closes its contexts, so one that is open is no leak itself. */
static void at_exit(int status UNUSED, void *argument UNUSED)
{
    if (!world_try_enter()) /* a signal's handler has called exit() from inside a verb */
        return;
    held_release_all();
    list_for_each (context, &world.contexts, struct context, object.link)
        report_leftovers(context, "the program ended");
    world_leave(NULL);
}

/* A handler that is added now runs after the destructors of all libraries. */
__attribute__((destructor)) static void before_exit(void)
{
    if (world.counted)
        on_exit(at_exit, NULL);
}

static void guard_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

struct ibv_context *checked_open_device(struct ibv_device *device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct ibv_context *verbs = real.open_device(device);

    if (!verbs)
        return NULL;
    pthread_once(&once, guard_forks); /* after the provider's, so that our lock is taken first */
    LOCKED();
    struct context *context = object_add(OBJECT_CONTEXT, sizeof(*context), NULL, verbs, 0);

    list_init(&context->objects);
    install_operations(context);
    world.board->processes += !world.counted;
    world.counted = true;
    return verbs;
}

int checked_close_device(struct ibv_context *verbs)
{
    struct context *context = (struct context *)object_take(verbs);

    if (!context)
        return real.close_device(verbs);
    /* Locked, since the handles of what is left are freed, and may be given out again. */
    LOCKED();
    report_leftovers(context, "its device was closed");
    restore_operations(context);
    int result = real.close_device(verbs);

    for (enum object_kind kind = OBJECT_QP; kind < OBJECT_KINDS; kind++) { /* users first */
        list_for_each_safe (object, &context->objects, struct object, link) {
            if (object->kind == kind)
                object_free(object);
        }
    }
    map_clear(&context->qps);
    map_clear(&context->regions);
    object_free(&context->object);
    return result;
}
