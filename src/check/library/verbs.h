/* The exported verbs that the checker stands in front of. */
#pragma once

#include "library/model.h"

// clang-format off
#define EACH_VERB(X)                                                                               \
    X(struct ibv_context *, open_device, struct ibv_device *)                                      \
    X(int, close_device, struct ibv_context *)                                                     \
    X(struct ibv_pd *, alloc_pd, struct ibv_context *)                                             \
    X(int, dealloc_pd, struct ibv_pd *)                                                            \
    X(struct ibv_mr *, reg_mr, struct ibv_pd *, void *, size_t, int)                               \
    X(struct ibv_mr *, reg_mr_iova, struct ibv_pd *, void *, size_t, uint64_t, int)                \
    X(struct ibv_mr *, reg_mr_iova2, struct ibv_pd *, void *, size_t, uint64_t, unsigned)          \
    X(int, rereg_mr, struct ibv_mr *, int, struct ibv_pd *, void *, size_t, int)                   \
    X(int, dereg_mr, struct ibv_mr *)                                                              \
    X(struct ibv_ah *, create_ah, struct ibv_pd *, struct ibv_ah_attr *)                           \
    X(int, destroy_ah, struct ibv_ah *)                                                            \
    X(struct ibv_comp_channel *, create_comp_channel, struct ibv_context *)                        \
    X(int, destroy_comp_channel, struct ibv_comp_channel *)                                        \
    X(struct ibv_cq *, create_cq, struct ibv_context *, int, void *, struct ibv_comp_channel *, int) \
    X(int, resize_cq, struct ibv_cq *, int)                                                        \
    X(int, destroy_cq, struct ibv_cq *)                                                            \
    X(int, get_cq_event, struct ibv_comp_channel *, struct ibv_cq **, void **)                     \
    X(void, ack_cq_events, struct ibv_cq *, unsigned)                                              \
    X(int, get_async_event, struct ibv_context *, struct ibv_async_event *)                        \
    X(void, ack_async_event, struct ibv_async_event *)                                             \
    X(struct ibv_srq *, create_srq, struct ibv_pd *, struct ibv_srq_init_attr *)                   \
    X(int, modify_srq, struct ibv_srq *, struct ibv_srq_attr *, int)                               \
    X(int, query_srq, struct ibv_srq *, struct ibv_srq_attr *)                                     \
    X(int, destroy_srq, struct ibv_srq *)                                                          \
    X(struct ibv_qp *, create_qp, struct ibv_pd *, struct ibv_qp_init_attr *)                      \
    X(int, modify_qp, struct ibv_qp *, struct ibv_qp_attr *, int)                                  \
    X(int, query_qp, struct ibv_qp *, struct ibv_qp_attr *, int, struct ibv_qp_init_attr *)        \
    X(int, destroy_qp, struct ibv_qp *)
// clang-format on

#define DECLARE_CHECKED(type, name, ...) type checked_##name(__VA_ARGS__);
#define DECLARE_REAL(type, name, ...) __typeof__(&checked_##name) name;

EACH_VERB(DECLARE_CHECKED)

/* The provider's. Each is set before the checker's own is first called. */
extern struct real_verbs {
    EACH_VERB(DECLARE_REAL)
} real;

/* Those that programs call through the context. */
struct ibv_pd *checked_alloc_parent_domain(struct ibv_context *verbs,
                                           struct ibv_parent_domain_init_attr *attr);
struct ibv_mw *checked_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int checked_dealloc_mw(struct ibv_mw *mw);
struct ibv_cq_ex *checked_create_cq_ex(struct ibv_context *verbs, struct ibv_cq_init_attr_ex *attr);
int checked_req_notify_cq(struct ibv_cq *verbs, int solicited_only);
struct ibv_srq *checked_create_srq_ex(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *init);
struct ibv_qp *checked_create_qp_ex(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *init);

/* Each frees what a record holds, once the provider's object is gone. Under the lock. */
void qp_clear(struct qp *qp);
void srq_clear(struct srq *srq);
void cq_clear(struct cq *cq);
void region_clear(struct region *region);
