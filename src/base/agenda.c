/* An agenda's timers in order of deadline: a pairing heap, which never allocates. */
#include "base/agenda.h"

enum {
    TIMERS_AT_ONCE = 256
};

/* Joins two roots. `previous` is a first child's parent, and any other child's elder sibling. */
static struct agenda_timer *meld(struct agenda_timer *a, struct agenda_timer *b)
{
    if (!a || !b)
        return a ? a : b;
    struct agenda_timer *parent = b->deadline < a->deadline ? b : a;
    struct agenda_timer *child = parent == a ? b : a;

    child->sibling = parent->child;
    if (child->sibling)
        child->sibling->previous = child;
    child->previous = parent;
    parent->child = child;
    return parent;
}

static struct agenda_timer *pop(struct agenda_timer **chain)
{
    struct agenda_timer *timer = *chain;

    if (timer) {
        *chain = timer->sibling;
        timer->sibling = timer->previous = NULL;
    }
    return timer;
}

/* Pairing first, and then joining from the far end, is what keeps the cost logarithmic. */
static struct agenda_timer *meld_siblings(struct agenda_timer *siblings)
{
    struct agenda_timer *pairs = NULL;
    struct agenda_timer *root = NULL;

    while (siblings) {
        struct agenda_timer *first = pop(&siblings);
        struct agenda_timer *pair = meld(first, pop(&siblings));

        pair->sibling = pairs;
        pairs = pair;
    }
    while (pairs)
        root = meld(root, pop(&pairs));
    return root;
}

void agenda_cancel_timer(struct agenda *agenda, struct agenda_timer *timer)
{
    struct agenda_timer **earliest = &agenda->earliest;
    struct agenda_timer *previous = timer->previous;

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

void agenda_set_timer(struct agenda *agenda, struct agenda_timer *timer, uint64_t deadline_ns)
{
    agenda_cancel_timer(agenda, timer);
    timer->deadline = deadline_ns;
    agenda->earliest = meld(agenda->earliest, timer);
}

void agenda_expire(struct agenda *agenda, uint64_t now_ns)
{
    for (int i = 0; i < TIMERS_AT_ONCE && agenda->earliest && agenda->earliest->deadline <= now_ns;
         i++) {
        struct agenda_timer *timer = agenda->earliest;

        agenda_cancel_timer(agenda, timer);
        timer->expired(timer);
    }
}
