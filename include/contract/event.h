/* The record that rnicd writes on a context's event socket for each asynchronous event. */
#ifndef CONTRACT_EVENT_H
#define CONTRACT_EVENT_H

#include <assert.h>
#include <stdint.h>

/*
 * One record is one SOCK_SEQPACKET message. End of file means that the device or the daemon has
 * gone, and that the adapter no longer touches the context's memory.
 */
struct contract_event {
    uint32_t type;    /* enum ibv_event_type */
    uint32_t element; /* by type: the `cq`, `qp` or `srq` handle, the port number, or 0 */
};

static_assert(sizeof(struct contract_event) == 8, "the record's size is part of the contract");

#endif
