/* Moves data between the two queue pairs, and checks every byte and completion. */
#include "loop.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>

#include "base/clock.h"

enum {
    SMALL = 61,
    LARGE = END_BYTES - 1,
    /* Enough to go round every ring more than once. */
    MANY = 1000,
    IMMEDIATE = 0x12345678,
    UNTOUCHED = 0xa5,
};

static uint8_t pattern(uint32_t seed, uint32_t at)
{
    return (uint8_t)((at + seed) * 2654435761U >> 24);
}

/* The byte after the transfer is prepared too, to see that it is left alone. */
static void prepare(struct end *from, struct end *to, uint32_t seed, uint32_t length)
{
    for (uint32_t at = 0; at < length; at++)
        from->bytes[at] = pattern(seed, at);
    from->bytes[length] = (uint8_t)~UNTOUCHED;
    memset(to->bytes, UNTOUCHED, length + 1);
}

static bool check_bytes(struct loop *loop, const struct end *end, uint32_t seed, uint32_t length)
{
    for (uint32_t at = 0; at <= length; at++) {
        uint8_t wanted = at < length ? pattern(seed, at) : UNTOUCHED;

        if (end->bytes[at] != wanted)
            return conclude(loop, false, "byte %u of %u is %#x, not %#x", at, length,
                            end->bytes[at], wanted);
    }
    return conclude(loop, true, "%u bytes", length);
}

static bool post_receive(struct loop *loop)
{
    struct ibv_sge segment = {(uintptr_t)loop->far.bytes, END_BYTES, loop->far.mr->lkey};
    struct ibv_recv_wr request = {.sg_list = &segment, .num_sge = 1}, *bad;
    int error = ibv_post_recv(loop->far.qp, &request, &bad);

    return !error || refused(loop, "ibv_post_recv", error);
}

static bool post_send(struct loop *loop, enum ibv_wr_opcode opcode, uint32_t length, uint32_t rkey)
{
    struct ibv_sge segment = {(uintptr_t)loop->near.bytes, length, loop->near.mr->lkey};
    struct ibv_send_wr *bad, request = {
                                 .sg_list = &segment,
                                 .num_sge = 1,
                                 .opcode = opcode,
                                 .imm_data = htobe32(IMMEDIATE),
                                 .wr.rdma = {(uintptr_t)loop->far.bytes, rkey},
                             };
    int error = ibv_post_send(loop->near.qp, &request, &bad);

    return !error || refused(loop, "ibv_post_send", error);
}

static bool complete(struct loop *loop, const struct end *end, enum ibv_wc_status status,
                     struct ibv_wc *completion)
{
    const char *side = end == &loop->near ? "requester" : "responder";
    uint64_t deadline = clock_now_ns() + WAIT_MS * NS_PER_MS;
    int count;

    while (!(count = ibv_poll_cq(end->cq, 1, completion)) && clock_now_ns() < deadline)
        sched_yield();
    if (count < 1)
        return conclude(loop, false, "the %s had no completion in %d s", side, WAIT_MS / 1000);
    if (completion->status != status)
        return conclude(loop, false, "the %s's completion is '%s' (vendor error %#x), not '%s'",
                        side, ibv_wc_status_str(completion->status), completion->vendor_err,
                        ibv_wc_status_str(status));
    return true;
}

static bool receive(struct loop *loop, uint32_t length, bool has_immediate)
{
    struct ibv_wc completion;

    if (!complete(loop, &loop->far, IBV_WC_SUCCESS, &completion))
        return false;
    if (completion.byte_len != length)
        return conclude(loop, false, "%u bytes were received, not %u", completion.byte_len, length);
    if (has_immediate &&
        (!(completion.wc_flags & IBV_WC_WITH_IMM) || be32toh(completion.imm_data) != IMMEDIATE))
        return conclude(loop, false, "the immediate data is %#x, not %#x",
                        be32toh(completion.imm_data), IMMEDIATE);
    return true;
}

static bool transfer(struct loop *loop, enum ibv_wr_opcode opcode, uint32_t length)
{
    static uint32_t seed;
    bool has_immediate = opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    bool is_received = opcode == IBV_WR_SEND || has_immediate;
    struct end *from = opcode == IBV_WR_RDMA_READ ? &loop->far : &loop->near;
    struct end *to = opcode == IBV_WR_RDMA_READ ? &loop->near : &loop->far;
    struct ibv_wc completion;

    prepare(from, to, ++seed, length);
    return (!is_received || post_receive(loop)) &&
           post_send(loop, opcode, length, loop->far.mr->rkey) &&
           complete(loop, &loop->near, IBV_WC_SUCCESS, &completion) &&
           (!is_received || receive(loop, length, has_immediate)) &&
           check_bytes(loop, to, seed, length);
}

static bool try_both_sizes(struct loop *loop, enum ibv_wr_opcode opcode)
{
    return transfer(loop, opcode, SMALL) && transfer(loop, opcode, LARGE) &&
           conclude(loop, true, "%d and %d bytes, all correct", SMALL, LARGE);
}

bool try_send(struct loop *loop)
{
    return try_both_sizes(loop, IBV_WR_SEND);
}

bool try_write(struct loop *loop)
{
    return try_both_sizes(loop, IBV_WR_RDMA_WRITE);
}

bool try_read(struct loop *loop)
{
    return try_both_sizes(loop, IBV_WR_RDMA_READ);
}

bool try_immediate(struct loop *loop)
{
    return try_both_sizes(loop, IBV_WR_RDMA_WRITE_WITH_IMM);
}

bool try_many(struct loop *loop)
{
    uint64_t start = clock_now_ns();

    for (int i = 0; i < MANY; i++)
        if (!transfer(loop, IBV_WR_SEND, SMALL))
            return false;
    return conclude(loop, true, "%d sends in turn, %.1f us each", MANY,
                    (double)(clock_now_ns() - start) / NS_PER_US / MANY);
}

bool try_interrupt(struct loop *loop)
{
    struct pollfd channel = {.fd = loop->channel->fd, .events = POLLIN};
    struct ibv_cq *cq;
    void *unused;
    int error = ibv_req_notify_cq(loop->far.cq, 0);

    if (error)
        return refused(loop, "ibv_req_notify_cq", error);
    if (!transfer(loop, IBV_WR_SEND, SMALL))
        return false;
    if (poll(&channel, 1, WAIT_MS) < 1)
        return conclude(loop, false, "an armed CQ raised no event in %d s", WAIT_MS / 1000);
    if (ibv_get_cq_event(loop->channel, &cq, &unused))
        return refused(loop, "ibv_get_cq_event", errno);
    ibv_ack_cq_events(cq, 1);
    return cq == loop->far.cq ? conclude(loop, true, "an armed CQ woke its channel")
                              : conclude(loop, false, "the event names a CQ that was not armed");
}

/* It leaves the queue pairs in the error state. */
bool try_wrong_key(struct loop *loop)
{
    struct ibv_wc completion;

    /* The key is a real one, for memory somewhere else. */
    prepare(&loop->near, &loop->far, 0, SMALL);
    return post_send(loop, IBV_WR_RDMA_WRITE, SMALL, loop->near.mr->rkey) &&
           complete(loop, &loop->near, IBV_WC_REM_ACCESS_ERR, &completion) &&
           check_bytes(loop, &loop->far, 0, 0) &&
           conclude(loop, true, "a write with another region's key was refused");
}
