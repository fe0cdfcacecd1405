/* What differs between the completion modes: how a WQE is read, and how its end is reported. */
#pragma once

#include "engine/rdma/queue_pair.h"
#include "mana/cqe.h"

/* What a successful receive reports. */
struct arrival {
    const struct roce_request *message;
    uint32_t length;
    const struct arrived_frame *datagram; /* NULL on a connected QP */
};

struct qp_mode {
    /* Fills in a zeroed request from its WQE. Returns 0, or the vendor code to fail it with. */
    uint16_t (*decode)(struct engine_qp *qp, struct work_request *request);
    /* `code` is 0 for success. `send_psn` has moved past a request only if it succeeded. */
    void (*end_request)(struct engine_qp *qp, const struct work_request *request, uint16_t code);
    /* Reports the QP's `receive`. `arrival` is NULL when `code` is not 0. */
    void (*end_receive)(struct engine_qp *qp, uint16_t code, const struct arrival *arrival);
};

extern const struct qp_mode extended_mode, xrc_mode, native_mode, native_datagram_mode;

/* The `rung` handler of an RC QP's requester RQ, and the task that reports its armed PSN. */
void native_read_rq_rung(struct queue *queue, enum mana_doorbell doorbell, uint64_t value);
void native_report_psn(struct agenda_task *task);

/* Sets the operation and flags that a WQE's first OOB word names. False if `qp` cannot do it. */
bool request_set_control(struct work_request *request, const struct engine_qp *qp,
                         uint32_t control);

/* Points the request at SGEs in its WQE, and sets its length to theirs. False past `limit`. */
bool request_set_sges(struct work_request *request, uint32_t at, uint32_t count, uint32_t limit);

/* Sets a datagram's destination. */
void request_set_address(struct work_request *request, const struct mana_address_vector *vector);
