/* Ranges that may overlap, in a tree that finds those in a span. It never allocates. */
#pragma once

#include <stdint.h>

struct range {
    uintptr_t start, end;
};

struct range_node {
    struct range range;
    uintptr_t last_end; /* the greatest in its subtree */
    struct range_node *left, *right;
};

/* These two return the new root. NULL is an empty tree. */
struct range_node *range_tree_add(struct range_node *root, struct range_node *node);
struct range_node *range_tree_remove(struct range_node *root, struct range_node *node);

/* Visits each node that has a byte in `span`, in the order of their starts. */
void range_tree_visit(struct range_node *root, struct range span,
                      void (*visit)(struct range_node *node, void *argument), void *argument);
