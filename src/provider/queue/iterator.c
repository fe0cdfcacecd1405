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

// clang-format off
#define EACH_FIELD(X)                                                                              \
    X(opcode) X(vendor_err) X(byte_len) X(imm_data) X(qp_num) X(src_qp) X(wc_flags) X(slid) X(sl)  \
    X(dlid_path_bits)
// clang-format on
#define DEFINE_READER(field)                                                                       \
    static __typeof__(((struct ibv_cq_ex *)0)->read_##field(NULL)) read_##field(                   \
        struct ibv_cq_ex *base)                                                                    \
    {                                                                                              \
        return of(base)->current.field;                                                            \
    }
#define INSTALL_READER(field) base->read_##field = read_##field;

EACH_FIELD(DEFINE_READER)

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
    EACH_FIELD(INSTALL_READER)
    base->read_completion_ts = read_timestamp;
    base->read_completion_wallclock_ns = read_wall_clock;
}
