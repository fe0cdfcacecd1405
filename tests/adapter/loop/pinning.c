/* Which cores a streaming adapter keeps to. */
#include "loop/pinning.h"

#include "support/test.h"

static struct loop *loop;
static struct pinning pinning;
static cpu_set_t original;
static uint64_t waited_ns;

static cpu_set_t cores(void)
{
    cpu_set_t set;

    ck_assert_int_eq(sched_getaffinity(0, sizeof(set), &set), 0);
    return set;
}

static void set_up(void)
{
    ck_assert_int_eq(loop_create(&loop), 0);
    pinning_init(&pinning, loop);
    original = cores();
    pinning_count(&pinning, PINNING_STREAM_BYTES);
    waited_ns = pinning.waited_ns;
}

static void tear_down(void)
{
    pinning_stop(&pinning);
    loop_destroy(loop);
}

TEST_FIXTURE(set_up, tear_down);

/* Returns the thread's cores after a period in which it carried `bytes` and waited `wait_ns`. */
static cpu_set_t after(size_t bytes, uint64_t wait_ns)
{
    pinning_count(&pinning, bytes);
    pinning_look(&pinning, pinning.looked_ns + PINNING_LOOK_NS, waited_ns += wait_ns);
    return cores();
}

static cpu_set_t after_crowding(void)
{
    return after(PINNING_STREAM_BYTES, PINNING_LOOK_NS / 2 + 1);
}

static void assert_same(cpu_set_t a, cpu_set_t b)
{
    ck_assert(CPU_EQUAL(&a, &b));
}

TEST(neither_a_stream_with_room_nor_a_crowded_trickle_is_pinned)
{
    assert_same(after(PINNING_STREAM_BYTES, PINNING_LOOK_NS / 10), original);
    assert_same(after(PINNING_STREAM_BYTES - 1, PINNING_LOOK_NS), original);
}

TEST(a_crowded_stream_tries_each_of_its_cores_in_turn)
{
    cpu_set_t tried;

    CPU_ZERO(&tried);
    for (int i = 0; i < 50 * CPU_COUNT(&original); i++) {
        cpu_set_t now = after_crowding();

        ck_assert_int_eq(CPU_COUNT(&now), 1);
        CPU_OR(&tried, &tried, &now);
    }
    assert_same(tried, original);
}

TEST(a_stream_stays_where_it_found_room_and_gets_its_cores_back_at_its_end)
{
    cpu_set_t found = after_crowding();

    for (int i = 0; i < 20; i++)
        assert_same(after(PINNING_STREAM_BYTES, 1), found);
    assert_same(after(0, 0), original);
}

TEST(cores_that_an_operator_chose_meanwhile_stay_chosen)
{
    cpu_set_t chosen = after_crowding();

    if (CPU_COUNT(&original) > 1)
        CPU_XOR(&chosen, &chosen, &original);
    ck_assert_int_eq(sched_setaffinity(0, sizeof(chosen), &chosen), 0);
    assert_same(after(0, 0), chosen);
}

static void *note_cores(void *set)
{
    sched_getaffinity(0, sizeof(cpu_set_t), set);
    return NULL;
}

TEST(a_thread_that_starts_during_a_stream_has_all_the_cores)
{
    cpu_set_t its = after_crowding();
    pthread_t thread;

    ck_assert_int_eq(pinning_start_thread(&thread, note_cores, &its), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    assert_same(its, original);
}
