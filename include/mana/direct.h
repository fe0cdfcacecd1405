/* libmana's direct verbs, <infiniband/manadv.h>, by which a program gets at its raw queues. */
#pragma once

#include <infiniband/verbs.h>

enum mana_direct_attribute {
    MANA_DIRECT_ALLOCATORS = 0,
};

struct mana_direct_qp {
    void *ring;
    uint32_t depth, bytes, id;
    uint32_t vport_offset;
    void *doorbell_page;
};

struct mana_direct_cq {
    void *ring;
    uint32_t entries, id;
};

struct mana_direct_wq {
    void *ring;
    uint32_t depth, bytes, id;
    void *doorbell_page;
};

/* Each object that the mask names is described in the structure after it. */
struct mana_direct_objects {
    struct ibv_qp *qp;
    struct mana_direct_qp *qp_out;
    struct ibv_cq *cq;
    struct mana_direct_cq *cq_out;
    struct ibv_wq *wq;
    struct mana_direct_wq *wq_out;
};

enum mana_direct_object {
    MANA_DIRECT_QP = 1 << 0,
    MANA_DIRECT_CQ = 1 << 1,
    MANA_DIRECT_WQ = 1 << 2,
};

/* The type of manadv_init_obj(), which returns 0 or an errno. */
typedef int mana_direct_describe_fn(struct mana_direct_objects *objects, uint64_t mask);
