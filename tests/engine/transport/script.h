/* For tests that play the peer by hand: one connection, whose packets go nowhere. */
#pragma once

#include "simulator/world.h"

enum {
    MTU = 256,
};

/* Each test runs from both, so that its PSNs also cross the wrap. */
static const uint32_t first_psns[] = {40, ROCE_PSN_MASK - 1};

static inline struct end *connect_alone(uint32_t psn)
{
    world_reset(1, 2);
    world.network.cut = true;
    return world_connect(1, ROCE_RC, MTU, psn);
}

/* `packet.psn` counts from the connection's first. Leaves what `to` sends in answer in the log. */
static inline void inject(struct end *to, struct roce_packet packet, uint64_t offset)
{
    packet.psn += to->first_psn;
    world.sent = 0;
    network_inject(to, packet, offset);
    world_run(0);
}

/* The logged packet at `index`, which must be this operation at this PSN from the first. */
static inline const struct roce_packet *sent(unsigned index, enum roce_operation operation,
                                             uint32_t psn)
{
    ck_assert_uint_gt(world.sent, index);
    ck_assert_int_eq(world.log[index].operation, operation);
    ck_assert_uint_eq(world.log[index].psn, (world.ends->first_psn + psn) & ROCE_PSN_MASK);
    return &world.log[index];
}
