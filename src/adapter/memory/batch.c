/*
 * Gathers copies into vectors. The kernel pins pages once for each piece on the other process's
 * side, so neighbours there are merged; pieces on our side cost almost nothing.
 */
#include "memory/batch.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "memory/copier.h"
#include "memory/proxy.h"
#include "memory/relay.h"

_Static_assert(DMA_BATCH_PIECES + 2 <= EXT_COPIER_PIECES, "a copier can scatter a whole batch");

static size_t total_length(const struct iovec *pieces, unsigned count)
{
    size_t total = 0;

    for (unsigned i = 0; i < count; i++)
        total += pieces[i].iov_len;
    return total;
}

/* Returns the bytes moved or a negative errno. */
static ssize_t copy_by_pid(struct dma_batch *batch, size_t bytes)
{
    ssize_t moved = batch->direction == DMA_READ
                        ? 0
                        : copier_scatter(batch->process, batch->ours + 1, batch->theirs + 1,
                                         batch->theirs_count, bytes);

    if (moved)
        return moved;
    uint8_t anchor = 1;
    unsigned anchored = copier_anchor(batch->process, &batch->theirs[0]);

    batch->ours[0] = (struct iovec){&anchor, sizeof(anchor)};
    moved = (batch->direction == DMA_READ ? process_vm_readv : process_vm_writev)(
        batch->process->pid, batch->ours + !anchored, batch->ours_count + anchored,
        batch->theirs + !anchored, batch->theirs_count + anchored, 0);

    return moved < 0 ? -errno : moved - anchored;
}

static ssize_t copy_by_descriptor(struct dma_batch *batch)
{
    ssize_t moved = proxy_copy(&(struct proxy_job){
        .fd = batch->process->fd,
        .writes = batch->direction == DMA_WRITE,
        .ours = batch->ours + 1,
        .theirs = batch->theirs + 1,
        .theirs_count = batch->theirs_count,
    });

    if (moved == -ETIMEDOUT)
        batch->process->gone = -ETIMEDOUT;
    return moved == -EIO ? -EFAULT : moved;
}

int dma_batch_finish(struct dma_batch *batch)
{
    if (!batch->theirs_count)
        return batch->error;
    size_t bytes = total_length(batch->theirs + 1, batch->theirs_count);
    ssize_t moved = batch->process->gone;

    if (!moved)
        moved = batch->process->fd < 0 ? copy_by_pid(batch, bytes) : copy_by_descriptor(batch);
    if (moved < (ssize_t)bytes)
        batch->error = moved < 0 ? (int)moved : -EFAULT;
    batch->done += (size_t)MAX(moved, 0);
    batch->ours_count = batch->theirs_count = 0;
    return batch->error;
}

/* `tail` bytes at the end become a piece of their own, which the kernel copies after the rest. */
static void queue(struct dma_batch *batch, struct dma_process *process, uint64_t address,
                  uint8_t *bytes, size_t length, size_t tail)
{
    if ((process != batch->process || batch->ours_count + 2 > DMA_BATCH_PIECES) &&
        dma_batch_finish(batch))
        return;
    struct iovec *last = &batch->theirs[batch->theirs_count];

    batch->process = process;
    if (batch->theirs_count && (uintptr_t)last->iov_base + last->iov_len == address)
        last->iov_len += length;
    else
        batch->theirs[++batch->theirs_count] = (struct iovec){dma_pointer(address), length};
    if (length > tail)
        batch->ours[++batch->ours_count] = (struct iovec){bytes, length - tail};
    if (tail)
        batch->ours[++batch->ours_count] = (struct iovec){bytes + length - tail, tail};
}

/* memcpy() may store its last bytes first. Pairs with the program's load of the word it polls. */
static void store_tail(uint8_t *to, const uint8_t *from, size_t length)
{
    if (length == sizeof(uint64_t)) {
        uint64_t word;

        memcpy(&word, from, sizeof(word));
        atomic_store_explicit((_Atomic uint64_t *)to, word, memory_order_release);
        return;
    }
    for (size_t i = 0; i < length; i++)
        atomic_store_explicit((_Atomic uint8_t *)to + i, from[i], memory_order_release);
}

static void copy_now(struct dma_batch *batch, uint8_t *memory, uint8_t *bytes, size_t length,
                     size_t tail)
{
    if (dma_batch_finish(batch))
        return;
    if (batch->direction == DMA_READ) {
        memcpy(bytes, memory, length);
    } else {
        memmove(memory, bytes, length - tail);
        store_tail(memory + length - tail, bytes + length - tail, tail);
    }
    batch->done += length;
}

void dma_batch_add_at(struct dma_batch *batch, struct dma_process *process, uint64_t address,
                      void *bytes, size_t length, size_t tail)
{
    if (batch->error)
        return;
    if (process)
        queue(batch, process, address, bytes, length, tail);
    else
        copy_now(batch, dma_pointer(address), bytes, length, tail);
}

void dma_batch_add(struct dma_batch *batch, struct dma_region *region, uint64_t offset, void *bytes,
                   size_t length, bool ends_message)
{
    bool writing = batch->direction == DMA_WRITE;
    uint8_t *at = bytes;

    batch->added += length;
    if (batch->listing) {
        batch->listing->items[batch->listing->count++] =
            (struct dma_range){region, offset, (uint32_t)length, ends_message};
        return;
    }
    while (length && !batch->error) {
        struct dma_span span;

        if (!dma_region_translate(region, offset, &span) ||
            !(writing ? span.writable : span.readable)) {
            if (!dma_batch_finish(batch))
                batch->error = -EFAULT;
            return;
        }
        size_t part = MIN(length, span.length);
        size_t tail = writing && ends_message && part == length ? dma_tail(span.address, part) : 0;

        dma_batch_add_at(batch, span.process, span.address, at, part, tail);
        at += part;
        offset += part;
        length -= part;
    }
}
