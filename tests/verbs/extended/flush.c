/* Flush and atomic write. */
#include "fixture/flush.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture/expect.h"

#define FILE_SIZE (4 * PAGE)

/* The provider's calls come here, since the program exports this. */
static struct {
    char *start;
    size_t length;
    int flags, error;
} volatile synced;

__attribute__((visibility("default"))) int msync(void *addr, size_t len, int flags)
{
    if (flags & MS_SYNC) {
        synced.start = addr;
        synced.length = len;
        synced.flags = flags;
        if (synced.error) {
            errno = synced.error;
            return -1;
        }
    }
    return (int)syscall(SYS_msync, addr, len, flags);
}

static struct ibv_qp_ex *builder;

static void connect_flushing(void)
{
    open_ends();
    path.qp_access_flags |= ACCESS_FLUSH;
    here.qp = add_flushing_qp(&here, IBV_QPT_RC);
    builder = ibv_qp_to_qp_ex(here.qp);
    connect_ends(IBV_QPT_RC);
}

TEST_FIXTURE(connect_flushing, destroy_all);

static void begin(void)
{
    ibv_wr_start(builder);
    builder->wr_id = 1;
    builder->wr_flags = IBV_SEND_SIGNALED;
}

static struct ibv_wc write_atomically(size_t offset, uint32_t rkey, enum ibv_wc_status status)
{
    begin();
    ibv_wr_atomic_write(builder, rkey, (uintptr_t)there.memory + offset, here.memory);
    assert_done(ibv_wr_complete(builder));
    return expect(here.send_cq, 1, status);
}

static struct ibv_wc flush(const struct ibv_mr *mr, size_t offset, size_t length, uint8_t type,
                           uint8_t level, enum ibv_wc_status status)
{
    begin();
    wr_flush(builder, mr->rkey, (uintptr_t)mr->addr + offset, length, type, level);
    assert_done(ibv_wr_complete(builder));
    return expect(here.send_cq, 1, status);
}

static struct ibv_mr *register_file(void)
{
    char name[] = "/tmp/rnic-flush-XXXXXX";
    int fd = mkstemp(name);

    assert_done(ftruncate(fd, FILE_SIZE));
    void *pages = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    struct ibv_mr *mr = ibv_reg_mr(there.pd, pages, FILE_SIZE, READ_WRITE | ACCESS_FLUSH);

    unlink(name);
    close(fd);
    return own(OBJECT_MR, mr);
}

TEST(an_atomic_write_stores_its_eight_bytes_as_they_are)
{
    memset(there.memory, 0x5a, 8);
    ck_assert_int_eq(write_atomically(0, there.mr->rkey, IBV_WC_SUCCESS).opcode,
                     IBV_WC_ATOMIC_WRITE);
    assert_delivered(8);
}

TEST(a_misaligned_atomic_write_stores_nothing)
{
    write_atomically(4, there.mr->rkey, IBV_WC_REM_INV_REQ_ERR);
    assert_delivered(0);
}

TEST(an_atomic_write_needs_the_right_to_write)
{
    const struct ibv_mr *mr =
        make_mr(there.pd, there.memory, PAGE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);

    write_atomically(0, mr->rkey, IBV_WC_REM_ACCESS_ERR);
    assert_delivered(0);
}

TEST(a_global_flush_follows_the_writes_before_it)
{
    const struct ibv_mr *mr =
        make_mr(there.pd, there.memory, MEMORY_SIZE, READ_WRITE | ACCESS_FLUSH_GLOBAL);
    struct work write = work(IBV_WR_RDMA_WRITE, 2, MEMORY_SIZE);

    write.wr.send_flags = 0;
    post(write);
    ck_assert_int_eq(flush(mr, 0, MEMORY_SIZE, FLUSH_GLOBAL, FLUSH_RANGE, IBV_WC_SUCCESS).opcode,
                     WC_FLUSH);
    assert_delivered(MEMORY_SIZE);
    flush(mr, 0, 2 * MEMORY_SIZE, FLUSH_GLOBAL, FLUSH_REGION, IBV_WC_SUCCESS);
    ck_assert_uint_eq(synced.length, 0);
    flush(mr, 1, MEMORY_SIZE, FLUSH_GLOBAL, FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_flush_needs_its_own_right_of_the_region)
{
    flush(make_mr(there.pd, there.memory, PAGE, READ_WRITE | ACCESS_FLUSH_GLOBAL), 0, 8,
          FLUSH_PERSISTENT, FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_flush_needs_its_own_right_of_the_queue_pair)
{
    path.qp_access_flags &= ~ACCESS_FLUSH_GLOBAL;
    assert_done(ibv_modify_qp(there.qp, &path, IBV_QP_ACCESS_FLAGS));
    flush(register_file(), 0, 8, FLUSH_GLOBAL, FLUSH_RANGE, IBV_WC_REM_INV_REQ_ERR);
}

TEST(a_persistent_flush_completes_after_its_pages_are_written_to_their_file)
{
    const struct ibv_mr *mr = register_file();

    flush(mr, PAGE + 10, PAGE, FLUSH_PERSISTENT, FLUSH_RANGE, IBV_WC_SUCCESS);
    ck_assert(synced.start == (char *)mr->addr + PAGE && synced.length == PAGE + 10);
    flush(mr, PAGE, 1, FLUSH_PERSISTENT | FLUSH_GLOBAL, FLUSH_REGION, IBV_WC_SUCCESS);
    ck_assert(synced.start == mr->addr && synced.length == FILE_SIZE);
    synced.error = EIO;
    flush(mr, 0, 1, FLUSH_PERSISTENT, FLUSH_RANGE, IBV_WC_REM_OP_ERR);
}

TEST(memory_with_no_file_cannot_be_registered_as_persistent)
{
    void *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    assert_refused(ibv_reg_mr(there.pd, there.memory, PAGE, READ_WRITE | ACCESS_FLUSH), EINVAL);
    assert_refused(ibv_reg_mr(there.pd, shared, PAGE, READ_WRITE | ACCESS_FLUSH), EINVAL);
}

TEST(a_flush_of_no_known_type_or_level_drops_its_batch)
{
    for (int i = 0; i < 3; i++) {
        begin();
        wr_flush(builder, there.mr->rkey, 0, 8, (uint8_t[]){0, 4, 1}[i], i == 2 ? 2 : 0);
        ck_assert_int_eq(ibv_wr_complete(builder), EINVAL);
    }
    assert_connection_works();
}
