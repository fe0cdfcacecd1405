/* Registered blocks of the heap, which the allocator unmaps with calls of its own. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "pages.h"

#define LARGE ((size_t)64 << 20) /* always a mapping of its own */
#define SMALL ((size_t)64 << 10) /* never one */

TEST_FIXTURE(connect_and_settle, destroy_all);

static void *first_page(void *block)
{
    return (char *)block + PAGE - (uintptr_t)block % PAGE;
}

static bool is_mapped(void *page)
{
    return mincore(page, PAGE, &(unsigned char){0}) == 0;
}

/* A sanitizer holds a freed block back, and would report a look at it. */
static void assert_lost(enum use use)
{
    if (dlsym(RTLD_DEFAULT, "__sanitizer_get_ownership")) {
        ck_assert_int_ne(try_use(use), IBV_WC_SUCCESS);
        return;
    }
    if (!is_mapped(end_of(use)->memory))
        map_unseen(end_of(use)->memory, PAGE);
    assert_out_of_reach(use);
}

TEST_WITH(a_region_loses_a_large_block_as_it_is_freed, USES, TEST_DEFAULT_SECONDS)
{
    void *block = malloc(LARGE);

    adopt_memory(end_of(_i), first_page(block), PAGE, 0);
    free(block);
    assert_lost(_i);
}

TEST(a_region_loses_what_realloc_gives_back)
{
    char *block = malloc(LARGE);

    adopt_memory(&there, first_page(block + LARGE / 2), PAGE, 0);
    void *smaller = realloc(block, LARGE / 4);

    assert_lost(WRITE_TO);
    free(smaller);
}

TEST(a_region_loses_a_large_block_that_realloc_moves)
{
    void *block = malloc(LARGE);
    uintptr_t before = (uintptr_t)block;

    adopt_memory(&there, first_page(block), PAGE, 0);
    for (size_t size = 2 * LARGE; (uintptr_t)block == before; size += LARGE)
        ck_assert((block = realloc(block, size)));
    assert_lost(WRITE_TO);
    free(block);
}

TEST(a_small_block_can_be_freed_and_used_again_under_one_region)
{
    void *block = malloc(SMALL), *volatile above = malloc(SMALL);

    adopt_memory(&there, block, SMALL, 0);
    free(block);
    void *volatile again = malloc(SMALL);

    write_at(PAGE, PAGE, IBV_WC_SUCCESS);
    if (again == there.memory)
        ck_assert_mem_eq(there.memory + PAGE, here.memory, PAGE);
    free(again);
    free(above);
}

/* The registered block is freed first, and goes back only with the last of its neighbours. */
static void *register_and_trim(void *unused)
{
    void *blocks[64];

    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        blocks[i] = malloc(SMALL);
    there.memory = first_page(blocks[48]);
    there.mr = ibv_reg_mr(there.pd, there.memory, PAGE, READ_WRITE);
    free(blocks[48]);
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        free(i == 48 ? NULL : blocks[i]);
    malloc_trim(0);
    return unused;
}

TEST_WITH(a_region_loses_what_glibc_trims_from_an_arena, 2, TEST_DEFAULT_SECONDS)
{
    pthread_t thread;

    if (dlsym(RTLD_DEFAULT, "__sanitizer_get_ownership"))
        return; /* there is no such arena */
    if (_i) {
        assert_done(pthread_create(&thread, NULL, register_and_trim, NULL));
        assert_done(pthread_join(thread, NULL));
    } else {
        register_and_trim(NULL);
    }
    own(OBJECT_MR, there.mr);
    assert_lost(WRITE_TO);
}

TEST(a_region_loses_what_lies_past_a_lowered_break)
{
    const intptr_t step = 2 * PAGE;
    void *volatile room = malloc(SMALL); /* so that malloc() has no need to move it meanwhile */

    free(room);
    char *start = sbrk(step);

    adopt_memory(&there, first_page(start), PAGE, 0);
    ck_assert_ptr_eq(sbrk(-step), start + step);
    ck_assert_ptr_eq(sbrk(step), start);
    assert_out_of_reach(WRITE_TO);
}
