/*
 * Gathers copies into vectors. The kernel pins pages once for each piece on the other process's
 * side, so neighbours there are merged; pieces on our side cost almost nothing.
 */
#include "memory/batch.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"

static void *pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static size_t total_length(const struct iovec *pieces, unsigned count)
{
    size_t total = 0;

    for (unsigned i = 0; i < count; i++)
        total += pieces[i].iov_len;
    return total;
}

/* Takes the result of a call that should have moved `wanted` bytes. */
static void account(struct dma_batch *batch, ssize_t moved, size_t wanted)
{
    if (moved < 0) {
        batch->error = errno == EIO ? -EFAULT : -errno;
        return;
    }
    batch->done += (size_t)moved;
    if ((size_t)moved < wanted)
        batch->error = -EFAULT;
}

static void copy_by_pid(struct dma_batch *batch)
{
    ssize_t moved = (batch->direction == DMA_READ ? process_vm_readv : process_vm_writev)(
        batch->process->pid, batch->ours, batch->ours_count, batch->theirs, batch->theirs_count, 0);

    account(batch, moved, total_length(batch->theirs, batch->theirs_count));
}

/* One call for each of their pieces, each of which is a whole number of ours. */
static void copy_by_descriptor(struct dma_batch *batch)
{
    const struct iovec *ours = batch->ours;

    for (unsigned i = 0; i < batch->theirs_count && !batch->error; i++) {
        const struct iovec *theirs = &batch->theirs[i];
        int count = 0;

        for (size_t covered = 0; covered < theirs->iov_len; count++)
            covered += ours[count].iov_len;
        account(batch,
                (batch->direction == DMA_READ ? preadv : pwritev)(
                    batch->process->fd, ours, count, (off_t)(uintptr_t)theirs->iov_base),
                theirs->iov_len);
        ours += count;
    }
}

int dma_batch_finish(struct dma_batch *batch)
{
    if (!batch->theirs_count)
        return batch->error;
    if (batch->process->gone)
        batch->error = -ESRCH;
    else if (batch->process->fd < 0)
        copy_by_pid(batch);
    else
        copy_by_descriptor(batch);
    batch->ours_count = batch->theirs_count = 0;
    return batch->error;
}

/* `tail` bytes at the end become a piece of their own, which the kernel copies after the rest. */
static void queue(struct dma_batch *batch, const struct dma_span *span, uint8_t *bytes,
                  size_t length, size_t tail)
{
    if ((span->process != batch->process || batch->ours_count + 2 > DMA_BATCH_PIECES) &&
        dma_batch_finish(batch))
        return;
    struct iovec *last = batch->theirs_count ? &batch->theirs[batch->theirs_count - 1] : NULL;

    batch->process = span->process;
    if (last && (uintptr_t)last->iov_base + last->iov_len == span->address)
        last->iov_len += length;
    else
        batch->theirs[batch->theirs_count++] = (struct iovec){pointer(span->address), length};
    if (length > tail)
        batch->ours[batch->ours_count++] = (struct iovec){bytes, length - tail};
    if (tail)
        batch->ours[batch->ours_count++] = (struct iovec){bytes + length - tail, tail};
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

static void copy_now(struct dma_batch *batch, const struct dma_span *span, uint8_t *bytes,
                     size_t length, size_t tail)
{
    uint8_t *memory = pointer(span->address);

    if (dma_batch_finish(batch))
        return;
    if (batch->direction == DMA_READ) {
        memcpy(bytes, memory, length);
    } else {
        memcpy(memory, bytes, length - tail);
        store_tail(memory + length - tail, bytes + length - tail, tail);
    }
    batch->done += length;
}

void dma_batch_add(struct dma_batch *batch, struct dma_region *region, uint64_t offset, void *bytes,
                   size_t length, bool ends_message)
{
    bool writing = batch->direction == DMA_WRITE;
    uint8_t *at = bytes;

    batch->added += length;
    while (length && !batch->error) {
        struct dma_span span;

        if (!dma_region_translate(region, offset, &span) ||
            !(writing ? span.writable : span.readable)) {
            if (!dma_batch_finish(batch))
                batch->error = -EFAULT;
            return;
        }
        size_t part = MIN(length, span.length);
        size_t last_word = (span.address + part - 1) % sizeof(uint64_t) + 1;
        size_t tail = writing && ends_message && part == length ? MIN(part, last_word) : 0;

        (span.process ? queue : copy_now)(batch, &span, at, part, tail);
        at += part;
        offset += part;
        length -= part;
    }
}
