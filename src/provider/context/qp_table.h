/* Finds the queue pair that a CQE names, with no lock. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "mana/queue.h"

/* A queue pair has an aligned block of four ids in each of the SQ and RQ spaces. */
enum {
    QP_TABLE_BLOCK = 4,
    QP_TABLE_LEAF = 4096,
    QP_TABLE_LEAVES = (MANA_CQE_QUEUE | MANA_CQE_IS_SQ) / QP_TABLE_BLOCK / QP_TABLE_LEAF + 1,
};

/* All zeros is an empty table. Leaves stay until it is cleared. */
struct qp_table {
    struct qp *_Atomic *_Atomic leaves[QP_TABLE_LEAVES];
};

/* `name` is an RQ id, or an SQ id with MANA_CQE_IS_SQ. Higher bits are ignored. */
static inline uint32_t qp_table_index(uint32_t name)
{
    return (name & (MANA_CQE_QUEUE | MANA_CQE_IS_SQ)) / QP_TABLE_BLOCK;
}

static inline struct qp *qp_table_get(struct qp_table *table, uint32_t name)
{
    uint32_t index = qp_table_index(name);
    struct qp *_Atomic *leaf =
        atomic_load_explicit(&table->leaves[index / QP_TABLE_LEAF], memory_order_acquire);

    return leaf ? atomic_load_explicit(&leaf[index % QP_TABLE_LEAF], memory_order_acquire) : NULL;
}

/* Writers take turns. Returns 0 or -ENOMEM. */
int qp_table_add(struct qp_table *table, uint32_t name, struct qp *qp);

/* Does nothing if the name has passed to another queue pair since the daemon destroyed this one. */
void qp_table_remove(struct qp_table *table, uint32_t name, const struct qp *qp);

void qp_table_clear(struct qp_table *table);
