/* Writes and reads the whole region. */
#include "sweep.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "contents.h"
#include "peer.h"
#include "support/random.h"

#define BLOCK 65536
#define MESSAGE ((uint64_t)4 << 20)

/*
 * The client's byte N is the server's byte N + shift, wrapping at the end. Without the shift, two
 * page lists that were wrong in the same way would pass.
 */
static uint64_t shift_of(const struct endpoint *endpoint)
{
    return endpoint->workload->region / 3;
}

/* Fills or checks this side's region, in the order of the client's bytes. */
static void walk(const struct endpoint *endpoint, uint64_t seed, bool fill)
{
    uint64_t size = endpoint->workload->region;
    uint64_t shift = shift_of(endpoint);
    struct rng rng = {seed};
    uint8_t block[BLOCK];

    for (uint64_t done = 0, length; done < size; done += length) {
        uint64_t offset = endpoint->side ? done : (done + shift) % size;

        length = MIN(BLOCK, (done < size - shift ? size - shift : size) - done);
        rng_fill(&rng, fill ? endpoint->region + offset : block, length);
        if (fill)
            continue;

        size_t wrong = first_difference(endpoint->region + offset, block, length);

        if (wrong < length)
            errx(1, "wrong byte after the sweep: offset %" PRIu64 " is %#x, not %#x",
                 offset + wrong, endpoint->region[offset + wrong], block[wrong]);
    }
}

static void move(struct endpoint *endpoint, enum operation operation)
{
    uint64_t size = endpoint->workload->region;
    uint64_t shift = shift_of(endpoint);

    for (uint64_t done = 0, length; done < size; done += length) {
        length = MIN(MESSAGE, (done < size - shift ? size - shift : size) - done);

        struct ibv_sge segment = {(uintptr_t)endpoint->region + done, length, endpoint->mr->lkey};
        struct ibv_send_wr request = {
            .sg_list = &segment,
            .num_sge = 1,
            .opcode = operation == OP_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
            .send_flags = IBV_SEND_SIGNALED,
            .wr.rdma = {endpoint->theirs.address + (done + shift) % size, endpoint->theirs.rkey},
        };

        endpoint_post(endpoint, 0, &request);
        endpoint_wait(endpoint);
        endpoint->started[operation].messages++;
        endpoint->started[operation].bytes += length;
    }
}

static void sweep_once(struct endpoint *endpoint, enum operation operation)
{
    bool source = endpoint->side == (operation == OP_WRITE);
    uint64_t seed = endpoint->workload->seed + operation;

    if (source)
        walk(endpoint, seed, true);
    peer_barrier(endpoint->peer);
    if (endpoint->side)
        move(endpoint, operation);
    peer_barrier(endpoint->peer);
    if (!source)
        walk(endpoint, seed, false);
}

void sweep_run(struct endpoint *endpoint)
{
    sweep_once(endpoint, OP_WRITE);
    sweep_once(endpoint, OP_READ);
}
