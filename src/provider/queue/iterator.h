/* ibv_start_poll() and the calls that go with it, over either decoder. */
#pragma once

#include <infiniband/verbs.h>

/* Sets the CQ's function pointers. */
void iterator_install(struct ibv_cq_ex *base);
