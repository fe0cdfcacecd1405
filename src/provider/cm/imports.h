/* Changes which functions one loaded library calls, and no other part of the program. */
#pragma once

#include <stddef.h>

struct import {
    const char *name;
    void (*replacement)(void);
};

/* Does nothing if no library with this SONAME is loaded. Returns 0 or a negative errno. */
int imports_replace(const char *soname, const struct import *imports, size_t count);
