/* Posts one round of transfers, and checks its completions and its data. */
#include "round.h"

#include <err.h>
#include <inttypes.h>

#include "contents.h"
#include "peer.h"

#define MAX_TRANSFERS (2 * MAX_DEPTH)

static const struct {
    enum ibv_wr_opcode request;
    enum ibv_wc_opcode completion;
    enum ibv_wc_opcode receive;
    unsigned receive_flags;
} opcodes[OP_COUNT] = {
    [OP_SEND] = {IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, 0},
    [OP_SEND_IMM] = {IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, IBV_WC_WITH_IMM},
    [OP_SEND_INV] = {IBV_WR_SEND_WITH_INV, IBV_WC_SEND, IBV_WC_RECV, 0},
    [OP_WRITE] = {IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0, 0},
    [OP_WRITE_IMM] = {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM,
                      IBV_WC_WITH_IMM},
    [OP_READ] = {IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, 0, 0},
    [OP_FETCH_ADD] = {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, 0, 0},
    [OP_COMPARE_SWAP] = {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, 0, 0},
};

struct round {
    struct endpoint *endpoint;
    unsigned count;
    struct transfer transfers[MAX_TRANSFERS];
    bool awaited[MAX_TRANSFERS]; /* a completion on this side */
    struct ibv_mw *windows[MAX_TRANSFERS];
    uint32_t our_keys[MAX_TRANSFERS]; /* of the windows that sends invalidate */
    uint32_t their_keys[MAX_TRANSFERS];
};

static int list_segments(const struct endpoint *endpoint, const struct transfer *transfer,
                         struct ibv_sge *list)
{
    const struct placement *at = &transfer->at[endpoint->side];

    for (unsigned i = 0; i < at->count; i++)
        list[i] = (struct ibv_sge){(uintptr_t)endpoint->region + at->segments[i].offset,
                                   at->segments[i].length, endpoint->mr->lkey};
    return (int)at->count;
}

static void bind_window(struct round *round, unsigned index)
{
    struct endpoint *endpoint = round->endpoint;
    struct ibv_mw *window = ibv_alloc_mw(endpoint->pd, IBV_MW_TYPE_2);

    if (!window)
        err(1, "ibv_alloc_mw");

    struct ibv_send_wr bind = {
        .opcode = IBV_WR_BIND_MW,
        .send_flags = IBV_SEND_SIGNALED,
        .bind_mw = {window,
                    ibv_inc_rkey(window->rkey),
                    {endpoint->mr, (uintptr_t)endpoint->region, 1, IBV_ACCESS_REMOTE_READ}},
    };

    round->windows[index] = window;
    round->our_keys[index] = bind.bind_mw.rkey;
    endpoint_post(endpoint, round->transfers[index].qp, &bind);
    endpoint_wait(endpoint);
}

static void post_receives(struct round *round)
{
    struct endpoint *endpoint = round->endpoint;

    for (unsigned i = !endpoint->side; i < round->count; i += 2) {
        const struct transfer *transfer = &round->transfers[i];
        struct ibv_sge list[MAX_SEGMENTS];
        struct ibv_recv_wr request = {.wr_id = i, .sg_list = list}, *refused;

        if (!needs_receive(transfer->operation))
            continue;
        if (is_send(transfer->operation))
            request.num_sge = list_segments(endpoint, transfer, list);

        /* Room to spare, which must stay as it is. */
        if (request.num_sge && transfer->immediate % 2)
            list[request.num_sge - 1].length += MAX_GAP / 2;
        if (ibv_post_recv(endpoint->qps[transfer->qp], &request, &refused))
            errx(1, "ibv_post_recv failed");
        round->awaited[i] = true;
    }
}

static void describe_request(const struct round *round, unsigned index, struct ibv_send_wr *request)
{
    const struct transfer *transfer = &round->transfers[index];
    const struct card *theirs = &round->endpoint->theirs;
    const struct placement *there = &transfer->at[!transfer->requester];
    uint64_t address = theirs->address + (there->count ? there->segments[0].offset : 0);

    request->wr_id = index;
    request->opcode = opcodes[transfer->operation].request;
    request->send_flags = transfer->flags;
    request->num_sge = list_segments(round->endpoint, transfer, request->sg_list);
    if (transfer->operation == OP_SEND_INV)
        request->invalidate_rkey = round->their_keys[index];
    else
        request->imm_data = transfer->immediate;
    if (!is_atomic(transfer->operation)) {
        request->wr.rdma.remote_addr = address;
        request->wr.rdma.rkey = theirs->rkey;
        return;
    }
    request->wr.atomic.remote_addr = address;
    request->wr.atomic.rkey = theirs->rkey;
    request->wr.atomic.swap = transfer->operand;
    request->wr.atomic.compare_add =
        transfer->operation == OP_FETCH_ADD
            ? transfer->operand
            : contents_atomic_before(transfer) + !(transfer->operand % 2);
}

