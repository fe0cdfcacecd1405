/* The tree of ranges, against a plain array. */
#include "memory/range_tree.h"

#include "base/macros.h"
#include "support/test.h"

enum {
    NODES = 500
};

static struct range_node nodes[NODES];
static bool listed[NODES];
static int visits[NODES];

static void count_visit(struct range_node *node, void *argument UNUSED)
{
    visits[node - nodes]++;
}

static struct range any_range(struct rng *rng)
{
    uintptr_t start = rng_below(rng, 1000);

    return (struct range){start, start + 1 + rng_below(rng, rng_below(rng, 8) ? 10 : 500)};
}

TEST(it_finds_exactly_the_ranges_that_overlap_a_span)
{
    struct rng rng = {test_seed()};
    struct range_node *root = NULL;

    for (int step = 0; step < 5000; step++) {
        size_t chosen = rng_below(&rng, NODES);
        struct range span = any_range(&rng);
        int wrong = 0;

        if ((listed[chosen] = !listed[chosen]))
            nodes[chosen].range = any_range(&rng);
        root = (listed[chosen] ? range_tree_add : range_tree_remove)(root, &nodes[chosen]);
        range_tree_visit(root, span, count_visit, NULL);
        for (size_t i = 0; i < NODES; visits[i++] = 0)
            wrong += visits[i] != (listed[i] && nodes[i].range.start < span.end &&
                                   span.start < nodes[i].range.end);
        ck_assert_int_eq(wrong, 0);
    }
}

static int depth_of(const struct range_node *node)
{
    int left = node ? depth_of(node->left) : 0, right = node ? depth_of(node->right) : 0;

    return node ? 1 + MAX(left, right) : 0;
}

TEST(it_stays_shallow_when_ranges_come_in_order)
{
    static struct range_node many[100000];
    struct range_node *root = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(many); i++) {
        many[i].range = (struct range){i, i + 1};
        root = range_tree_add(root, &many[i]);
    }
    ck_assert_int_lt(depth_of(root), 100);
}
