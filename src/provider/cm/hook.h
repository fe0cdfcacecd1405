/* Puts the provider between the stock librdmacm and the kernel's rdma_cm device. */
#pragma once

/*
 * Redirects the few calls by which each loaded librdmacm reaches the kernel. The library lists
 * devices before it opens anything, so ibv_get_device_list() is early enough. It may be called
 * again, and from any thread.
 */
void cm_hook_install(void);
