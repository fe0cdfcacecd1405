/* See pages.h. */
#include "pages.h"

#include "memory/kernel.h"

void connect_and_settle(void)
{
    connect_rc();
    write_at(0, 1, IBV_WC_SUCCESS);
}

uint8_t *map_pages(void *address, size_t length, int flags)
{
    void *pages = mmap(address, length, PROT_READ | PROT_WRITE, flags, -1, 0);

    ck_assert_ptr_ne(pages, MAP_FAILED);
    return pages;
}

void map_unseen(void *address, size_t length)
{
    ck_assert_int_eq(
        kernel_call(SYS_mmap, (long)address, length, PROT_READ | PROT_WRITE, ANONYMOUS, -1),
        (long)address);
}

void adopt_memory(struct end *end, void *memory, size_t length, int more_access)
{
    end->memory = memory;
    end->mr = make_mr(end->pd, memory, length,
                      READ_WRITE | (extended ? IBV_ACCESS_REMOTE_ATOMIC : 0) | more_access);
}

bool is_filled(const void *bytes, int value, size_t length)
{
    return *(const uint8_t *)bytes == value && !memcmp(bytes, (const char *)bytes + 1, length - 1);
}

void write_at(size_t offset, size_t length, enum ibv_wc_status status)
{
    perform(keyed_work(IBV_WR_RDMA_WRITE, (uintptr_t)there.memory + offset, there.mr->rkey, length),
            status);
}

struct end *end_of(enum use use)
{
    return use == SEND_FROM || use == READ_TO ? &here : &there;
}

enum ibv_wc_status try_use(enum use use)
{
    static const enum ibv_wr_opcode opcodes[USES] = {
        [WRITE_TO] = IBV_WR_RDMA_WRITE, [READ_FROM] = IBV_WR_RDMA_READ,
        [SEND_TO] = IBV_WR_SEND,        [SEND_FROM] = IBV_WR_SEND,
        [READ_TO] = IBV_WR_RDMA_READ,   [ADD_TO] = IBV_WR_ATOMIC_FETCH_AND_ADD,
    };
    bool adds = use == ADD_TO && extended;
    struct work request = work(use == ADD_TO && !adds ? IBV_WR_RDMA_WRITE : opcodes[use], 1,
                               adds ? sizeof(uint64_t) : PAGE);

    if (adds)
        request.wr.wr.atomic.compare_add = 1;
    if (opcodes[use] == IBV_WR_SEND)
        receive(1, PAGE);
    post(request);
    return next_completion(here.send_cq).status;
}

void assert_out_of_reach(enum use use)
{
    struct end *lost = end_of(use), *other = lost == &here ? &there : &here;

    memset(lost->memory, NEW_BYTE, PAGE);
    memset(other->memory, 'o', PAGE);
    ck_assert_int_ne(try_use(use), IBV_WC_SUCCESS);
    ck_assert_msg(is_filled(lost->memory, NEW_BYTE, PAGE), "the new memory was written");
    ck_assert_msg(is_filled(other->memory, 'o', PAGE), "the new memory was read");
}