static void post_chain(struct round *round, unsigned qp)
{
    struct endpoint *endpoint = round->endpoint;
    struct ibv_sge lists[MAX_DEPTH][MAX_SEGMENTS];
    struct ibv_send_wr chain[MAX_DEPTH];
    unsigned length = 0;

    for (unsigned i = endpoint->side; i < round->count; i += 2) {
        const struct transfer *transfer = &round->transfers[i];

        if (transfer->qp != qp)
            continue;
        chain[length] = (struct ibv_send_wr){.sg_list = lists[length]};
        describe_request(round, i, &chain[length]);
        if (length)
            chain[length - 1].next = &chain[length];
        length++;
        round->awaited[i] = transfer->flags & IBV_SEND_SIGNALED;
        endpoint->started[transfer->operation].messages++;
        endpoint->started[transfer->operation].bytes += transfer->length;
    }
    if (length)
        endpoint_post(endpoint, qp, chain);
}

static void expect(const struct transfer *transfer, const char *field, uint32_t found,
                   uint32_t expected)
{
    if (found != expected)
        errx(1, "completion of a %s of %u bytes: %s is %#x, not %#x",
             operation_names[transfer->operation], transfer->length, field, found, expected);
}

static void check_receive(const struct round *round, const struct ibv_wc *wc)
{
    const struct transfer *transfer = &round->transfers[wc->wr_id];
    unsigned flags = opcodes[transfer->operation].receive_flags;

    expect(transfer, "opcode", wc->opcode, opcodes[transfer->operation].receive);
    expect(transfer, "byte_len", wc->byte_len, transfer->length);
    expect(transfer, "wc_flags", wc->wc_flags & IBV_WC_WITH_IMM, flags);
    if (flags)
        expect(transfer, "imm_data", wc->imm_data, transfer->immediate);

    /* rxe sets another flag than IBV_WC_WITH_INV, so only the key is compared. */
    if (transfer->operation == OP_SEND_INV)
        expect(transfer, "invalidated_rkey", wc->invalidated_rkey, round->our_keys[wc->wr_id]);
}

static void take_completion(struct round *round)
{
    struct endpoint *endpoint = round->endpoint;
    struct ibv_wc wc = endpoint_wait(endpoint);

    if (wc.wr_id >= round->count || !round->awaited[wc.wr_id])
        errx(1, "unexpected completion of request %" PRIu64, wc.wr_id);

    const struct transfer *transfer = &round->transfers[wc.wr_id];

    round->awaited[wc.wr_id] = false;
    for (uint64_t i = wc.wr_id % 2; i < wc.wr_id; i += 2) {
        if (round->awaited[i] && round->transfers[i].qp == transfer->qp)
            errx(1, "request %" PRIu64 " completed before request %" PRIu64, wc.wr_id, i);
    }
    expect(transfer, "qp_num", wc.qp_num, endpoint->qps[transfer->qp]->qp_num);
    if (transfer->requester == endpoint->side)
        expect(transfer, "opcode", wc.opcode, opcodes[transfer->operation].completion);
    else
        check_receive(round, &wc);

    /* The data must be there when the completion is, not just by the end of the round. */
    contents_check(endpoint, transfer);
}

static void prepare(struct round *round)
{
    struct endpoint *endpoint = round->endpoint;

    for (unsigned i = 0; i < round->count; i++) {
        const struct transfer *transfer = &round->transfers[i];

        contents_prepare(endpoint, transfer);
        if (transfer->operation == OP_SEND_INV && transfer->requester != endpoint->side)
            bind_window(round, i);
    }
    if (!endpoint->workload->late_receives)
        post_receives(round);
    peer_exchange(endpoint->peer, round->our_keys, round->their_keys,
                  round->count * sizeof(uint32_t));
}

void round_run(struct endpoint *endpoint, uint64_t number)
{
    struct round round = {.endpoint = endpoint, .count = 2 * endpoint->workload->depth};
    bool silent[MAX_TRANSFERS] = {0};
    unsigned completions = 0;

    plan_round(endpoint, number, round.transfers);
    prepare(&round);
    for (unsigned qp = 0; qp < endpoint->workload->qps; qp++)
        post_chain(&round, qp);
    if (endpoint->workload->late_receives) {
        peer_barrier(endpoint->peer);
        post_receives(&round);
    }
    for (unsigned i = 0; i < round.count; i++) {
        silent[i] = !round.awaited[i];
        completions += round.awaited[i];
    }
    while (completions--)
        take_completion(&round);
    peer_barrier(endpoint->peer);
    for (unsigned i = 0; i < round.count; i++) {
        if (silent[i])
            contents_check(endpoint, &round.transfers[i]);
        if (round.windows[i] && ibv_dealloc_mw(round.windows[i]))
            errx(1, "ibv_dealloc_mw failed");
    }
}
