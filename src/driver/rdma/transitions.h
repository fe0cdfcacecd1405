/* InfiniBand's rules for changing a queue pair's state, and the attributes that each change takes.
 */
#pragma once

#include "explain/refusal.h"

#include <infiniband/verbs.h>

/*
 * Refuses with -EINVAL a change that is not allowed, or whose mask lacks a required attribute or
 * has one that does not belong. The sentence names them. `type` is RC, UC or UD.
 */
int transition_check(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
                     uint32_t mask, struct refusal *why);

/* The attributes of RC that one half of XRC lacks. As in Linux, a mask may have them all the same.
 */
uint32_t transition_ignored(enum ibv_qp_type type);
