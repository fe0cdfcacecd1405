/* Which programs are told to yield their core. */
#include "pci/crowding.h"

#include "support/test.h"

static struct crowding crowding;
static struct ext_doorbell_slots programs[3];
static uint32_t turns[3];

static void ring_from(int program, uint32_t cpu)
{
    programs[program].program_cpu = cpu;
    crowding_note(&crowding, &programs[program], &turns[program]);
}

TEST(programs_that_take_turns_on_a_core_yield_it_until_one_is_alone)
{
    ring_from(0, 1);
    ring_from(1, 2);
    ring_from(2, 1);
    ck_assert(programs[0].crowded_cpu == 1 && !programs[1].crowded_cpu &&
              programs[2].crowded_cpu == 1);
    for (int i = 0; i < 256; i++)
        ring_from(2, 1);
    ck_assert_uint_eq(programs[2].crowded_cpu, 0);
}

TEST(a_program_with_a_peer_on_the_wire_goes_on_yielding_everywhere)
{
    crowding_expect_packets(&programs[0]);
    ring_from(1, 1);
    for (int i = 0; i < 600; i++)
        ring_from(0, 1);
    ck_assert_uint_eq(programs[0].crowded_cpu, EXT_EVERY_CPU);
}

TEST(a_program_that_has_moved_or_gone_crowds_nobody)
{
    ring_from(0, 1);
    ring_from(0, 2);
    ring_from(1, 1);
    crowding_forget(&crowding, &programs[1]);
    ring_from(2, 1);
    ck_assert(!programs[0].crowded_cpu && !programs[1].crowded_cpu && !programs[2].crowded_cpu);
}
