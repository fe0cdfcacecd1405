/* A treap: ordered by start, and balanced by a hash of each node's address. */
#include "memory/range_tree.h"

#include "base/macros.h"

static uint64_t priority(const struct range_node *node)
{
    uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15ULL;

    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

static bool precedes(const struct range_node *one, const struct range_node *other)
{
    return one->range.start != other->range.start ? one->range.start < other->range.start
                                                  : (uintptr_t)one < (uintptr_t)other;
}

static struct range_node *refresh(struct range_node *node)
{
    node->last_end = MAX(node->range.end, MAX(node->left ? node->left->last_end : 0,
                                              node->right ? node->right->last_end : 0));
    return node;
}

/* Every node of `low` precedes all of `high`. */
static struct range_node *join(struct range_node *low, struct range_node *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->right = join(low->right, high);
        return refresh(low);
    }
    high->left = join(low, high->left);
    return refresh(high);
}

static void split(struct range_node *root, const struct range_node *at, struct range_node **low,
                  struct range_node **high)
{
    if (!root) {
        *low = *high = NULL;
    } else if (precedes(root, at)) {
        split(root->right, at, &root->right, high);
        *low = refresh(root);
    } else {
        split(root->left, at, low, &root->left);
        *high = refresh(root);
    }
}

struct range_node *range_tree_add(struct range_node *root, struct range_node *node)
{
    struct range_node *low, *high;

    split(root, node, &low, &high);
    node->left = node->right = NULL;
    return join(join(low, refresh(node)), high);
}

struct range_node *range_tree_remove(struct range_node *root, struct range_node *node)
{
    if (!root)
        return NULL;
    if (root == node)
        return join(node->left, node->right);
    if (precedes(node, root))
        root->left = range_tree_remove(root->left, node);
    else
        root->right = range_tree_remove(root->right, node);
    return refresh(root);
}

void range_tree_visit(struct range_node *root, struct range span,
                      void (*visit)(struct range_node *node, void *argument), void *argument)
{
    for (; root && span.start < MIN(span.end, root->last_end); root = root->right) {
        range_tree_visit(root->left, span, visit, argument);
        if (root->range.start >= span.end)
            return;
        if (root->range.end > span.start)
            visit(root, argument);
    }
}
