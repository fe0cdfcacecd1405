/*
 * DMA_MAP and DMA_UNMAP: ranges of the client's files, mapped into this process.
 *
 * A guest with an IOMMU maps its memory a page at a time, in more pieces than a process may have
 * mappings. So each file is mapped whole, once, and its ranges share that.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "pci/session.h"

struct shared_file {
    struct map *files;
    dev_t device;
    ino_t inode;
    bool writable;
    uint8_t *bytes;
    size_t size;
    size_t ranges;
};

static void put_file(struct shared_file *file)
{
    if (--file->ranges)
        return;
    if (map_get(file->files, file->inode) == file)
        map_remove(file->files, file->inode);
    munmap(file->bytes, file->size);
    free(file);
}

static void release_range(const struct dma_mapping *mapping)
{
    put_file(mapping->owner);
}

static int map_file(struct map *files, int fd, const struct stat *status, bool writable,
                    struct shared_file **mapped)
{
    void *bytes = mmap(NULL, (size_t)status->st_size, PROT_READ | (writable ? PROT_WRITE : 0),
                       MAP_SHARED | MAP_NORESERVE, fd, 0);

    if (bytes == MAP_FAILED)
        return -errno;

    struct shared_file *file = malloc(sizeof(*file));

    if (!file) {
        munmap(bytes, (size_t)status->st_size);
        return -ENOMEM;
    }
    madvise(bytes, (size_t)status->st_size, MADV_DONTDUMP);
    *file = (struct shared_file){
        files, status->st_dev, status->st_ino, writable, bytes, (size_t)status->st_size, 1};
    /* The table only saves mappings, so a file that is not in it works as well. */
    map_remove(files, file->inode);
    map_add(files, file->inode, file);
    *mapped = file;
    return 0;
}

/* Sets `*file` only on success. */
static int get_file(struct map *files, int fd, const struct vfio_user_dma_map *range,
                    struct shared_file **file)
{
    bool writable = range->flags & VFIO_USER_DMA_WRITABLE;
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) ||
        !range_contains(0, (uint64_t)status.st_size, range->offset, range->size))
        return -EINVAL;

    struct shared_file *known = map_get(files, status.st_ino);

    if (!known || known->device != status.st_dev || known->size < (size_t)status.st_size ||
        (writable && !known->writable))
        return map_file(files, fd, &status, writable, file);
    known->ranges++;
    *file = known;
    return 0;
}

int session_map(struct session *session, struct exchange *exchange)
{
    const struct vfio_user_dma_map *range = exchange->request;
    struct shared_file *file = NULL;

    if (range->flags & ~(VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE | VFIO_USER_DMA_MMAP))
        return -EOPNOTSUPP;
    if (exchange->fds.count > 1 || range->size == 0 ||
        (range->address | range->offset) % MANA_PAGE_SIZE)
        return -EINVAL;
    /* QEMU offers ROM and other devices' BARs with no file. DMA to those fails. */
    if (exchange->fds.count == 0)
        return 0;

    int error = get_file(&session->files, exchange->fds.fd[0], range, &file);

    if (!file)
        return error;

    const struct dma_mapping mapping = {
        .iova = range->address,
        .size = range->size,
        .bytes = file->bytes + range->offset,
        .readable = range->flags & VFIO_USER_DMA_READABLE,
        .writable = range->flags & VFIO_USER_DMA_WRITABLE,
        .release = release_range,
        .owner = file,
    };

    error = dma_space_map(&session->function->shared.space, &mapping);
    if (error)
        put_file(file);
    return error;
}

/*
 * QEMU unmaps ranges that it never mapped, and many mappings at once, so neither is an error. A
 * client with our own commands learns from the reply how many bytes went.
 */
int session_unmap(struct session *session, struct exchange *exchange)
{
    struct vfio_user_dma_unmap range = *(const struct vfio_user_dma_unmap *)exchange->request;
    uint64_t last = range.address + range.size - 1;

    if (range.flags & ~VFIO_USER_UNMAP_ALL)
        return -EOPNOTSUPP;
    if (range.flags ? range.address || range.size : !range.size || last < range.address)
        return -EINVAL;

    uint64_t removed = dma_space_unmap(&session->function->shared.space, range.address, last);

    if (session->extended)
        range.size = removed;
    memcpy(exchange->reply, &range, sizeof(range));
    exchange->reply_size = sizeof(range);
    return 0;
}
