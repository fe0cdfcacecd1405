/* Walks a scatter-gather list and a vector of our own buffers side by side. */
#include "rdma/sge_list.h"

void sge_list_copy(const struct sge_list *list, uint32_t offset, const struct iovec *pieces,
                   unsigned count, bool ends_message, struct dma_batch *batch)
{
    uint32_t remaining = pieces_length(pieces, count);
    uint32_t index = 0;

    for (unsigned i = 0; i < count; i++) {
        uint8_t *bytes = pieces[i].iov_base;

        for (uint32_t left = (uint32_t)pieces[i].iov_len; left;) {
            while (offset >= list->sges[index].length)
                offset -= list->sges[index++].length;
            const struct placement *placement = &list->placements[index];
            uint32_t part = MIN(left, list->sges[index].length - offset);

            remaining -= part;
            dma_batch_add(batch, placement->region, placement->offset + offset, bytes, part,
                          ends_message && !remaining);
            bytes += part;
            offset += part;
            left -= part;
        }
    }
}
