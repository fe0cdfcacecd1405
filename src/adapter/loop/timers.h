/* The loop's timers in order of deadline: a pairing heap, which never allocates. */
#pragma once

#include "loop/loop.h"

/* `*earliest` is the heap's root, or NULL. The timer is in no heap. */
void timers_insert(struct loop_timer **earliest, struct loop_timer *timer);

/* Harmless for a timer that is in no heap. */
void timers_remove(struct loop_timer **earliest, struct loop_timer *timer);
