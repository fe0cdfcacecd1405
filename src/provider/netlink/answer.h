/* The queries of RDMA netlink, as the kernel's nldev answers them. */
#pragma once

#include "netlink/message.h"

/* Adds every message that answers a request. What is not about our devices goes to the kernel. */
void netlink_answer(const struct nlmsghdr *request, struct netlink_output *out);
