/* Circular doubly linked lists whose links live inside their members. */
#pragma once

#include "base/macros.h"

/* Both a list's head and a member's link. A link that is on no list points at itself. */
struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
    list->next = list->prev = list;
}

/* For a head: the list has no member. For a link: it is on no list. */
static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

/* Puts `link` last on a list, or, given a member's link, just before that member. */
static inline void list_append(struct list *head, struct list *link)
{
    link->prev = head->prev;
    link->next = head;
    head->prev->next = link;
    head->prev = link;
}

/* Harmless for an initialised link that is on no list. */
static inline void list_remove(struct list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

/* Moves every member of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->prev = to->prev;
    from->prev->next = to;
    to->prev->next = from->next;
    to->prev = from->prev;
    list_init(from);
}

/* The first member, or NULL. */
#define list_first(head, type, member)                                                             \
    (list_is_empty(head) ? NULL : container_of((head)->next, type, member))

static inline void *list_owner(const struct list *head, struct list *link, size_t offset)
{
    return link == head ? NULL : (char *)link - offset;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated

/* Declares `type *item` and points it at each member in turn. */
#define list_for_each(item, head, type, member)                                                    \
    for (type *item = list_owner(head, (head)->next, offsetof(type, member)); item;                \
         item = list_owner(head, item->member.next, offsetof(type, member)))

/* The same, and the body may remove or free `item`, but no other member. */
#define list_for_each_safe(item, head, type, member)                                               \
    for (type *item = list_owner(head, (head)->next, offsetof(type, member)), *item##_next;        \
         item && (item##_next = list_owner(head, item->member.next, offsetof(type, member)), 1);   \
         item = item##_next)

// NOLINTEND(bugprone-macro-parentheses)
