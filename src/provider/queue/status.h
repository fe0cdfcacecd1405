/* Turns the adapter's vendor codes into completion statuses. */
#pragma once

#include <infiniband/verbs.h>

/* The status of a request with this opcode that ended with `code`. Only 0 is a success. */
enum ibv_wc_status status_of(uint32_t code, enum ibv_wc_opcode opcode);
