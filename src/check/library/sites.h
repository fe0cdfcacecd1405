/* Finds the program's call stack, at a cost that each post can bear. */
#pragma once

#include "library/model.h"

/* The stack of the program's call into the checker. Under the lock. */
struct site *site_here(void);
