/* Has the C library make its system calls on memory through calls.h. */
#pragma once

#include <stdbool.h>

/* Finds the library's functions. It takes the loader's lock, so hold no other. */
void libc_hooks_prepare(void);

/* Hooks what is not hooked yet, and returns whether all is. One thread at a time may call it. */
bool libc_hooks_install(void);
