/* DMA_MAP and DMA_UNMAP, as rnicd and QEMU use them. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "support/test.h"

enum {
    PAGE = MANA_PAGE_SIZE,
    READ_WRITE = VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE,
};

TEST_FIXTURE(rig_start, rig_stop);

static int map(int fd, uint32_t flags, uint64_t offset, uint64_t iova, uint64_t size)
{
    const struct vfio_user_dma_map range = {sizeof(range), flags, offset, iova, size};

    return rig_send(VFIO_USER_DMA_MAP, &range, sizeof(range), &(struct descriptors){{fd}, fd >= 0});
}

/* Returns the bytes that went, or a negative errno. */
static int64_t unmap(uint32_t flags, uint64_t iova, uint64_t size)
{
    struct vfio_user_dma_unmap range = {sizeof(range), flags, iova, size};
    int error = rig_send(VFIO_USER_DMA_UNMAP, &range, sizeof(range), NULL);

    memcpy(&range, rig.reply.payload, sizeof(range));
    return error ? error : (int64_t)range.size;
}

static int poke(uint64_t iova)
{
    const struct memory bus = dma_space_memory(&rig.function->shared.space);

    return memory_copy(&bus, iova, &(uint8_t){'x'}, 1, MEMORY_WRITE) ? 0 : -EFAULT;
}

TEST(ranges_of_one_file_share_one_mapping_of_it)
{
    for (uint64_t page = 0; page < 100; page++)
        ck_assert_int_eq(map(rig.memory_fd, READ_WRITE, (900 + page) * PAGE, 2 * page * PAGE, PAGE),
                         0);
    ck_assert_uint_eq(rig.session->files.count, 1);
    ck_assert_int_eq(poke(2 * PAGE + 5), 0);
    ck_assert_int_eq(rig.memory[901 * PAGE + 5], 'x');
    ck_assert_int_eq(poke(PAGE), -EFAULT);
    ck_assert_int_eq(unmap(0, 0, RIG_IOVA), 100 * PAGE);
    ck_assert_int_eq(poke(0), -EFAULT);
    ck_assert_int_eq(poke(RIG_IOVA + RIG_MEMORY_SIZE - 1), 0);
}

TEST(a_file_that_has_grown_is_mapped_again)
{
    ck_assert_int_eq(ftruncate(rig.memory_fd, RIG_MEMORY_SIZE + PAGE), 0);
    ck_assert_int_eq(map(rig.memory_fd, READ_WRITE, RIG_MEMORY_SIZE, 0, PAGE), 0);
    ck_assert_int_eq(poke(PAGE - 1), 0);
    ck_assert_int_eq(unmap(VFIO_USER_UNMAP_ALL, 0, 0), RIG_MEMORY_SIZE + PAGE);
    ck_assert_uint_eq(rig.session->files.count, 0);
}

TEST(a_read_only_range_takes_no_write)
{
    ck_assert_int_eq(map(rig.memory_fd, VFIO_USER_DMA_READABLE, 0, 0, PAGE), 0);
    ck_assert_int_lt(poke(0), 0);
}

TEST(qemus_ranges_without_a_file_and_stray_unmaps_are_no_error)
{
    ck_assert_int_eq(map(-1, READ_WRITE, 0, 0, PAGE), 0);
    ck_assert_int_eq(poke(0), -EFAULT);
    ck_assert_int_eq(unmap(0, 1ULL << 63, 1ULL << 63), 0);
}

static const struct {
    uint64_t offset, iova, size;
    uint32_t flags;
    int error;
} bad_maps[] = {
    {0, 0, 0, READ_WRITE, EINVAL},
    {1, 0, PAGE, READ_WRITE, EINVAL},
    {0, 1, PAGE, READ_WRITE, EINVAL},
    {PAGE, 0, RIG_MEMORY_SIZE, READ_WRITE, EINVAL},
    {0, -(uint64_t)PAGE, 2 * PAGE, READ_WRITE, EINVAL},
    {0, RIG_IOVA - PAGE, 2 * PAGE, READ_WRITE, EEXIST},
    {0, 0, PAGE, VFIO_USER_DMA_FILE_IO, EOPNOTSUPP},
};

TEST_EACH(a_bad_map_is_refused_and_leaves_nothing, bad_maps)
{
    ck_assert_int_eq(map(rig.memory_fd, bad_maps[_i].flags, bad_maps[_i].offset, bad_maps[_i].iova,
                         bad_maps[_i].size),
                     -bad_maps[_i].error);
    ck_assert_uint_eq(rig.function->shared.space.count, 1);
}

TEST(only_a_regular_file_with_the_rights_asked_for_is_mapped)
{
    int program = open("/proc/self/exe", O_RDONLY);

    ck_assert_int_eq(map(rig.vector[0], READ_WRITE, 0, 0, PAGE), -EINVAL);
    ck_assert_int_eq(map(program, READ_WRITE, 0, 0, PAGE), -EACCES);
    close(program);
}

TEST(a_bad_unmap_is_refused)
{
    ck_assert_int_eq(unmap(1, RIG_IOVA, PAGE), -EOPNOTSUPP);
    ck_assert_int_eq(unmap(0, RIG_IOVA, 0), -EINVAL);
    ck_assert_int_eq(unmap(0, RIG_IOVA, UINT64_MAX), -EINVAL);
    ck_assert_int_eq(unmap(VFIO_USER_UNMAP_ALL, RIG_IOVA, PAGE), -EINVAL);
    ck_assert_uint_eq(rig.function->shared.space.count, 1);
}

TEST(rings_that_are_unmapped_under_the_channel_are_left_alone)
{
    const struct mana_request request =
        rig_header(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE, sizeof(request));

    ck_assert_int_eq(unmap(VFIO_USER_UNMAP_ALL, 0, 0), RIG_MEMORY_SIZE);
    rig_submit(&request, sizeof(request));
    ck_assert(!rig_collect());
}
