/* Memory for tests that take it away, and requests that must not reach what replaces it. */
#pragma once

#include <sys/mman.h>

#include "fixture/expect.h"

#define BYTES (4 * PAGE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define NEW_BYTE 'n'

/* A fixture. The library's threads have mapped what they need, and will fill no hole of ours. */
void connect_and_settle(void);

uint8_t *map_pages(void *address, size_t length, int flags);

/* Maps a free range with a system call that no hook sees, as Go would. */
void map_unseen(void *address, size_t length);

/* Makes this the end's memory, with a region that allows all that the device does. */
void adopt_memory(struct end *end, void *memory, size_t length, int more_access);

bool is_filled(const void *bytes, int value, size_t length);

/* Writes to the other end's memory, and expects this status. */
void write_at(size_t offset, size_t length, enum ibv_wc_status status);

enum use {
    WRITE_TO,
    READ_FROM,
    SEND_TO,
    SEND_FROM,
    READ_TO,
    ADD_TO,
    USES
};

/* The end whose memory is meant. */
struct end *end_of(enum use use);

/* Makes such a request between the first bytes of the two ends' memory, and returns its status. */
enum ibv_wc_status try_use(enum use use);

/* Fills the end's memory, which its region has lost. The request fails, and moves no byte. */
void assert_out_of_reach(enum use use);
