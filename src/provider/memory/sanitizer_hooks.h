/* A sanitizer's heap unmaps its blocks with system calls of its own, so we ask it what is freed. */
#pragma once

/* Does nothing in a program without one, or the second time. It takes the loader's lock. */
void sanitizer_hooks_install(void);
