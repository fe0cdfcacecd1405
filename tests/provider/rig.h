/* A context on the stand-in daemon, with one of each object, and the device's side of its queues.
 */
#pragma once

#include "extension/wqe.h"
#include "mana/cqe.h"
#include "provider/stand_in.h"
#include "verbs/verbs.h"

enum {
    RIG_DEPTH = 16,
    RIG_SGES = 4,
    RIG_FIRST_PSN = 0xfffffe, /* so that every test crosses the wrap */
    RIG_MTU = 1024,
};

extern struct rig {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_qp *qp;   /* RC, in RTS, with builders */
    uint32_t cqes, eqes; /* written so far */
    uint8_t buffer[8192];
} rig;

void rig_open(bool extended);
void rig_close(void);

/* Another queue pair in RTS on the rig's CQ. `srq` may be NULL. */
struct ibv_qp *rig_add_qp(struct ibv_pd *pd, enum ibv_qp_type type, struct ibv_srq *srq);

/* Takes a queue pair from RESET to RTS. */
void rig_connect(struct ibv_qp *qp);

int rig_move(struct ibv_qp *qp, enum ibv_qp_state state);

/* These post one request for the start of the buffer, and return the errno. */
int rig_send(struct ibv_qp *qp, uint64_t id, enum ibv_wr_opcode opcode, unsigned flags,
             uint32_t length);
int rig_receive(struct ibv_qp *qp, uint64_t id, uint32_t length);

/* Writes the next CQE, with the right owner bits. */
void rig_write_cqe(const void *entry);

/* A native entry of these first words. `queue` is an RQ id, or an SQ id with MANA_CQE_IS_SQ. */
void rig_write_native(uint32_t queue, uint32_t word0, uint32_t word1, uint32_t word2,
                      uint32_t word3, uint32_t word4);

/* An extended entry, to be written, for a queue pair's `n`th send or receive. */
struct ext_cqe rig_send_entry(struct ibv_qp *qp, uint32_t n);
struct ext_cqe rig_receive_entry(struct ibv_qp *qp, uint32_t n);

/* Raises the CQ's completion event as the device would. */
void rig_interrupt(void);

/* Takes the last value from the doorbell's place in the page: 0 if it has not been rung. */
uint64_t rig_take_doorbell(const struct doorbell *doorbell);

/* Whether the descriptor is readable within this time. */
bool rig_is_readable(int fd, int milliseconds);
