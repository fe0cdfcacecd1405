/* The calls that post work requests, in MANA's own format and in the extended one. */
#pragma once

#include "extension/wqe.h"
#include "mana/wqe.h"
#include "queue/work_queue.h"

struct ah {
    struct ibv_ah base;
    struct mana_address_vector vector;
};

static inline struct ah *ah_of(struct ibv_ah *base)
{
    return container_of(base, struct ah, base);
}

enum operation_trait {
    OPERATION_USES_RECEIVE = 1 << 0,
    OPERATION_IMMEDIATE = 1 << 1,
    OPERATION_RDMA = 1 << 2, /* names a remote range in wr.rdma */
    OPERATION_ATOMIC = 1 << 3,
    OPERATION_SENDS_DATA = 1 << 4, /* so it may be inline */
    OPERATION_INVALIDATES = 1 << 5,
    OPERATION_LOCAL = 1 << 6, /* has no SGEs */
    OPERATION_NATIVE = 1 << 7,
};

struct operation {
    uint8_t wqe_type;
    uint8_t completion; /* enum ibv_wc_opcode */
    uint8_t traits;
    uint8_t transports; /* a bit for each enum ibv_qp_type */
};

enum {
    OPERATIONS = IBV_WR_SEND_WITH_INV + 1
};

/* By enum ibv_wr_opcode. */
extern const struct operation operations[OPERATIONS];

/* A bit for each opcode that a queue pair of this type can post. */
uint32_t operations_allowed(enum ibv_qp_type type, bool extended);

/* The errno for an opcode that is not allowed: EOPNOTSUPP if only the device lacks it. */
int operation_refusal(enum ibv_qp_type type, enum ibv_wr_opcode opcode);

/* Where the SGEs or inline data of an extended send start. */
uint32_t extended_send_data_offset(enum ibv_qp_type type);

struct post_format {
    /* The context's operations, as their manual pages describe them. */
    int (*post_send)(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
    int (*post_receive)(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
    /* Under the queue's lock: writes one send and moves the cursor, or gives a positive errno. */
    int (*encode)(struct qp *qp, struct cursor *cursor, const struct ibv_send_wr *wr);
    /* Shows the device all before the queue's own cursor. */
    void (*publish)(struct qp *qp);
    /* The ring bytes of the largest WQE that these limits allow. */
    uint32_t (*send_size)(enum ibv_qp_type type, uint32_t sges, uint32_t inline_bytes);
    uint32_t (*receive_size)(uint32_t sges);
};

extern const struct post_format native_format, extended_format;

/* Extended, and each send names an SRQ. */
extern const struct post_format xrc_format;

/* Sets the function pointers of the ibv_wr_* calls. */
void builder_install(struct qp *qp);

/* Readdresses the datagram or XRC request just before the cursor. */
void extended_set_destination(struct qp *qp, const struct cursor *cursor,
                              const struct ibv_send_wr *wr);

/* enum ibv_wc_opcode and ibv_qp_create_send_ops_flags, of which the oldest headers lack some. */
enum {
    COMPLETION_FLUSH = 8,
    COMPLETION_ATOMIC_WRITE = 9,
    BUILDS_FLUSH = 1 << 11,
    BUILDS_ATOMIC_WRITE = 1 << 12,
};

/*
 * struct ibv_send_wr cannot express a flush or an atomic write. So this makes one of the
 * fetch-and-add with no SGE that is just before the cursor.
 */
void extended_recast(struct qp *qp, const struct cursor *cursor, enum ext_wqe_type type,
                     uint32_t length);

/* How many outstanding requests of an extended send queue are signalled. Its CQ is locked. */
uint32_t extended_signalled_sends(const struct work_queue *queue);

int extended_post_shared(struct ibv_srq *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
