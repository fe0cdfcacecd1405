/* Ends a verb, and stands in for a context's own operations. */
#include "loader/seam.h"

#include <dlfcn.h>
#include <stdio.h>

void seam_leave(struct ibv_device *const *device)
{
    struct context *context = current_verb.context;
    const char *name = *device ? (*device)->name : NULL;

    if (unlikely(current_verb.error) && verb_needs_record()) {
        /* Its connection serves even when no descriptor is left for another. */
        if (context)
            pthread_mutex_lock(&context->call_lock);
        verb_record(context ? &context->connection : NULL, name);
        if (context)
            pthread_mutex_unlock(&context->call_lock);
    }
    current_verb.name = NULL;
}

void seam_refuse(atomic_bool *asked, const void *caller)
{
    Dl_info info;

    current_verb.recorded = atomic_exchange(asked, true) ||
                            (dladdr(caller, &info) && strstr(info.dli_fname, "librdmacm"));
    as_errno(-EOPNOTSUPP);
}

int seam_note_gid(struct ibv_context *base, uint32_t index, int result)
{
    struct context *context = context_of(base);
    uint64_t bit = index < 64 ? 1ULL << index : 0;
    uint64_t asked = atomic_fetch_or(&context->gids_asked, bit);

    if (current_verb.error != -ENODATA)
        return result;
    current_verb.recorded = asked & (bit | bit >> 1);
    if (current_verb.recorded)
        return result;
    SCOPED_LOCK(&context->lock);
    snprintf(context->empty_gid, sizeof(context->empty_gid), "%s", current_verb.reason);
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

/* The context of a verbs object, each of which starts with it. */
#define CONTEXT_OF(object)                                                                         \
    context_of(_Generic((object), struct ibv_context *                                             \
                        : (object), default                                                        \
                        : *(struct ibv_context **)(object)))

#define FAILURE(type) _Generic((type)0, int : EOPNOTSUPP, default : (type)0)

/* X(type, verb, member of struct verbs_context, parameters, arguments), for control verbs only. */
// clang-format off
#define OPERATIONS(X)                                                                              \
    X(struct ibv_mw *, alloc_mw, context.ops.alloc_mw, (struct ibv_pd *a, enum ibv_mw_type b), (a, b)) \
    X(int, dealloc_mw, context.ops.dealloc_mw, (struct ibv_mw *a), (a))                            \
    X(int, query_port, query_port,                                                                 \
      (struct ibv_context *a, uint8_t b, struct ibv_port_attr *c, size_t d), (a, b, c, d))         \
    X(int, query_device_ex, query_device_ex, (struct ibv_context *a,                               \
      const struct ibv_query_device_ex_input *b, struct ibv_device_attr_ex *c, size_t d), (a, b, c, d)) \
    X(int, query_rt_values_ex, query_rt_values,                                                    \
      (struct ibv_context *a, struct ibv_values_ex *b), (a, b))                                    \
    X(struct ibv_td *, alloc_td, alloc_td, (struct ibv_context *a, struct ibv_td_init_attr *b), (a, b)) \
    X(int, dealloc_td, dealloc_td, (struct ibv_td *a), (a))                                        \
    X(struct ibv_pd *, alloc_parent_domain, alloc_parent_domain,                                   \
      (struct ibv_context *a, struct ibv_parent_domain_init_attr *b), (a, b))                      \
    X(struct ibv_cq_ex *, create_cq_ex, create_cq_ex,                                              \
      (struct ibv_context *a, struct ibv_cq_init_attr_ex *b), (a, b))                              \
    X(int, modify_cq, modify_cq, (struct ibv_cq *a, struct ibv_modify_cq_attr *b), (a, b))         \
    X(struct ibv_qp *, create_qp_ex, create_qp_ex,                                                 \
      (struct ibv_context *a, struct ibv_qp_init_attr_ex *b), (a, b))                              \
    X(struct ibv_qp *, open_qp, open_qp, (struct ibv_context *a, struct ibv_qp_open_attr *b), (a, b)) \
    X(int, modify_qp_rate_limit, modify_qp_rate_limit,                                             \
      (struct ibv_qp *a, struct ibv_qp_rate_limit_attr *b), (a, b))                                \
    X(struct ibv_srq *, create_srq_ex, create_srq_ex,                                              \
      (struct ibv_context *a, struct ibv_srq_init_attr_ex *b), (a, b))                             \
    X(int, get_srq_num, get_srq_num, (struct ibv_srq *a, uint32_t *b), (a, b))                     \
    X(struct ibv_xrcd *, open_xrcd, open_xrcd,                                                     \
      (struct ibv_context *a, struct ibv_xrcd_init_attr *b), (a, b))                               \
    X(int, close_xrcd, close_xrcd, (struct ibv_xrcd *a), (a))                                      \
    X(struct ibv_flow *, create_flow, ibv_create_flow,                                             \
      (struct ibv_qp *a, struct ibv_flow_attr *b), (a, b))                                         \
    X(struct ibv_flow_action *, create_flow_action_esp, create_flow_action_esp,                    \
      (struct ibv_context *a, struct ibv_flow_action_esp_attr *b), (a, b))                         \
    X(struct ibv_wq *, create_wq, create_wq, (struct ibv_context *a, struct ibv_wq_init_attr *b), (a, b)) \
    X(struct ibv_rwq_ind_table *, create_rwq_ind_table, create_rwq_ind_table,                      \
      (struct ibv_context *a, struct ibv_rwq_ind_table_init_attr *b), (a, b))                      \
    X(struct ibv_dm *, alloc_dm, alloc_dm, (struct ibv_context *a, struct ibv_alloc_dm_attr *b), (a, b)) \
    X(struct ibv_counters *, create_counters, create_counters,                                     \
      (struct ibv_context *a, struct ibv_counters_init_attr *b), (a, b))                           \
    X(struct ibv_mr *, alloc_null_mr, alloc_null_mr, (struct ibv_pd *a), (a))                      \
    X(int, advise_mr, advise_mr, (struct ibv_pd *a, enum ibv_advise_mr_advice b, uint32_t c,       \
      struct ibv_sge *d, uint32_t e), (a, b, c, d, e))
// clang-format on

/* One that the context lacks would be refused by the header, where nobody sees it. */
#define DEFINE_OPERATION(type, verb, member, parameters, arguments)                                \
    static type on_##verb parameters                                                               \
    {                                                                                              \
        static atomic_bool asked;                                                                  \
        const struct context *context = CONTEXT_OF(a);                                             \
        IN_VERB("ibv_" #verb, context->verbs.context.device);                                      \
                                                                                                   \
        if (context->operations.member)                                                            \
            return context->operations.member arguments;                                           \
        seam_refuse(&asked, __builtin_return_address(0));                                          \
        return FAILURE(type);                                                                      \
    }

#define INSTALL_OPERATION(type, verb, member, parameters, arguments)                               \
    context->verbs.member = on_##verb;

// NOLINTEND(bugprone-macro-parentheses)

OPERATIONS(DEFINE_OPERATION)

struct ibv_context *seam_wrap(struct ibv_context *base)
{
    if (!base)
        return NULL;
    struct context *context = context_of(base);

    /* All but the lock and what follows it, which our threads may be using. */
    memcpy(&context->operations, &context->verbs, offsetof(struct verbs_context, context.cmd_fd));
    OPERATIONS(INSTALL_OPERATION)
    return base;
}
