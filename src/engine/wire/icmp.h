/* What ICMP, or our own host, has said of the packets that a socket sent. */
#pragma once

#include <stdbool.h>

#include "extension/fault.h"

/* Takes the oldest report, as a fault's `peer_gid`, `reason` and `detail`. False if there is none.
 */
bool icmp_take(int fd, struct ext_fault *trouble);
