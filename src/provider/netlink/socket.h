/*
 * Stands in for a NETLINK_RDMA socket with one of NETLINK_USERSOCK, which binds, polls and receives
 * alike. No kernel listens on that, so each request comes back refused, and is then served here.
 */
#pragma once

#include <sys/uio.h>

/* As socket(). */
int netlink_open(int type);

/* Follows a send that gave ECONNREFUSED, and returns as it should have: so again, if not ours. */
ssize_t netlink_serve(int fd, const struct iovec *parts, size_t count);
