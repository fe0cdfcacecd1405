/*
 * What takes a queue pair's requests to its peer: the wire, or a plain copy within the adapter.
 *
 * A carrier calls rdma/requester.h for the requests, rdma/responder.h to act on a peer's, and
 * rdma/datagram.h for a datagram that arrives. Any of those that fails a QP calls `close` inside.
 */
#pragma once

#include "rdma/datagram.h"
#include "rdma/qp.h"

struct carrier {
    /*
     * Takes on an RC or UC QP that is in RTR, RTS or SQD, from its `attributes`, `send_psn`,
     * `receive_psn` and `msn`. The oldest request starts from its first byte. May use
     * `carrier_state`. Returns 0 or -ENOMEM.
     */
    int (*open)(struct carrier *carrier, struct qp *qp);
    /* Lets go of the QP, and leaves `receive_psn` and `msn` right. */
    void (*close)(struct qp *qp);
    /* Attributes have changed, or the state has gone to RTS. `previous` is the state before. */
    void (*modified)(struct qp *qp, enum qp_state previous);
    /*
     * There may be new requests. Called from a loop task. A drain needs nothing of the carrier: in
     * SQD requester_get() gives only the requests that it had given before.
     */
    void (*run)(struct qp *qp);
    /* No request is under way, in either direction. */
    bool (*is_idle)(const struct qp *qp);
    /* Brings `receive_psn` and `msn` up to date, for a query. */
    void (*sync)(struct qp *qp);

    /* The wire only. A datagram that cannot be sent is dropped. */
    void (*send_datagram)(struct carrier *carrier, const struct datagram *datagram);
    /* Returns 0 or an errno, which refuses the address; -EADDRINUSE is reported as such. */
    int (*add_address)(struct carrier *carrier, const uint8_t gid[16]);
    void (*remove_address)(struct carrier *carrier, const uint8_t gid[16]);
};

/* The QP with this number, or NULL. It is the wire's only if its `carrier` says so. */
struct qp *rdma_find_qp(const struct rdma *rdma, uint32_t qpn);

/* Whether the driver has given the device this address. */
bool rdma_has_address(const struct rdma *rdma, const uint8_t gid[16]);

/*
 * While on, traffic between the adapter's own QPs goes to the wire too, which loops it back as
 * packets. Connected QPs move there at once, and back when they are next idle.
 */
void rdma_intercept(struct rdma *rdma, bool on);

/* The rest is for the engine. Gives a QP entering RTR its carrier: returns 0 or -ENOMEM. */
int carrier_open(struct qp *qp);

/* Harmless for a QP that has none. */
void carrier_close(struct qp *qp);

/* Runs the QP's carrier, after taking it off the wire if it no longer needs to be there. */
void carrier_run(struct qp *qp);

/* Copies between this adapter's own QPs, with no packets. */
extern struct carrier local_carrier;
