/* A region's access flags, which the daemon gives the PF and the provider gives its engines. */
#pragma once

#include <infiniband/verbs.h>

#include "extension/wqe.h"
#include "mana/memory_commands.h"

static inline uint32_t contract_region_access(uint32_t access)
{
    return MANA_ACCESS_LOCAL_READ | (access & EXT_ACCESS_FLUSH) |
           (access & IBV_ACCESS_LOCAL_WRITE ? MANA_ACCESS_LOCAL_WRITE : 0) |
           (access & IBV_ACCESS_REMOTE_READ ? MANA_ACCESS_REMOTE_READ : 0) |
           (access & IBV_ACCESS_REMOTE_WRITE ? MANA_ACCESS_REMOTE_WRITE : 0) |
           (access & IBV_ACCESS_REMOTE_ATOMIC ? MANA_ACCESS_REMOTE_ATOMIC : 0) |
           (access & IBV_ACCESS_MW_BIND ? MANA_ACCESS_BIND : 0);
}
