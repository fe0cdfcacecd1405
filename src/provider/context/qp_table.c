/* Changes the table of queue pairs while pollers read it. */
#include "context/qp_table.h"

#include <errno.h>
#include <stdlib.h>

int qp_table_add(struct qp_table *table, uint32_t name, struct qp *qp)
{
    uint32_t index = qp_table_index(name);
    struct qp *_Atomic *leaf = table->leaves[index / QP_TABLE_LEAF];

    if (!leaf) {
        leaf = calloc(QP_TABLE_LEAF, sizeof(*leaf));
        if (!leaf)
            return -ENOMEM;
        table->leaves[index / QP_TABLE_LEAF] = leaf;
    }
    leaf[index % QP_TABLE_LEAF] = qp;
    return 0;
}

void qp_table_remove(struct qp_table *table, uint32_t name, const struct qp *qp)
{
    uint32_t index = qp_table_index(name);

    if (qp_table_get(table, name) == qp)
        table->leaves[index / QP_TABLE_LEAF][index % QP_TABLE_LEAF] = NULL;
}

void qp_table_clear(struct qp_table *table)
{
    for (size_t i = 0; i < QP_TABLE_LEAVES; i++)
        free(atomic_exchange(&table->leaves[i], NULL));
}
