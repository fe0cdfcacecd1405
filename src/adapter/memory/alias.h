/* A program's shared-file memory, mapped here too, so that copying it needs no system call. */
#pragma once

#include "memory/space.h"

/* For one mapping of a process that is reached by pid. */
struct dma_alias {
    const struct dma_process *process;
    uint64_t address, size;
    bool writable;
    bool tried;
    uint64_t traffic; /* bytes, until it has been tried */
    uint8_t *pages;   /* NULL unless mapped */
    size_t pages_bytes;
};

void alias_init(struct dma_alias *alias, const struct dma_mapping *mapping);
void alias_clear(struct dma_alias *alias);

/*
 * Where the process's `address` is here, or NULL. Finding the file is dear, so it is tried once,
 * when the `length`s asked about add up to enough. Touch the bytes only inside alias_guard().
 */
uint8_t *alias_find(struct dma_alias *alias, uint64_t address, uint64_t length);

/* Calls `access`, and abandons it if it touches a page that has been cut from its file. */
void alias_guard(void (*access)(void *argument), void *argument);
