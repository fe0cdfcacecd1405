/* What /proc says of the process's mappings. It is as careful as leases.h. */
#pragma once

#include <stdbool.h>

#include "memory/range_tree.h"

/* The range that shmdt() of this address would unmap. Empty if that cannot be told. */
struct range mappings_find_segment(uintptr_t address);

/* Whether all that is mapped in the range is known to be shared. */
bool mappings_are_shared(struct range range);
