/* Puts the provider between the stock librdmacm and the kernel's rdma_cm device. */
#pragma once

#include <stddef.h>

/*
 * Redirects the few calls by which each loaded librdmacm reaches the kernel. The library lists
 * devices before it opens anything, so ibv_get_device_list() is early enough. It may be called
 * again, and from any thread.
 */
void cm_hook_install(void);

struct import {
    const char *name;
    void *replacement;
};

/* Changes what the library with this SONAME calls, if it is loaded. Gives 0 or a negative errno. */
int imports_replace(const char *soname, const struct import *imports, size_t count);
