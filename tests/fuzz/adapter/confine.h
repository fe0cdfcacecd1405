/* Keeps a fuzzed adapter inside its own process, and makes its runs repeatable. */
#pragma once

/* Call before each input, and after it: it aborts if the input has leaked a descriptor. */
void confine_begin(void);
void confine_end(void);
