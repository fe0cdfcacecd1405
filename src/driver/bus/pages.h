/* Chooses the page size for a range, and lists its pages when they are scattered on the bus. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The largest of `sizes` worth using for `length` bytes at `address`, or 0 if there is none. A
 * larger page is no use once one holds the whole range, and above 2 MiB a page that dwarfs the
 * range would only use up bus addresses.
 */
uint64_t pages_choose_size(uint64_t sizes, uint64_t address, uint64_t length);

/* How many pages the range touches. */
uint64_t pages_count(uint64_t page_size, uint64_t address, uint64_t length);

/* Bytes that are adjacent on the bus. The next run of a range starts somewhere else. */
struct page_run {
    uint64_t address;
    uint64_t length;
};

/* Those of `sizes` that can describe the runs, when a key calls their first byte `key_address`. */
uint64_t pages_usable_sizes(uint64_t sizes, uint64_t key_address, const struct page_run *runs,
                            size_t run_count);

/* Writes the address of each page of a usable size: as many as pages_count() says. */
void pages_list(uint64_t page_size, const struct page_run *runs, size_t run_count, uint64_t *pages);
