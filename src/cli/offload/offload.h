/* A card that does RoCE itself takes UDP port 4791 in hardware, so a socket there hears nothing. */
#pragma once

#include <stdbool.h>

struct offload {
    char finding[400], cure[400];
};

/* Returns whether the interface, or one below it, has a kernel RDMA device, and words that. */
bool offload_find(const char *netdev, struct offload *offload);

/* Says so on standard error. `netdev` may be NULL. */
void offload_warn(const char *netdev);
