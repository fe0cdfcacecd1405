/* Regions in device memory and in a file descriptor, through the verbs. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture/expect.h"

TEST_FIXTURE(connect_rc, destroy_all);

TEST(device_memory_keeps_what_a_peer_writes)
{
    struct ibv_dm *dm =
        ibv_alloc_dm(there.context, &(struct ibv_alloc_dm_attr){.length = 2 * PAGE});
    const unsigned access = READ_WRITE | IBV_ACCESS_ZERO_BASED;

    ck_assert_ptr_nonnull(dm);
    assert_refused(ibv_reg_dm_mr(there.pd, dm, 0, PAGE, READ_WRITE), EINVAL);
    assert_refused(ibv_reg_dm_mr(there.pd, dm, PAGE + 1, PAGE, access), EINVAL);
    struct ibv_mr *mr = own(OBJECT_MR, ibv_reg_dm_mr(there.pd, dm, 100, PAGE, access));

    succeed(keyed_work(IBV_WR_RDMA_WRITE, 8, mr->rkey, 1000));
    memcpy(there.memory, here.memory, 1000);
    memset(here.memory, 0, 1000);
    succeed(keyed_work(IBV_WR_RDMA_READ, 8, mr->rkey, 1000));
    assert_delivered(1000);
    ck_assert_int_eq(ibv_free_dm(dm), EBUSY);
    assert_done(destroy(mr));
    assert_done(ibv_free_dm(dm));
}

TEST(more_device_memory_than_there_is_is_refused)
{
    ck_assert_ptr_null(ibv_alloc_dm(here.context, &(struct ibv_alloc_dm_attr){.length = 0}));
    ck_assert_ptr_null(
        ibv_alloc_dm(here.context, &(struct ibv_alloc_dm_attr){.length = 1UL << 40}));
}

/* A memfd stands in for a dma-buf that can be mapped. */
TEST(a_region_in_a_descriptor_outlives_it)
{
    const uint64_t offset = PAGE + 16, iova = 0x70000010;
    int fd = memfd_create("buffer", MFD_CLOEXEC);

    assert_done(ftruncate(fd, 3 * PAGE));
    uint8_t *bytes = mmap(NULL, 3 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    struct ibv_mr *mr =
        own(OBJECT_MR, ibv_reg_dmabuf_mr(there.pd, offset, PAGE, iova, fd, READ_WRITE));

    assert_refused(ibv_reg_dmabuf_mr(there.pd, offset, 2 * PAGE, iova, fd, READ_WRITE), EINVAL);
    close(fd);
    assert_refused(ibv_reg_dmabuf_mr(there.pd, offset, PAGE, iova, -1, READ_WRITE), EBADF);
    succeed(keyed_work(IBV_WR_RDMA_WRITE, iova, mr->rkey, PAGE));
    ck_assert_mem_eq(bytes + offset, here.memory, PAGE);
    munmap(bytes, 3 * PAGE);
}

TEST(closing_a_context_lets_go_of_its_regions_descriptors)
{
    struct ibv_context *context = ibv_open_device(here.context->device);
    int fd = memfd_create("buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    assert_done(ftruncate(fd, PAGE));
    ck_assert(ibv_reg_dmabuf_mr(ibv_alloc_pd(context), 0, PAGE, 0, fd, READ_WRITE));
    /* This seal is refused while anything can write to the file through a mapping. */
    ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), -1);
    assert_done(ibv_close_device(context));
    assert_done(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
    close(fd);
}
