/* Takes one completion at a time, and keeps it for the program to read field by field. */
#include "base/clock.h"
#include "queue/poll.h"

static struct cq *of(struct ibv_cq_ex *base)
{
    return container_of(base, struct cq, base_ex);
}

static int next_poll(struct ibv_cq_ex *base)
{
    struct cq *cq = of(base);
    int count = ibv_poll_cq(&cq->base, 1, &cq->current);

    if (count <= 0)
        return count ? -count : ENOENT;
    base->wr_id = cq->current.wr_id;
    base->status = cq->current.status;
    return 0;
}

static void end_poll(struct ibv_cq_ex *base)
{
    lock_release(&of(base)->session);
}

static int start_poll(struct ibv_cq_ex *base, struct ibv_poll_cq_attr *attr)
{
    if (unlikely(attr && attr->comp_mask))
        return EINVAL;
    lock_take(&of(base)->session);
    int error = next_poll(base);

    if (error)
        end_poll(base);
    return error;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define READER(type, field)                                                                        \
    static type read_##field(struct ibv_cq_ex *base)                                               \
    {                                                                                              \
        return of(base)->current.field;                                                            \
    }
// NOLINTEND(bugprone-macro-parentheses)

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

static uint64_t read_timestamp(struct ibv_cq_ex *base)
{
    return of(base)->timestamp;
}

static uint64_t read_wall_clock(struct ibv_cq_ex *base)
{
    struct timespec wall;

    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t age = clock_now_ns() - read_timestamp(base);

    return (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec - age;
}

void iterator_install(struct ibv_cq_ex *base)
{
    base->start_poll = start_poll;
    base->next_poll = next_poll;
    base->end_poll = end_poll;
    base->read_opcode = read_opcode;
    base->read_vendor_err = read_vendor_err;
    base->read_byte_len = read_byte_len;
    base->read_imm_data = read_imm_data;
    base->read_qp_num = read_qp_num;
    base->read_src_qp = read_src_qp;
    base->read_wc_flags = read_wc_flags;
    base->read_slid = read_slid;
    base->read_sl = read_sl;
    base->read_dlid_path_bits = read_dlid_path_bits;
    base->read_completion_ts = read_timestamp;
    base->read_completion_wallclock_ns = read_wall_clock;
}
