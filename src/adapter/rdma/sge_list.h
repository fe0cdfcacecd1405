/* A scatter-gather list whose keys have been checked, and copies through it. */
#pragma once

#include "memory/batch.h"
#include "rdma/keys.h"

/* Valid only until a PF command runs. */
struct sge_list {
    const struct mana_sge *sges;
    struct placement placements[MANA_SQ_MAX_SGES];
};

/* Checks the SGEs that hold the first `length` bytes. An empty SGE has no key to check. */
static inline bool sge_list_check(struct sge_list *list, const struct qp *qp, const struct pd *pd,
                                  const struct mana_sge *sges, uint64_t length, uint32_t needed,
                                  struct ext_fault *fault)
{
    list->sges = sges;
    for (uint32_t i = 0; length; i++) {
        if (sges[i].length && !key_check(qp, pd, &sges[i], needed, &list->placements[i], fault))
            return false;
        length -= MIN(length, sges[i].length);
    }
    return true;
}

/* Adds the copies between `pieces` and checked bytes of the list, from `offset` on. */
void sge_list_copy(const struct sge_list *list, uint32_t offset, const struct iovec *pieces,
                   unsigned count, bool ends_message, struct dma_batch *batch);

static inline uint32_t pieces_length(const struct iovec *pieces, unsigned count)
{
    uint32_t length = 0;

    for (unsigned i = 0; i < count; i++)
        length += (uint32_t)pieces[i].iov_len;
    return length;
}
