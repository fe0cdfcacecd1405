/*
 * Hears of unmappings from the kernel, by userfaultfd, where the C library cannot be hooked. It is
 * the second choice: the news comes after the fact, and a range can have only one such watcher.
 * One thread at a time may call these.
 */
#pragma once

#include "memory/range_tree.h"

/* Each takes whole pages. Returns 0 or a negative errno. */
int unmap_events_watch(struct range pages);
void unmap_events_ignore(struct range pages);

/* For a forked child, which has neither the thread nor the watches. */
void unmap_events_disown(void);
