/* The arithmetic of page lists. */
#include "bus/pages.h"

#include "base/macros.h"

#define ALWAYS_WORTHWHILE (2ULL << 20)

uint64_t pages_count(uint64_t page_size, uint64_t address, uint64_t length)
{
    return (address % page_size + length - 1) / page_size + 1;
}

uint64_t pages_choose_size(uint64_t sizes, uint64_t address, uint64_t length)
{
    uint64_t chosen = 0;

    for (; sizes; sizes &= sizes - 1) {
        uint64_t size = sizes & -sizes;

        if (chosen && size > ALWAYS_WORTHWHILE && size / 2 >= length)
            break;
        chosen = size;
        if (pages_count(size, address, length) == 1)
            break;
    }
    return chosen;
}

uint64_t pages_usable_sizes(uint64_t sizes, uint64_t key_address, const struct page_run *runs,
                            size_t run_count)
{
    /* A byte has one offset in its page by either address, and runs meet between pages. */
    uint64_t misaligned = runs[0].address ^ key_address;

    for (size_t i = 1; i < run_count; i++)
        misaligned |= (runs[i - 1].address + runs[i - 1].length) | runs[i].address;
    return sizes & (misaligned ^ (misaligned - 1));
}

void pages_list(uint64_t page_size, const struct page_run *runs, size_t run_count, uint64_t *pages)
{
    for (const struct page_run *run = runs; run < runs + run_count; run++) {
        uint64_t count = pages_count(page_size, run->address, run->length);

        for (uint64_t i = 0; i < count; i++)
            *pages++ = align_down(run->address, page_size) + i * page_size;
    }
}
