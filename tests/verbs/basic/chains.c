/*
 * Random chains over overlapping buffers leave memory as if each request had run alone, in order.
 * Verbs lets a request pass an earlier read or atomic, so one that could tell is given a fence.
 */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture/expect.h"

#define CHAINS 300
#define INLINE_MAX 64

/* Two ranges of one length: in the requester's memory, and in the responder's. */
struct step {
    enum ibv_wr_opcode opcode;
    size_t local, remote, length;
    size_t split; /* the local range's two segments are given in the opposite order */
    unsigned flags;
    uint64_t operand, compare;
};

static uint8_t model_here[MEMORY_SIZE], model_there[MEMORY_SIZE];

/* A second key for each end's memory, and one that only receives can use. */
static struct ibv_mr *other_here, *other_there, *closed_there;

static bool is_atomic(const struct step *step)
{
    return step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || step->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static bool pulls(const struct step *step)
{
    return step->opcode == IBV_WR_RDMA_READ || is_atomic(step);
}

static bool overlap(size_t one, size_t one_length, size_t other, size_t other_length)
{
    return one < other + other_length && other < one + one_length;
}

static bool needs_fence(const struct step *steps, size_t index)
{
    const struct step *step = &steps[index];

    while (index--) {
        const struct step *earlier = &steps[index];

        if (pulls(earlier) &&
            (overlap(earlier->local, earlier->length, step->local, step->length) ||
             (step->opcode != IBV_WR_RDMA_READ &&
              overlap(earlier->remote, earlier->length, step->remote, step->length))))
            return true;
        if (earlier->flags & IBV_SEND_FENCE)
            break;
    }
    return false;
}

/* Half of the requests repeat the opcode before, since a device gathers such runs into batches. */
static void draw(struct step *steps, size_t index, size_t span)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND,      IBV_WR_RDMA_WRITE,           IBV_WR_RDMA_WRITE_WITH_IMM,
        IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP,
    };
    struct step *step = &steps[index];

    *step = (struct step){.opcode = index && rng_chance(&rng, 50)
                                        ? steps[index - 1].opcode
                                        : opcodes[rng_below(&rng, extended ? 6 : 4)]};
    if (is_atomic(step)) {
        step->length = sizeof(uint64_t);
        step->remote = rng_below(&rng, span / step->length) * step->length;
        step->operand = rng_next(&rng);
        step->compare = rng_next(&rng);
        if (rng_chance(&rng, 50))
            memcpy(&step->compare, model_there + step->remote, step->length);
    } else {
        step->length = rng_chance(&rng, 50) ? rng_size(&rng, span) : rng_below(&rng, span / 2);
        step->remote = rng_between(&rng, 0, span - step->length);
        step->split = step->length && rng_chance(&rng, 30) ? rng_below(&rng, step->length) : 0;
    }
    step->local = rng_between(&rng, 0, span - step->length);
    if (needs_fence(steps, index) || rng_chance(&rng, 10))
        step->flags |= IBV_SEND_FENCE;
    if (rng_chance(&rng, 30))
        step->flags |= IBV_SEND_SIGNALED;
    if (extended && !pulls(step) && step->length <= INLINE_MAX && rng_chance(&rng, 30))
        step->flags |= IBV_SEND_INLINE;
}

