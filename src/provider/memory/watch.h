/* Gives regions their leases, and sees to it that the process's unmappings are noticed. */
#pragma once

#include "engine/queue/lease.h"

/* A lease on a range that is mapped now. NULL if memory is short. */
struct lease *memory_watch(struct engine_host *host, void *address, size_t length);

/* No key has the lease any more. Harmless for NULL. */
void memory_unwatch(struct lease *lease);

/* The same for every region that is left in a host, whose engines have stopped. */
void memory_unwatch_host(struct engine_host *host);

/*
 * Comes before a thread's first copy, and is harmless to repeat. The thread's `*ready` is cleared
 * when it is needed again.
 */
void memory_admit_thread(bool *ready);

/* For a forked child, as it starts: it has no lease, and its thread has not been admitted. */
void memory_disown(void);
