/* Says in words why a request failed: the request, its key or address, and the rule it broke. */
#pragma once

#include "base/macros.h"
#include "extension/fault.h"

#include <infiniband/verbs.h>

struct sentence {
    char text[640];
};

/* Adds to the end of a sentence, as far as there is room. */
void sentence_add(struct sentence *sentence, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * From one of the software adapter's records, whose every field may be anything. Without
 * `may_see_peer`, the bounds, rights and connections of the peer's objects are left out.
 */
void explain_fault(const struct ext_fault *fault, bool may_see_peer, struct sentence *out);

/* Returns the name of the status that the program sees, such as "IBV_WC_REM_ACCESS_ERR", or NULL
 * for a message that was dropped with no error. */
const char *explain_fault_status(const struct ext_fault *fault);

/* From a completion's vendor code. `opcode` is an `enum ibv_wr_opcode`, or -1 for a receive. */
void explain_vendor_code(uint32_t qpn, const struct ibv_qp_attr *attributes, uint32_t code,
                         int opcode, struct sentence *out);

/* Return the name of a vendor code's status, and its cause in words. */
const char *explain_vendor_status(uint32_t code);
const char *explain_vendor_cause(uint32_t code);

/* From MANA's fatal event. */
void explain_fatal_event(uint32_t qpn, const struct ibv_qp_attr *attributes, struct sentence *out);