/* Inline data is taken at the post, when the real memory is still as it was before the chain. */
static void run_in_model(const struct step *step)
{
    const uint8_t *source =
        (step->flags & IBV_SEND_INLINE ? here.memory : model_here) + step->local;
    uint8_t *local = model_here + step->local, *remote = model_there + step->remote;
    size_t first = step->length - step->split;

    if (pulls(step)) {
        memcpy(local + step->split, remote, first);
        memcpy(local, remote + first, step->split);
    } else {
        memcpy(remote, source + step->split, first);
        memcpy(remote + first, source, step->split);
    }
    if (is_atomic(step)) {
        uint64_t word;

        memcpy(&word, remote, sizeof(word));
        if (step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
            word += step->operand;
        else if (word == step->compare)
            word = step->operand;
        memcpy(remote, &word, sizeof(word));
    }
}

/* Also posts the receive that the request needs. */
static struct work prepare(const struct step *step, uint64_t id, struct ibv_sge list[2])
{
    struct work request = work(step->opcode, id, step->length);
    struct ibv_sge target = segment(&there, step->remote, step->length);
    uint32_t rkey = rng_chance(&rng, 50) ? there.mr->rkey : other_there->rkey;

    list[0] = segment(&here, step->local + step->split, step->length - step->split);
    list[1] = segment(&here, step->local, step->split);
    list[rng_below(&rng, 2)].lkey = other_here->lkey;
    request.wr.sg_list = list;
    request.wr.num_sge += step->split > 0;
    request.wr.send_flags = step->flags;
    if (is_atomic(step)) {
        bool swaps = step->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

        request.wr.wr.atomic.remote_addr = target.addr;
        request.wr.wr.atomic.compare_add = swaps ? step->compare : step->operand;
        request.wr.wr.atomic.swap = step->operand;
    } else {
        request.wr.wr.rdma.remote_addr = target.addr;
        request.wr.wr.rdma.rkey = rkey;
    }
    if (rng_chance(&rng, 50))
        target.lkey = closed_there->lkey;
    if (consumes_receive(step->opcode))
        assert_done(try_receive(there.qp, id, target));
    return request;
}

static void compare_with_model(int round, const struct end *end, const uint8_t *model)
{
    size_t at = 0;

    if (!memcmp(end->memory, model, MEMORY_SIZE))
        return;
    while (end->memory[at] == model[at])
        at++;
    ck_abort_msg("seed %" PRIu64 ", chain %d: byte %zu of the %s is %#x, not %#x", test_seed(),
                 round, at, end == &here ? "requester" : "responder", end->memory[at], model[at]);
}

static void run_chain(int round)
{
    static const size_t spans[] = {64, 256, PAGE, 8 * PAGE, MEMORY_SIZE};
    size_t span = spans[rng_below(&rng, sizeof(spans) / sizeof(spans[0]))];
    size_t count = rng_between(&rng, 2, QUEUE_DEPTH);
    struct step steps[QUEUE_DEPTH];
    struct work requests[QUEUE_DEPTH];
    struct ibv_sge lists[QUEUE_DEPTH][2];
    struct ibv_send_wr *refused;

    rng_fill(&rng, here.memory, span);
    rng_fill(&rng, there.memory, span);
    memcpy(model_here, here.memory, MEMORY_SIZE);
    memcpy(model_there, there.memory, MEMORY_SIZE);
    for (size_t i = 0; i < count; i++) {
        draw(steps, i, span);
        steps[i].flags |= i == count - 1 ? IBV_SEND_SIGNALED : 0;
        run_in_model(&steps[i]);
        requests[i] = prepare(&steps[i], i, lists[i]);
    }
    assert_done(ibv_post_send(here.qp, chain(requests, count), &refused));
    for (size_t i = 0; i < count; i++) {
        if (steps[i].flags & IBV_SEND_SIGNALED)
            expect_sent(i);
    }
    for (size_t i = 0; i < count; i++) {
        if (consumes_receive(steps[i].opcode))
            ck_assert_uint_eq(expect_received(i).byte_len, steps[i].length);
    }
    compare_with_model(round, &here, model_here);
    compare_with_model(round, &there, model_there);
}

static struct ibv_mr *register_again(const struct end *end)
{
    return make_mr(end->pd, end->memory, MEMORY_SIZE,
                   READ_WRITE | (extended ? IBV_ACCESS_REMOTE_ATOMIC : 0));
}

/* A device may reach a shared file by another route. The file stays open, so that it can. */
static void move_to_shared_file(struct end *end)
{
    int fd = memfd_create("chains", MFD_CLOEXEC);

    assert_done(ftruncate(fd, MEMORY_SIZE));
    end->memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    end->mr = register_again(end);
}

TEST_FIXTURE(open_ends, destroy_all);

TEST_WITH(random_chains_leave_memory_as_a_plain_model_does, 4, TEST_DEFAULT_SECONDS)
{
    struct ibv_qp_init_attr shape = qp_shape(&here, IBV_QPT_RC);

    rng.state += _i;
    if (_i & 1)
        move_to_shared_file(&here);
    if (_i & 2)
        move_to_shared_file(&there);
    other_here = register_again(&here);
    other_there = register_again(&there);
    closed_there = make_mr(there.pd, there.memory, MEMORY_SIZE, IBV_ACCESS_LOCAL_WRITE);
    shape.cap.max_inline_data = extended ? INLINE_MAX : 0;
    here.qp = make_qp(here.pd, &shape);
    connect_ends(IBV_QPT_RC);
    for (int round = 0; round < CHAINS; round++)
        run_chain(round);
}
