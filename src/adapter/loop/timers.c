/* The loop's timers in order of deadline: a pairing heap, which never allocates. */
#include "loop/timers.h"

/* Joins two roots. `previous` is a first child's parent, and any other child's elder sibling. */
static struct loop_timer *meld(struct loop_timer *a, struct loop_timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct loop_timer *parent = b->deadline < a->deadline ? b : a;
    struct loop_timer *child = parent == a ? b : a;

    child->sibling = parent->child;
    if (child->sibling)
        child->sibling->previous = child;
    child->previous = parent;
    parent->child = child;
    return parent;
}

static struct loop_timer *pop(struct loop_timer **chain)
{
    struct loop_timer *timer = *chain;

    if (timer) {
        *chain = timer->sibling;
        timer->sibling = timer->previous = NULL;
    }
    return timer;
}

/* Pairing first, and then joining from the far end, is what keeps the cost logarithmic. */
static struct loop_timer *meld_siblings(struct loop_timer *siblings)
{
    struct loop_timer *pairs = NULL;
    struct loop_timer *root = NULL;

    while (siblings) {
        struct loop_timer *first = pop(&siblings);
        struct loop_timer *pair = meld(first, pop(&siblings));

        pair->sibling = pairs;
        pairs = pair;
    }
    while (pairs)
        root = meld(root, pop(&pairs));
    return root;
}

void timers_insert(struct loop_timer **earliest, struct loop_timer *timer)
{
    *earliest = meld(*earliest, timer);
}

void timers_remove(struct loop_timer **earliest, struct loop_timer *timer)
{
    struct loop_timer *previous = timer->previous;

    if (timer == *earliest)
        *earliest = NULL;
    else if (!previous)
        return;
    else if (previous->child == timer)
        previous->child = timer->sibling;
    else
        previous->sibling = timer->sibling;
    if (timer->sibling)
        timer->sibling->previous = previous;
    *earliest = meld(*earliest, meld_siblings(timer->child));
    timer->child = timer->sibling = timer->previous = NULL;
}
